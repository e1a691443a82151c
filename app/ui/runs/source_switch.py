"""Whether the views show the camera or something that was opened, and switching between them."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.model.scene import Scene
from unlensed.app.ui.runs.opened_panel import OpenedPanel
from unlensed.app.ui.view.focus_bar import FocusBar
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.message_bar import MessageBar
from unlensed.reconstruction.methods import method_named

_RECORDING = "a recording is going on; open this when it has ended"


class SourceSwitch(QObject):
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
        session.scene_ready.connect(self._show_camera)
        session.recorded.connect(self._keep_stack_on_show)
        opened.opened.connect(self._show_opened)
        opened.incomplete.connect(self._ask_about_opened)
        opened.scene_ready.connect(viewer.show_scene)
        opened.closed.connect(self._go_live)
        opened.hide()

    @property
    def is_bench(self) -> bool:
        return self._viewer.model.shows_bench

    def open(self, paths: list[Path]) -> None:
        """A run, a result, or files."""
        if self._session.is_recording:
            self._messages.show_error(_RECORDING)
        else:
            self._opened.open(paths)

    def _switch(self, *, to_opened: bool) -> None:
        self._viewer.model.switch_source(to_bench=not to_opened)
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
        if self._session.is_recording:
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
        if not self._opened.has_scene:  # what was on show has another scale
            self._viewer.show_nothing(self._opened.name)
        self._messages.show_error(message)

    def _keep_stack_on_show(self) -> None:
        """Or the next live frame would replace it before its retrieval has ended."""
        if method_named(self._viewer.model.recipe.method).uses_stack:
            self._session.set_live(False)
