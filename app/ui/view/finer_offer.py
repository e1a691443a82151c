"""The offer of a finer picture, which lies on the reconstruction once its pixels show."""

from PySide6.QtWidgets import QGridLayout, QPushButton

from unlensed.app.modalities.recipe import Recipe
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.labels import with_tip
from unlensed.app.ui.widgets.theme import icon


class FinerOffer(QPushButton):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__(icon("magnify-plus-outline"), "Show finer detail")
        with_tip(self, "A stack holds detail finer than a pixel. Solving for it takes longer")
        self.setProperty("primary", True)
        self._viewer = viewer
        corner = QGridLayout(viewer.panes.result.canvas)
        corner.setContentsMargins(8, 8, 8, self.fontMetrics().height() + 32)  # above the colour bar
        corner.addWidget(self, 1, 1)
        corner.setColumnStretch(0, 1)
        corner.setRowStretch(0, 1)
        self.clicked.connect(self._accept)
        for signal in (viewer.picture_shown, viewer.picture_gone):
            signal.connect(lambda: self.setVisible(bool(viewer.picture and self._recipe())))
        self.hide()

    def _recipe(self) -> Recipe | None:
        return self._viewer.model.finer_recipe(self._viewer.panes.result.screen_px_per_um)

    def _accept(self) -> None:
        self.hide()
        if recipe := self._recipe():
            self._viewer.use_recipe(recipe)
