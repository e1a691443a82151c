"""The growth curves of a time-lapse, which extend as its time points are measured."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from unlensed.app.analysis.curves import CURVES, doubling_text, to_plot
from unlensed.app.analysis.jobs import Growth, MeasureNext
from unlensed.app.common.quantities import counted
from unlensed.app.processing.request import Request
from unlensed.app.storage.files import unused_folder
from unlensed.app.ui.view.plots import Plot
from unlensed.app.ui.widgets.controls import Choice, button
from unlensed.app.ui.widgets.labels import plain_label, sentence
from unlensed.app.ui.widgets.layouts import row
from unlensed.app.ui.widgets.theme import ACCENT, BLUE
from unlensed.app.ui.workspace import Workspace
from unlensed.app.worker.client import Ticket
from unlensed.reconstruction.analysis.settings import MeasureSettings

_START, _STOP = "Measure all", "Stop"
_HINT = "Open a time-lapse and press Measure all, or record one with Find objects on."
_WRITING_MS = 500  # for a time point's last frame to reach the disk


class GrowthView(QWidget):
    began = Signal()

    def __init__(self, workspace: Workspace, settings: Callable[[], MeasureSettings]) -> None:
        super().__init__()
        self._workspace, self._settings = workspace, settings
        self._job: MeasureNext | None = None
        self._ticket: Ticket | None = None
        self._stopped: Path | None = None
        self._recorded = 0
        """How many time points the run that is followed has so far."""
        self.growth: Growth | None = None
        self.folder: Path | None = None
        self.curve = Choice("What to plot against time")
        for name, title in CURVES.items():
            self.curve.addItem(title, name)
        self.curve.setCurrentIndex(self.curve.findData("dry_mass_pg"))
        self.start = button(_START, "Every time point of the frames on show", self._start_or_stop)
        self.plot = Plot(8)
        self.points = self.plot.plot(
            pen=None, symbol="o", symbolSize=6, symbolBrush=BLUE, symbolPen=None
        )
        self._fit = self.plot.plot(pen=ACCENT)
        self.plot.show_axes(False)
        self.reading = plain_label(_HINT, wrap=True, selectable=True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        for widget in (row(self.curve, self.start), self.plot, self.reading):
            layout.addWidget(widget)
        self._soon = QTimer(self, singleShot=True, interval=_WRITING_MS)
        self._soon.timeout.connect(self._go_on)
        self.curve.currentIndexChanged.connect(self._draw)
        self.points.sigPointsClicked.connect(lambda _, hits, *event: self._go_to(hits[0].index()))
        workspace.session.changed.connect(lambda: self._job and self._soon.start())

    def follow(self, run: Path, number: int) -> None:
        """Take in this time point of a run that is being recorded."""
        if run == self._stopped:
            return
        if not (self._job and self._job.paths == (run,)):
            self._begin((run,), Request(device=self._workspace.viewer.model.recipe.device))
        self._recorded = number
        self._soon.start()

    def _start_or_stop(self) -> None:
        if self._job:
            self._stopped = self._job.paths[0]
            self._end(f"Stopped. What was measured is in {self._job.out}.")
        elif source := self._workspace.source():
            paths, request = source
            geometry = request.geometry.model_copy(update={"time_point": None})
            changes = {"geometry": geometry, "intent": request.intent_for(())}
            if self._workspace.viewer.model.is_quick:  # which keeps the twin image
                changes |= {"method": None, "settings": {}}
            self._begin(paths, request.model_copy(update=changes))
            self._go_on()
        else:
            self._workspace.tasks.failed.emit("open a time-lapse first")

    def _begin(self, paths: tuple[Path, ...], request: Request) -> None:
        self._end("")
        try:
            settings = self._settings()
        except ValueError as error:
            self._workspace.tasks.failed.emit(str(error))
            return
        self.folder = unused_folder(self._workspace.runs_folder(), f"measured {paths[0].stem}")
        self._job = MeasureNext(paths, request, settings, self.folder, {}, False)
        self.growth, self._recorded = None, 0
        self.start.setText(_STOP)
        self.reading.setText("Measuring…")
        self._draw()
        self.began.emit()

    def _go_on(self) -> None:
        if not self._job or self._ticket:
            return
        workspace = self._workspace
        job = replace(self._job, is_whole=not workspace.session.is_recording)

        def done(growth: Growth) -> None:
            if self._ticket is ticket:
                self._ticket = None
                self._take(growth, job)

        def failed(message: str) -> None:
            if self._ticket is ticket:
                self._ticket = None
                if job.is_whole:
                    self._end(sentence(message))
                else:  # its first frames may not be on disk yet, so the next time point tries again
                    self.reading.setText(sentence(message))

        def lost() -> None:
            """Neither of those is called if the process was lost."""
            if self._ticket is ticket:
                self._end("It was broken off.")

        self._ticket = ticket = workspace.worker.submit(lambda: job)
        workspace.tasks.watch(ticket.future, done, lambda: workspace.tasks.post(lost), failed)

    def _take(self, growth: Growth, job: MeasureNext) -> None:
        self.growth, self._job = growth, replace(job, failed=growth.failed)
        self._draw()
        done = len(growth.curves["time_point"]) if growth.curves else 0
        lines = [doubling_text(growth.fits)] if done > 2 else []
        lines += [f"Time point {n}: {sentence(why)}" for n, why in list(growth.failed.items())[-1:]]
        if growth.finished:
            self._end(" ".join(lines) or f"{counted(done, 'time point')} measured.")
            self._workspace.work.told.emit(f"Saved the measurements in {job.out}.")
            return
        lines.append(f"{done:,} of {counted(done + growth.waiting, 'time point')} measured.")
        self.reading.setText(" ".join(lines))
        if growth.waiting or not self._workspace.session.is_recording:
            self._go_on()
        elif done + len(growth.failed) < self._recorded:
            self._soon.start()

    def _end(self, news: str) -> None:
        if self._ticket:
            self._ticket.cancel()
        self._job = self._ticket = None
        self.start.setText(_START)
        self.reading.setText(news)

    def _draw(self) -> None:
        curves = self.growth.curves if self.growth else None
        self.plot.show_axes(bool(curves))
        self._fit.setData([], [])
        if not (self.growth and curves):
            self.points.setData([], [])
            return
        label, times, values, fit = to_plot(curves, self.growth.fits, self.curve.currentData())
        self.points.setData(times, values)
        if fit is not None:
            self._fit.setData(times, fit)
        self.plot.setLabel("bottom", label)

    def _go_to(self, point: int) -> None:
        if self.growth and self.growth.curves:
            self._workspace.go_to_time_point(int(self.growth.curves["time_point"][point]))
