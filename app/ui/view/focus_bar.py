"""The distance: by slider, by number or by autofocus."""

import math
import time

from pydantic import Field
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QSlider, QWidget

from unlensed.app.common.quantities import LENGTH
from unlensed.app.modalities.loaded import range_around
from unlensed.app.ui.model import jobs
from unlensed.app.ui.view.plots import FocusPlot
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import QuantityEntry, button
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import plain_label, with_tip
from unlensed.app.ui.widgets.layouts import Folded, group
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.client import Ticket, Worker
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.optics import MAX_DISTANCE_UM
from unlensed.reconstruction.result import Focus
from unlensed.resources.settings import Settings

_SLIDER_STEPS = 2000
_SLIDER_FACTOR = 2.0
_FOLLOW_PERIOD_S = 1.0
_TIP = "From the sample to the sensor or, for FZA, from the object to the plate"


class FocusSettings(Settings):
    near_um: float | None = Field(None, gt=0, title="Search from")
    far_um: float | None = Field(None, gt=0, title="Search to")
    metric: FocusMetric = Field("rings", title="Judge focus by")


class FocusBar(QWidget):
    """The slider runs from half to twice the distance last typed or found."""

    found = Signal(object)
    worked = Signal(object)

    def __init__(self, viewer: Viewer, worker: Worker, tasks: Tasks) -> None:
        super().__init__()
        self._viewer, self._worker, self._tasks = viewer, worker, tasks
        self._centre_um, self._follow_due = 1e-9, 0.0  # the first distance recentres it
        self._ticket: Ticket | None = None
        self._followed: object = None
        self.settings, self.plot = Form(FocusSettings), FocusPlot()
        self.panel = group(
            "Autofocus", self.plot, Folded("Where and how it searches", self.settings)
        )
        """For the window to place."""
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(-_SLIDER_STEPS // 2, _SLIDER_STEPS // 2)
        with_tip(self.slider, _TIP)
        self.distance = QuantityEntry(LENGTH, _TIP)
        self.distance.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 13))
        self.auto = button(
            "Autofocus",
            "Focus on what is in view (Ctrl+F)",
            self.autofocus,
            icon_name="image-filter-center-focus",
        )
        self.follow = with_tip(QCheckBox("Follow"), "Keep the focus as new frames arrive")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (plain_label("Focus"), self.slider, self.distance, self.auto, self.follow):
            layout.addWidget(widget)
        self.slider.valueChanged.connect(self._slide)
        self.distance.chosen.connect(self._set)
        self.distance.refused.connect(tasks.failed)
        self.found.connect(self.plot.show_focus)
        viewer.scene_shown.connect(self._show_distance)
        viewer.modality_changed.connect(
            lambda modality: self.settings.show_only_if(modality.display.has_metrics, "metric")
        )

    def autofocus(self, *, following: bool = False) -> None:
        viewer = self._viewer
        if not viewer.scene:
            return
        try:
            settings = self.settings.value()
            if (settings.near_um is None) != (settings.far_um is None):
                raise ValueError("give both ends of the autofocus search, or neither")
        except ValueError as error:
            self.follow.setChecked(False)
            self._tasks.failed.emit(str(error))
            return
        first_um, range_um = viewer.scene.first_um, None
        if following:
            range_um = range_around(max(first_um + viewer.model.offset_um, 1))
        elif settings.near_um and settings.far_um:
            range_um = settings.near_um, settings.far_um
        make_job = jobs.focus_job(viewer.model, viewer.panes.visible_um, range_um, settings.metric)

        def done(focus: Focus) -> None:
            if ticket.cancelled:
                return
            if focus.advice and not following:
                self._tasks.failed.emit(" ".join(focus.advice))
            if focus.distance_um is not None and focus.reversed and not following:
                self._tasks.failed.emit(
                    "the frames are in the opposite order; change the step's sign"
                )
            elif focus.distance_um is not None:
                viewer.model.offset_um = focus.distance_um - first_um
                if not following:
                    self._centre_um = focus.distance_um
                    viewer.refresh()
            elif not following:
                self._tasks.failed.emit(f"autofocus found nothing: {focus.reason}")
            self.found.emit(focus)

        def ended() -> None:
            self._follow_due = time.monotonic() + _FOLLOW_PERIOD_S
            self.worked.emit(None)

        if not following:
            self.cancel()
            viewer.cancel()
        self._ticket = ticket = self._worker.submit(
            make_job,
            (lambda update: None) if following else self._tasks.posting(self.worked.emit),
        )
        self._tasks.watch(
            ticket.future,
            done,
            ended,
            (lambda _: None) if following else None,
        )

    def cancel(self) -> None:
        if self._ticket:
            self._ticket.cancel()

    def _slide(self, position: int) -> None:
        self.cancel()
        self._viewer.focus_at(self._centre_um * _SLIDER_FACTOR ** (2 * position / _SLIDER_STEPS))

    def _set(self, distance_um: float) -> None:
        if not 0 < distance_um <= MAX_DISTANCE_UM / (2 * _SLIDER_FACTOR):
            self._tasks.failed.emit(f"{LENGTH.format(distance_um)} is not a possible distance")
            return
        self.cancel()
        self._centre_um = distance_um
        self._viewer.focus_at(distance_um)

    def _show_distance(self) -> None:
        distance_um, scene = self._viewer.model.distance_um, self._viewer.scene
        self.setEnabled(bool(scene and not scene.saved))
        self.panel.setHidden(bool(scene and scene.saved))
        if not distance_um or distance_um <= 0:
            self.distance.show_value(None)
            return
        self.distance.show_value(float(f"{distance_um:.5g}"))
        if not self.slider.isSliderDown():
            if abs(math.log(distance_um / self._centre_um, _SLIDER_FACTOR)) > 0.999:
                self._centre_um = distance_um
            self.slider.blockSignals(True)
            self.slider.setValue(
                round(math.log(distance_um / self._centre_um, _SLIDER_FACTOR) * _SLIDER_STEPS / 2)
            )
            self.slider.blockSignals(False)
        idle = not self._ticket or self._ticket.future.done()
        if (
            self.follow.isChecked()
            and idle
            and scene is not self._followed
            and time.monotonic() > self._follow_due
        ):
            self._followed = scene
            self.autofocus(following=True)
