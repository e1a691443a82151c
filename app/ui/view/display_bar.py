"""Which picture is shown, in what colours, and between what levels."""

from typing import get_args

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QWidget

from unlensed.app.common.numbers import plain_levels
from unlensed.app.common.pictures import ColourMap
from unlensed.app.common.quantities import NUMBER
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import Choice, Entry, toggle
from unlensed.app.ui.widgets.labels import plain_label
from unlensed.app.ui.widgets.tasks import Tasks


class DisplayBar(QWidget):
    def __init__(self, viewer: Viewer, tasks: Tasks) -> None:
        super().__init__()
        self._viewer, self._tasks, self._levels = viewer, tasks, viewer.model.levels
        self.shown = Choice("Which picture of the reconstruction", 10)
        self.colours = Choice("The colour map: by default grey, and cyclic for phase that wraps", 5)
        self.colours.addItems(["default", *get_args(ColourMap)])
        self.black = Entry(tip="The value at the dark end of the colour map. Typing one locks both")
        self.white = Entry(tip="The value at its bright end")
        self.lock = toggle("Lock", "lock-outline", "Keep these levels as the picture changes")
        self.share = toggle("Share", "link-variant", "Give both compared pictures these levels")
        self.share.setChecked(True)
        self._titles = plain_label("Show"), plain_label("  Colour map")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for widget in (self._titles[0], self.shown, self._titles[1], self.colours):
            layout.addWidget(widget)
        layout.addStretch()
        layout.addWidget(plain_label("Levels"))
        for entry in (self.black, self.white):
            entry.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 8))
            entry.entered.connect(self._set_levels)
        for control in (self.black, plain_label("to"), self.white, self.lock, self.share):
            layout.addWidget(control)
        self._full_width = self.sizeHint().width()
        self._name_buttons(named=False)
        self.setMinimumWidth(self.sizeHint().width())
        for signal in (self.shown.currentTextChanged, self.shown.textActivated):
            signal.connect(self._choose_view)
        self.colours.currentIndexChanged.connect(
            lambda index: viewer.set_colours((None, *get_args(ColourMap))[index])
        )
        self.lock.clicked.connect(self.lock_levels)
        self.share.toggled.connect(self._share)
        viewer.modality_changed.connect(lambda modality: self._offer(modality.display.views))
        for signal in (viewer.painted, viewer.picture_gone):
            signal.connect(self._show_state)
        self._show_state()

    def lock_levels(self, on: bool) -> None:
        picture, layer = self._viewer.picture, self._viewer.panes.result.layer
        if picture and layer and on:
            self._levels.lock(picture.shown, layer.levels)
        elif picture:
            self._levels.unlock(picture.shown)
        self._viewer.repaint()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._name_buttons(named=self.width() >= self._full_width)

    def _name_buttons(self, *, named: bool) -> None:
        for title in self._titles:
            title.setVisible(named)
        styles = Qt.ToolButtonStyle
        style = styles.ToolButtonTextBesideIcon if named else styles.ToolButtonIconOnly
        for button in (self.lock, self.share):
            button.setToolButtonStyle(style)

    def _choose_view(self, view: str) -> None:
        self._viewer.model.shown = view
        self._viewer.refresh()

    def _offer(self, views: tuple[str, ...]) -> None:
        if views != tuple(map(self.shown.itemText, range(self.shown.count()))):
            with QSignalBlocker(self.shown):
                self.shown.clear()
                self.shown.addItems(views)
                self.shown.setCurrentText(self._viewer.model.shown)
        self.shown.setEnabled(bool(views))

    def _set_levels(self) -> None:
        if picture := self._viewer.picture:
            try:
                black, white = (NUMBER.parse(each.text()) for each in (self.black, self.white))
                self._levels.lock(picture.shown, (black, white))
            except ValueError as error:
                self._tasks.failed.emit(str(error))
            self._viewer.repaint()

    def _share(self, on: bool) -> None:
        self._levels.shared = on
        self._viewer.repaint()

    def _show_state(self) -> None:
        picture, layer = self._viewer.picture, self._viewer.panes.result.layer
        if picture:
            self._offer(picture.views)
            self.shown.setPlaceholderText(picture.shown)
            if self._viewer.model.shown not in picture.views:
                with QSignalBlocker(self.shown):
                    self.shown.setCurrentText(picture.shown)
        texts = plain_levels(layer.levels) if layer else ("", "")
        for entry, text in zip((self.black, self.white), texts, strict=True):
            # A level that the user has selected, to type over it, must hold still.
            if not entry.hasSelectedText():
                entry.show_text(text)
        self.lock.setChecked(bool(picture and picture.shown in self._levels.locked))
        self.share.setEnabled(self._viewer.model.beside is not None)
