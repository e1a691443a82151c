"""Whether the views show the camera or something that was opened, and switching between them."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from unlensed.app.processing.request import Request
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.model import jobs
from unlensed.app.ui.model.scene import Scene
from unlensed.app.ui.runs.opened_panel import OpenedPanel
from unlensed.app.ui.view.focus_bar import FocusBar
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.message_bar import MessageBar
from unlensed.reconstruction.methods import method_named

_RECORDING = "a recording is going on; open this when it has ended"


class SourceSwitch(QObject):
    switched = Signal()
    needs_input = Signal()
    """The opened files cannot be shown until the user has said more about them."""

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
        self._recorded: Scene | None = None
        session.scene_ready.connect(self._show_camera)
        session.recorded.connect(self._keep_stack_on_show)
        opened.opening.connect(self._clear_for_opened)
        opened.opened.connect(self._show_opened)
        opened.incomplete.connect(self._ask_about_opened)
        opened.scene_ready.connect(viewer.show_scene)

    @property
    def is_bench(self) -> bool:
        return self._viewer.model.shows_bench

    @property
    def held_run(self) -> Path | None:
        """The run that has just been recorded, while its last stack is on show."""
        is_held = self._recorded and self._recorded is self._viewer.scene
        return self._session.last_run if is_held else None

    @property
    def held_time_lapse(self) -> bool:
        plan = self._session.last_plan
        return bool(self.held_run and plan and plan.time_points > 1)

    def stored(self) -> tuple[tuple[Path, ...], Request] | None:
        """The run or files on show, with the window's focus and method. None for live frames."""
        model, opened = self._viewer.model, self._opened
        if not model.scene or model.scene.saved:
            return None
        if run := self.held_run:
            return (run,), jobs.request_like(model, Request())
        return (
            None
            if self.is_bench
            else (tuple(opened.paths), jobs.request_like(model, opened.request()))
        )

    def open(self, paths: list[Path]) -> None:
        """A run, a result, or files."""
        self._messages.clear()
        if self._session.is_recording:
            self._messages.show_error(_RECORDING)
        else:
            self._opened.open(paths)

    def go_live(self) -> None:
        if not self.is_bench:
            self._switch(to_opened=False)
            self._viewer.show_nothing("Waiting for the camera" if self._session.bench else "")
        self._session.set_live(True)

    def freeze(self) -> None:
        if self.is_bench and not self._session.is_recording:
            self._session.freeze()

    def _switch(self, *, to_opened: bool) -> None:
        self._viewer.model.switch_source(to_bench=not to_opened)
        self._focus.cancel()
        self._focus.plot.forget()
        self._viewer.forget_picture()
        self._viewer.refresh()
        self._recorded = None
        if not to_opened:
            self._opened.stop_replay()
        self.switched.emit()

    def _show_camera(self, scene: Scene) -> None:
        if not self.is_bench:
            self._switch(to_opened=False)
        self._viewer.show_scene(scene)

    def _clear_for_opened(self) -> None:
        if not self._session.is_recording:
            self._session.set_live(False)
            self._switch(to_opened=True)
            self._viewer.show_nothing(f"Opening {self._opened.name}…")

    def _show_opened(self, scene: Scene, distance_known: bool) -> None:
        if self._session.is_recording:
            self._messages.show_error(_RECORDING)
            return
        self._messages.clear_error()
        self._session.set_live(False)
        self._switch(to_opened=True)
        self._viewer.show_scene(scene)
        if not distance_known:
            self._focus.autofocus()

    def _ask_about_opened(self, message: str) -> None:
        if not (self._opened.has_scene or self.is_bench):
            self._viewer.show_nothing(self._opened.name)
        self._messages.show_error(message)
        self.needs_input.emit()

    def _keep_stack_on_show(self) -> None:
        """Or the next live frame would replace it before its retrieval has ended."""
        if method_named(self._viewer.model.recipe.method).uses_stack:
            self._recorded = self._viewer.scene
            self._session.set_live(False)
