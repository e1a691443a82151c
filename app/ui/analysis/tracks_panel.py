"""Following swimmers in the live view, and tracking the movie on show."""

import time
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import (
    QCheckBox,
    QGroupBox,
    QHeaderView,
    QScrollArea,
    QTabWidget,
)

from unlensed.app.analysis.images import is_measurable
from unlensed.app.common.quantities import LENGTH
from unlensed.app.storage.files import unused_folder
from unlensed.app.tracking.jobs import FollowInView, TrackMovie, Trails
from unlensed.app.tracking.tables import Columns
from unlensed.app.tracking.tracking import Tracked
from unlensed.app.ui.analysis.number_table import Headings, NumberTable
from unlensed.app.ui.analysis.tracks_overlay import TracksOverlay, place_at
from unlensed.app.ui.model.view_model import PictureState
from unlensed.app.ui.view.plots import HistogramPlot
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import plain_label, sentence, with_tip
from unlensed.app.ui.widgets.layouts import Folded, form_layout, row
from unlensed.app.ui.widgets.steps import Step
from unlensed.app.ui.workspace import Workspace
from unlensed.reconstruction.tracking.settings import TrackSettings

_HINT = "Follows what moves, in three dimensions. Speeds come from a recorded burst or a video."
_SPAN_PX = 160


class _Asked(TrackSettings):
    near_um: float | None = Field(
        None,
        ge=0,
        title="Nearest depth",
        description="From the sensor; by default the focus over 1.5",
    )
    far_um: float | None = Field(
        None,
        gt=0,
        title="Furthest depth",
        description="From the sensor; by default 1.5 times the focus",
    )

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if (self.near_um is None) != (self.far_um is None):
            raise ValueError("give both the nearest and the furthest depth, or neither")
        return self

    @property
    def range_um(self) -> tuple[float, float] | None:
        if self.near_um is None or self.far_um is None:
            return None
        return min(self.near_um, self.far_um), max(self.near_um, self.far_um)

    @property
    def settings(self) -> TrackSettings:
        return TrackSettings(**self.model_dump(exclude={"near_um", "far_um"}))


def _headings(speed_unit: str) -> Headings:
    return {
        "track": ("Track", 0),
        "frames_seen": ("Frames", 0),
        "speed": (f"Speed\n({speed_unit})", 2),
        "z_um": ("Depth\n(µm)", 1),
    }


def add_tracking(workspace: Workspace) -> None:
    workspace.steps.add(Step.MEASURE, TracksPanel(workspace))


class TracksPanel(QGroupBox):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Swimmers")
        self._workspace, self._viewer = workspace, workspace.viewer
        self.tracked: Tracked | None = None
        self.trails: Trails | None = None
        """Those on show."""
        self._of_movie: tuple[tuple[Path, ...], Trails] | None = None
        self.following = with_tip(QCheckBox("Follow live"), "Draw the tracks of what moves in view")
        self.start = button(
            "Track movie",
            "Every frame of the burst or video on show, into a new folder",
            self._track,
        )
        self.reading = plain_label(_HINT, wrap=True, selectable=True)
        self.form = Form(_Asked)
        self.overlay = TracksOverlay(self._viewer.panes.result)
        self._speeds: Columns = {}
        self.table, self.plot = NumberTable(_headings("")), HistogramPlot("Tracks")
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(self.table, "Tracks")
        self.tabs.addTab(self.plot, "Speeds")
        self.tabs.setFixedHeight(14 * self.fontMetrics().lineSpacing())
        self.back = button("Show all", "Draw every track again", self._show_all)
        layout = form_layout(self)
        for widget in row(self.following, self.start), self.reading, self.tabs, self.back:
            layout.addRow(widget)
        layout.addRow(Folded("Depths and settings", self.form))
        self.tabs.hide()
        self.back.hide()
        self.following.toggled.connect(self._follow)
        self.form.changed.connect(lambda: self._follow() if self.following.isChecked() else None)
        self.table.chosen.connect(self._show_track)
        self._viewer.picture_shown.connect(self._take_picture)
        self._viewer.modality_changed.connect(self._follow_modality)

    def _asked(self) -> _Asked | None:
        try:
            return self.form.value()
        except ValueError as error:
            self.reading.setText(sentence(str(error)))
            return None

    def _follow(self) -> None:
        viewer = self._viewer
        if not self.following.isChecked():
            if isinstance(viewer.model.analyse, FollowInView):
                viewer.analyse_with(None)
            self._show(None, _HINT)
        elif asked := self._asked():
            device = viewer.model.recipe.device
            viewer.analyse_with(FollowInView(asked.range_um, asked.settings, device, time.time()))
            self._show(None, "Working…")

    def _track(self) -> None:
        workspace = self._workspace
        if not (source := workspace.source()):
            workspace.tasks.failed.emit("record a burst and open it, or open a video")
            return
        if not (asked := self._asked()):
            return
        paths, request = source
        geometry = request.geometry.model_copy(update={"time_point": None})
        request = request.model_copy(update={"geometry": geometry, "range_um": asked.range_um})
        folder = unused_folder(workspace.runs_folder(), f"tracked {paths[0].stem}")
        job = TrackMovie(paths, request, asked.settings, folder)
        self.following.setChecked(False)
        workspace.work.write(
            lambda: job,
            f"Saved the tracks in {folder}",
            lambda made: self._take_tracks(paths, *made),
        )

    def _take_tracks(
        self, paths: tuple[Path, ...], tracked: Tracked, trails: Trails, speeds: Columns
    ) -> None:
        self.tracked, self._of_movie, unit = tracked, (paths, trails), tracked.summary["speed_unit"]
        speed = next(values for name, values in speeds.items() if name.startswith("speed_"))
        self._speeds = speeds | {"speed": speed}
        self.table.show_table(self._speeds, _headings(unit))
        self.plot.show_values(speed, f"Speed ({unit})")
        self._take_picture()
        QTimer.singleShot(0, self, self._come_into_view)  # once the table has its room

    def _come_into_view(self) -> None:
        page = self.parent()
        while page and not isinstance(page, QScrollArea):
            page = page.parent()
        if isinstance(page, QScrollArea):
            page.ensureWidgetVisible(self, 0, 0)

    def _take_picture(self) -> None:
        viewer, model = self._viewer, self._viewer.model
        if not (viewer.picture and viewer.scene):
            return
        self.overlay.fit(viewer.scene.pitch_um)
        if self.following.isChecked():
            analysis = viewer.picture.analysis
            if not isinstance(model.analyse, FollowInView):  # another panel has taken it over
                self.following.setChecked(False)
            elif isinstance(analysis, Trails):
                self._show(analysis, analysis.text)
                self.overlay.show_swimmers(analysis, None)
            elif isinstance(analysis, str) and model.state is not PictureState.PARTIAL:
                self._show(None, sentence(analysis))
        elif (
            self._of_movie
            and (source := self._workspace.source())
            and source[0] == self._of_movie[0]
        ):
            if self.trails is not (trails := self._of_movie[1]):
                self._show(trails, trails.text, has_table=bool(trails.lines))
            self.overlay.show_swimmers(trails, self._workspace.time_point)
        elif self.trails:
            self._show(None, _HINT)

    def _show(self, trails: Trails | None, text: str, *, has_table: bool = False) -> None:
        self.trails = trails
        if trails and trails.lines:
            near, far = (LENGTH.format(each, 3) for each in trails.range_um)
            text += f" Violet is {near} from the sensor, and yellow {far}."
        self.reading.setText(text)
        self.overlay.show_lines(trails)
        self.overlay.show_swimmers(None, None)
        self.tabs.setVisible(has_table)
        self.back.hide()

    def _show_track(self, row: int) -> None:
        """Alone, with its swimmer in focus at the nearest time point that has it."""
        viewer, workspace, number = self._viewer, self._workspace, int(self._speeds["track"][row])
        if not (self.trails and viewer.scene and (layer := viewer.panes.result.layer)):
            return
        if (line := self.trails.lines.get(number)) is None:
            return
        time_point = int(np.clip(workspace.time_point, line[0, 3], line[-1, 3]))
        x, y, z_um, _ = place_at(line, time_point).tolist()
        pixel_um = viewer.scene.pitch_um / layer.magnification
        span_px = max(_SPAN_PX, 2.2 * float(abs(line[:, :2] - (x, y)).max()))
        workspace.go_to_time_point(time_point)
        viewer.go_to(x * pixel_um, y * pixel_um, z_um, span_px * pixel_um)
        self.overlay.show_lines(self.trails, number)
        self.back.show()

    def _show_all(self) -> None:
        self.table.clearSelection()
        self.overlay.show_lines(self.trails)
        self.back.hide()
        self._viewer.fit()

    def _follow_modality(self) -> None:
        self.setVisible(
            fits := bool(self._viewer.scene and is_measurable(self._viewer.scene.modality))
        )
        if not fits:
            self.following.setChecked(False)
