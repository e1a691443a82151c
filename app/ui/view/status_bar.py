"""What the bench is doing, what is under the pointer, and how fast pictures come."""

from PySide6.QtWidgets import QStatusBar

from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import plain_label


class StatusBar(QStatusBar):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self.activity = plain_label()
        self.pointer = plain_label()
        self.rates = plain_label()
        self.pointer.setMinimumWidth(1)
        self.addWidget(self.activity)
        self.addWidget(self.pointer, 1)
        self.addPermanentWidget(self.rates)
        for pane in (viewer.panes.camera, viewer.panes.result):
            pane.hovered.connect(self.pointer.setText)
        viewer.reframed.connect(self.pointer.clear)

    def show_rates(self, device: str | None) -> None:
        viewer = self._viewer
        parts = (
            f"Camera {viewer.camera_rate.per_second:.0f} fps",
            f"Reconstruction {viewer.result_rate.per_second:.0f} fps",
            f"Latency {viewer.latency_s * 1000:.0f} ms",
            device or "Starting the reconstruction process…",
        )
        self.rates.setText("   |   ".join(parts))
