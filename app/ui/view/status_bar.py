"""What the bench is doing, what is under the pointer, and how fast pictures come."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStatusBar

from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.labels import OneLine, tint
from unlensed.app.ui.widgets.theme import MUTED


class StatusBar(QStatusBar):
    """Each part has a fixed share of the width, so that no text moves another."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self.activity, self.pointer, self.rates = OneLine(), OneLine(), OneLine()
        self.rates.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        tint(self.rates, MUTED)
        self.setContentsMargins(6, 0, 0, 0)
        for label, share in ((self.activity, 3), (self.pointer, 4), (self.rates, 5)):
            self.addPermanentWidget(label, share)
        for pane in (viewer.panes.camera, viewer.panes.result):
            pane.hovered.connect(lambda text: self.pointer.setText(text))
        for signal in (viewer.reframed, viewer.picture_gone):
            signal.connect(lambda: self.pointer.setText(""))

    def show_rates(self, device: str | None) -> None:
        viewer, parts = self._viewer, []
        if device and viewer.scene and viewer.scene.passing:
            parts = [
                f"Camera {viewer.camera_rate.per_second:.0f} fps",
                f"Reconstruction {viewer.result_rate.per_second:.0f} fps",
                f"Latency {viewer.latency_s * 1000:.0f} ms",
            ]
        self.rates.setText("  |  ".join([*parts, device or "Starting the reconstruction process…"]))
