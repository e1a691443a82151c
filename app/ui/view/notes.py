"""The lines under the pictures: whether to rely on the reconstruction, and why not."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea

from unlensed.app.common.result import verdict
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import plain_label, tint
from unlensed.app.ui.widgets.theme import AMBER, GREEN, RED, TEXT


class Notes(QScrollArea):
    """Of a fixed height, as resizing the pictures would start their reconstruction anew."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(widgetResizable=True)
        self._viewer = viewer
        self._label = plain_label(wrap=True, selectable=True)
        self._label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._label.setMinimumWidth(1)
        self.setWidget(self._label)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 4)
        self.text = self._label.text
        viewer.picture_shown.connect(self._describe_picture)
        for signal in (viewer.outdated, viewer.picture_gone):
            signal.connect(self._label.clear)
        viewer.refused.connect(lambda why: self.say(f"No reconstruction: {why}.", RED))

    def say(self, text: str, colour: str = TEXT) -> None:
        if text != self.text():
            self._label.setText(text)
            tint(self._label, colour)

    def _describe_picture(self) -> None:
        picture = self._viewer.picture
        if not picture or picture.reliable is None:
            self.say("")
        else:
            text = " ".join([verdict(picture.reliable), *picture.notes])
            self.say(text, GREEN if picture.reliable else AMBER)
