"""The lines under the pictures: whether to rely on the reconstruction, and why not."""

from unlensed.app.common.result import verdict
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.labels import Remark
from unlensed.app.ui.widgets.theme import AMBER, GREEN, RED


class Notes(Remark):
    """Of a fixed height, as resizing the pictures would start their reconstruction anew."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        viewer.picture_shown.connect(self._describe_picture)
        for signal in (viewer.outdated, viewer.picture_gone):
            signal.connect(lambda: self.say(""))
        viewer.refused.connect(lambda why: self.say(f"No reconstruction: {why}.", RED))

    def _describe_picture(self) -> None:
        picture = self._viewer.picture
        if not picture or picture.reliable is None:
            self.say("")
        else:
            text = " ".join([verdict(picture.reliable), *picture.notes])
            self.say(text, GREEN if picture.reliable else AMBER)
