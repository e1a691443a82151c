"""Timing one job through the command line and through the window."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.window import spin
from unlensed.app.bench.profile import Profile
from unlensed.app.runs.plan import Plan
from unlensed.app.ui.dialogs.export_dialog import ExportDialog
from unlensed.app.ui.launch import make_application
from unlensed.app.ui.window import Window


def command(
    *arguments: object, program: Sequence[str] = ("-m", "unlensed.app")
) -> tuple[float, float]:
    """Seconds from start to exit, and the peak memory in GB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, *program, *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"failed: {arguments}")
    return time.perf_counter() - start, peak / 1e9


class Desk:
    """A window with its process running, and nothing being reconstructed until it is asked."""

    def __init__(self) -> None:
        self._application = make_application()
        self.window = Window("simulated")
        self.window.show()
        spin(lambda: self.window.viewer.picture)
        self.window.session.disconnect_bench()
        self.window.tasks.failed.connect(sys.exit)

    def timed(self, act: Callable[[], object], signal: object) -> float:
        """From an action to the signal that it has ended."""
        ended: list[float] = []
        self._rest()
        link = signal.connect(lambda *_: ended.append(time.perf_counter()))
        start = time.perf_counter()
        act()
        spin(lambda: ended)
        signal.disconnect(link)
        self._rest()
        return ended[0] - start

    def open(self, paths: list[Path], *, fza: bool = False, **typed: object) -> float:
        """Until the first frame is on show."""
        window, panel = self.window, self.window.opened_panel
        window.reconstruction_panel.method.setCurrentIndex(1)
        for widget in (panel.kind, panel.forms["holography"], panel.forms["fza"]):
            widget.blockSignals(True)
        panel.kind.setCurrentIndex(fza)
        form = panel.forms["fza"] if fza else panel.forms["holography"]
        fill = panel._fill_forms
        panel._fill_forms = lambda *given: (fill(*given), typed and form.fill_all(typed))
        try:
            return self.timed(lambda: window.open_paths(paths), panel.opened)
        finally:
            del panel._fill_forms

    def save(self, method: str, folder: Path) -> float:
        window = self.window
        window.reconstruction_panel.method.setCurrentText(method)
        return self.timed(lambda: window.saving.save_into(folder), window.work.told)

    def autofocus(self) -> float:
        return self.timed(self.window.focus_bar.autofocus, self.window.focus_bar.found)

    def export(self, path: Path, *, every_time_point: bool = False, **typed: object) -> float:
        self.window.tools.export.trigger()
        spin(lambda: any(each.isVisible() for each in self.window.findChildren(ExportDialog)))
        (dialog,) = (each for each in self.window.findChildren(ExportDialog) if each.isVisible())
        dialog.what.setCurrentIndex(every_time_point)
        dialog.format.setCurrentIndex(dialog.format.findData("".join(path.suffixes)))
        dialog.form.fill_all(typed)
        return self.timed(lambda: dialog.export_to(path), self.window.work.told)

    def record(self, profile: Profile, plan: Plan, folder: Path) -> float:
        """The second time, as the simulator computes each height once."""
        session = self.window.session
        session.connect_bench(profile)
        spin(lambda: session.live)
        for path in (folder / "first", folder / "second"):
            seconds = self.timed(partial(session.record, plan, path), session.recorded)
        session.disconnect_bench()
        spin(lambda: not session.activity)
        return seconds

    def train(self, folder: Path, steps: int, batch: int) -> float:
        self.window.record_panel.place.fill("folder", folder)
        self.window.tools.train.trigger()
        spin(lambda: self.window.tools.training)
        dialog = self.window.tools.training
        dialog.data.fill("folder", "simulated")
        dialog.usual.fill_all({"steps": steps})
        dialog.more.fill("batch", batch)
        spin(lambda: dialog._worker.devices)
        seconds = self.timed(dialog.train.click, dialog.log.textChanged)
        assert "Weights" in dialog.log.toPlainText().splitlines()[-1]
        return seconds

    def _rest(self) -> None:
        viewer = self.window.viewer
        self.window.focus_bar.cancel()
        viewer.cancel(pause=True)
        spin(lambda: not viewer._tickets and not viewer._redraw.isActive())
