"""What the window lends to the panels that are added to it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from unlensed.app.processing.request import Request
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.runs.opened_panel import OpenedPanel
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.view.work_bar import WorkBar
from unlensed.app.ui.widgets.message_bar import MessageBar
from unlensed.app.ui.widgets.steps import Steps
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.client import Worker


@dataclass(frozen=True, kw_only=True)
class Workspace:
    window: QWidget
    tasks: Tasks
    worker: Worker
    session: Session
    viewer: Viewer
    opened: OpenedPanel
    work: WorkBar
    messages: MessageBar
    steps: Steps
    add_tool: Callable[[str, str, Callable[[], object]], QAction]
    """Puts an action, with its text and its icon's name, into the Tools menu."""
    runs_folder: Callable[[], Path]
    open_paths: Callable[[list[Path]], None]
    source: Callable[[], tuple[tuple[Path, ...], Request] | None]
    """The run or files on show, with the window's focus and method. None for live frames."""

    @property
    def time_point(self) -> int:
        """That of the opened frames which is on show, from 1."""
        return 1 if self.viewer.model.shows_bench else self.opened.time_point.value()

    def go_to_time_point(self, number: int) -> None:
        if not self.viewer.model.shows_bench:
            self.opened.time_point.setValue(number)
