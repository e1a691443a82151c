"""Draws the view model, and keeps its reconstruction up to date."""

import math
import time
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from unlensed.app.common.pictures import ColourMap
from unlensed.app.modalities.display import Comparison
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.ui.model import jobs
from unlensed.app.ui.model.rate import Rate
from unlensed.app.ui.model.scene import Scene
from unlensed.app.ui.model.view_model import Change, PictureState, ViewModel
from unlensed.app.ui.view.filler import Filler
from unlensed.app.ui.view.panes import Panes
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.client import Ticket, Worker
from unlensed.app.worker.jobs import PrepareJob
from unlensed.app.worker.preview import Analysis, Picture
from unlensed.app.worker.process import Update

_WORKING, _STARTING = "Working…", "Loading PyTorch, which can take a minute…"


class Viewer(QObject):
    """A new frame waits its turn and may be skipped. New settings cancel the job in hand."""

    scene_shown = Signal()
    modality_changed = Signal(object)
    reframed = Signal()
    """The frames now cover another part of the sensor."""
    picture_shown = Signal()
    picture_gone = Signal()
    painted = Signal()
    """The picture or its levels have changed."""
    choices_changed = Signal()
    """By `use_method` or `use_recipe`."""
    outdated = Signal()
    """The picture on show is being replaced, and that takes a while."""
    refused = Signal(str)
    """Why there is no picture."""
    worked = Signal(object)
    """An `Update`, or None once the work has ended."""

    def __init__(self, panes: Panes, worker: Worker, tasks: Tasks) -> None:
        super().__init__(panes)
        self.panes, self._worker, self._tasks = panes, worker, tasks
        self.model = ViewModel()
        self.camera_rate = Rate()
        self.result_rate = Rate()
        self.latency_s = 0.0
        self._drawn: Scene | None = None
        self._era = 0
        """Counts the sources, so that a late picture of the last one is dropped."""
        self._tickets = set[Ticket]()
        # Many changes may come in one turn of the event loop; one redraw serves them all.
        self._redraw = QTimer(self, singleShot=True, interval=0)
        self._redraw.timeout.connect(self._draw)
        self.filler = Filler(self, self.model, worker, tasks)
        self.filler.filled.connect(self._redraw.start)
        panes.moved.connect(self._follow_view)

    @property
    def scene(self) -> Scene | None:
        return self.model.scene

    @property
    def picture(self) -> Picture | None:
        return self.model.picture

    def show_scene(self, scene: Scene) -> None:
        was_quick, change = self.model.is_quick, self.model.show_scene(scene)
        if not was_quick and scene.passing and self.model.is_quick:  # the camera is live again
            self.cancel()
        if Change.MODALITY in change:
            self.forget_picture()
            self.modality_changed.emit(scene.modality)
        if Change.EXTENT in change:
            self.fit()
            self.reframed.emit()
        self._redraw.start()

    def show_nothing(self, title: str) -> None:
        self.cancel()
        self._era += 1
        self.model.show_nothing()
        self.panes.camera.show_nothing(title)
        self.panes.result.show_nothing("No reconstruction")
        self.filler.follow()
        self.picture_gone.emit()
        self.scene_shown.emit()

    def forget_picture(self) -> None:
        """As other frames are about to come on show, of which it would be no picture."""
        self.cancel()
        self._era += 1
        self.model.forget_picture()
        self.panes.result.show_nothing(_WORKING)
        if self.model.beside is not None:
            self.panes.camera.show_nothing(_WORKING)
        self.picture_gone.emit()

    def use_method(self, name: str | None) -> None:
        """None is the best one that keeps up with the frames."""
        self.model.choices.method = name
        self.choices_changed.emit()
        self.refresh()

    def use_recipe(self, recipe: Recipe) -> None:
        """Its settings, and its method unless that is in use anyway."""
        choices = self.model.choices
        choices.settings[recipe.method] = recipe.settings
        in_use = recipe.method == self.model.recipe.method
        self.use_method(choices.method if in_use else recipe.method)

    def analyse_with(self, analysis: Analysis | None) -> None:
        """Run this on each finished picture. What it gives is the picture's `analysis`."""
        self.model.analyse = analysis
        self.refresh()

    def go_to(
        self,
        x_um: float,
        y_um: float,
        distance_um: float | None = None,
        span_um: float | None = None,
    ) -> None:
        """Centre on a place in the result, at this distance and with this much in view."""
        pane = self.panes.result
        left, top, right, bottom = pane.visible_um
        x, y = pane.layer.to_pane(x_um, y_um) if pane.layer else (x_um, y_um)
        span_um = span_um and span_um * pane.canvas.magnification
        width, height = span_um or right - left, span_um or bottom - top
        pane.look_at((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
        if distance_um is not None and not (self.scene and self.scene.saved):
            self.focus_at(distance_um)

    def zoom(self, factor: float) -> None:
        self.panes.result.canvas.box.scaleBy((1 / factor, 1 / factor))

    def show_actual_pixels(self) -> None:
        """Give each pixel of the frame, or of a picture off the sensor, one of the screen's."""
        if self.scene and self.picture:
            pitch_um = self.scene.pitch_um if self.model.on_sensor else self.picture.pitch_um
            self.zoom(1 / (self.panes.result.screen_px_per_um * pitch_um))

    def repaint(self) -> None:
        """After a change of levels, which needs no new picture."""
        if self.model.beside is None:
            self._draw_frame()
        self._paint()

    def compare_with(self, beside: Recipe | Comparison | None) -> None:
        was_linked, self.model.beside = self.model.linked, beside
        if was_linked != self.model.linked:
            self.fit()
        self.refresh()

    def fit(self) -> None:
        model, panes = self.model, self.panes
        panes.linked = model.linked
        if model.picture and not model.on_sensor:
            for pane in (panes.result, panes.camera) if panes.linked else (panes.result,):
                pane.look_at(panes.result.box_um)
        if model.scene and (model.on_sensor or not panes.linked):
            for pane in (panes.camera, panes.result) if panes.linked else (panes.camera,):
                pane.look_at(model.scene.extent_um)

    def set_colours(self, colours: ColourMap | None) -> None:
        self.model.colours = colours
        self._paint()

    def focus_at(self, distance_um: float) -> None:
        self.model.focus_at(distance_um)
        self.refresh()

    def refresh(self) -> None:
        self.cancel()
        self.model.paused = False
        self._redraw.start()

    def cancel(self, *, pause: bool = False) -> None:
        """With `pause`, new frames are not reconstructed until a setting changes."""
        self.model.paused |= pause
        if pause:
            self.filler.stop()
        for ticket in list(self._tickets):
            ticket.cancel()

    def prepare(self) -> None:
        """For the result of a recording that is about to begin."""
        if scene := self.scene:
            device = self.model.choices.device
            self._worker.submit(partial(PrepareJob, scene.modality.data.mode, device))

    def say_if_starting(self, starting: bool) -> None:
        """Loading torch can take a minute on a busy machine, which must not look like a hang."""
        if self.scene and self.model.state is PictureState.AWAITED:
            self.panes.result.title.setText(_STARTING if starting else _WORKING)

    def show_no_picture(self) -> None:
        self.model.refuse()
        self.panes.result.show_nothing("No reconstruction")
        if self.model.beside is not None:
            self.panes.camera.show_nothing("No reconstruction")
        self.picture_gone.emit()

    def _follow_view(self) -> None:
        if self.model.on_sensor:
            self.refresh()
        elif self.scene and self.model.beside is None:  # the picture is whole already
            self._draw_frame()

    def _draw(self) -> None:
        if not (scene := self.scene):
            return
        if self.model.beside is None:
            self._draw_frame()
        self.scene_shown.emit()
        asked_s = time.time()
        if scene is not self._drawn:
            asked_s, self._drawn = scene.time_s, scene
            self.camera_rate.tick()
        self.filler.follow()
        if not self.model.paused:
            self._reconstruct(scene, asked_s)

    def _reconstruct(self, scene: Scene, asked_s: float) -> None:
        model, names, era = self.model, self.model.names, self._era
        keeps_up = scene.passing and model.is_quick
        make_job = jobs.preview_job(model, self.panes.visible_um, self.panes.screen_pixels)

        def updated(update: Update) -> None:
            # While the focus is dragged, first pictures are all that gets done.
            if era != self._era or (ticket.cancelled and not update.is_first):
                return
            if not ticket.cancelled:
                self.worked.emit(update)
            if update.picture:
                partial_picture = replace(update.picture, notes=[], reliable=None)
                self._show(scene, partial_picture, names, PictureState.PARTIAL)
            elif model.state is PictureState.FINISHED and not keeps_up:
                model.state = PictureState.OUTDATED
                self.panes.result.title.setText("Working; this is the previous picture")
                self.outdated.emit()

        def done(picture: Picture) -> None:
            if model.scene and era == self._era:
                self.result_rate.tick()
                self.latency_s = time.time() - asked_s
                self._show(scene, picture, names, PictureState.FINISHED)
                if scene is model.scene and not ticket.cancelled:
                    self.filler.start_soon()

        def ended() -> None:
            self._tickets.discard(ticket)
            del ticket.make_job, ticket.on_update  # they hold the frame, in a cycle with the ticket
            if not ticket.future.cancelled():
                self.worked.emit(None)

        def failed(message: str) -> None:
            if era == self._era:
                self.show_no_picture()
                self.refused.emit(message)

        ticket = self._worker.submit(make_job, self._tasks.posting(updated), skippable=True)
        self._tickets.add(ticket)
        self._tasks.watch(ticket.future, done, ended, failed)

    def _draw_frame(self) -> None:
        pane = self.panes.camera
        if layer := self.model.raw_layer(pane.visible_um, self.panes.screen_pixels):
            pane.show_layer(layer)
        elif self.scene:
            pane.title.setText(self.scene.title)

    def _show(
        self, scene: Scene, picture: Picture, names: tuple[str, str], state: PictureState
    ) -> None:
        before, pane = self.picture, self.panes.result
        if not self.model.take_picture(scene, picture, names, state):
            return
        self._paint()
        resized = not before or not math.isclose(before.box_um[2], picture.box_um[2], rel_tol=0.1)
        if resized and not self.model.on_sensor:
            pane.look_at(pane.box_um)
        self.picture_shown.emit()

    def _paint(self) -> None:
        if layer := self.model.result_layer():
            self.panes.result.show_layer(layer)
        if layer := self.model.beside_layer():
            self.panes.camera.show_layer(layer)
        self.painted.emit()
