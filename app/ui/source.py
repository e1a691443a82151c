"""Whether the views show the camera or something that was opened, and switching between them."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from unlensed.app.ui.focus_bar import FocusBar
from unlensed.app.ui.message_bar import MessageBar
from unlensed.app.ui.opened_panel import OpenedPanel
from unlensed.app.ui.scene import Scene
from unlensed.app.ui.session import Session
from unlensed.app.ui.viewer import Viewer
from unlensed.reconstruction.methods import method_named

_RECORDING = "a recording is going on; open this when it has ended"


class Source(QObject):
    """The bench keeps its own focus while something else is on show."""

    switched = Signal()

    def __init__(
        self,
        session: Session,
        opened: OpenedPanel,
        viewer: Viewer,
        focus: FocusBar,
        messages: MessageBar,
    ) -> None:
        super().__init__(session)
        self._session, self._opened, self._viewer = session, opened, viewer
        self._focus, self._messages = focus, messages
        self._bench_offset_um = 0.0
        session.scene_ready.connect(self._show_camera)
        session.recorded.connect(self._keep_stack_on_show)
        opened.opened.connect(self._show_opened)
        opened.incomplete.connect(self._ask_about_opened)
        opened.scene_ready.connect(viewer.show_scene)
        opened.closed.connect(self._go_live)
        opened.hide()

    @property
    def is_bench(self) -> bool:
        return self._opened.isHidden()

    def open(self, paths: list[Path]) -> None:
        """A run, or image files."""
        if self._session.activity == "Recording":
            self._messages.show_error(_RECORDING)
        else:
            profile = self._session.profile
            self._opened.open(paths, profile.optics.plain if profile else None)

    def forget_focus(self) -> None:
        self._viewer.offset_um = self._bench_offset_um = 0.0

    def _switch(self, *, to_opened: bool) -> None:
        if to_opened and self.is_bench:
            self._bench_offset_um = self._viewer.offset_um
        self._viewer.offset_um = 0.0 if to_opened else self._bench_offset_um
        self._focus.cancel()
        self._viewer.refresh()
        self._opened.setVisible(to_opened)
        if not to_opened:
            self._opened.stop_replay()
        self.switched.emit()

    def _go_live(self) -> None:
        self._switch(to_opened=False)
        self._session.set_live(True)

    def _show_camera(self, scene: Scene) -> None:
        if not self.is_bench:
            self._switch(to_opened=False)
        self._viewer.show_scene(scene)

    def _show_opened(self, scene: Scene, distance_known: bool) -> None:
        if self._session.activity == "Recording":
            self._messages.show_error(_RECORDING)
            return
        self._messages.hide()
        self._session.set_live(False)
        self._switch(to_opened=True)
        self._viewer.show_scene(scene)
        if not distance_known:
            self._focus.autofocus()

    def _ask_about_opened(self, message: str) -> None:
        self._session.set_live(False)
        if self.is_bench:
            self._switch(to_opened=True)
        self._messages.show_error(message)

    def _keep_stack_on_show(self) -> None:
        """Or the next live frame would replace it before its retrieval has ended."""
        if method_named(self._viewer.recipe.method).uses_stack:
            self._session.set_live(False)
