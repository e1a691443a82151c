"""Shows a scene, and keeps its reconstruction up to date."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from unlensed.app.pictures import WRAPPED_LEVELS, ColourMap, display_levels
from unlensed.app.recipe import Recipe
from unlensed.app.ui.panes import Pane, Panes
from unlensed.app.ui.previews import job_maker
from unlensed.app.ui.rate import Rate
from unlensed.app.ui.reference import Reference
from unlensed.app.ui.scene import FzaScene, HologramScene, Scene
from unlensed.app.ui.tasks import Tasks
from unlensed.app.worker.client import Ticket, Worker
from unlensed.app.worker.preview import UNITS, Picture, Shown
from unlensed.app.worker.process import Update
from unlensed.app.worker.viewport import Box, Cutter
from unlensed.reconstruction.pixels import one_channel

_LIVE_METHODS = "asm", "bp"


class Viewer(QObject):
    """A new frame waits its turn and may be skipped. New settings cancel the job in hand."""

    scene_shown = Signal()
    mode_changed = Signal(str)
    reframed = Signal()
    """The frames now cover another part of the sensor."""
    picture_shown = Signal()
    outdated = Signal()
    """The picture on show is being replaced, and that takes a while."""
    refused = Signal(str)
    """Why there is no picture."""
    worked = Signal(object)
    """An `Update`, or None once the work has ended."""

    def __init__(self, panes: Panes, worker: Worker, tasks: Tasks) -> None:
        super().__init__(panes)
        self.panes, self._worker, self._tasks = panes, worker, tasks
        self.scene: Scene | None = None
        self.picture: Picture | None = None
        self.recipe, self.offset_um = Recipe(method="asm"), 0.0
        self.shown: Shown = "amplitude"
        self.colours: ColourMap | None = None
        """By default grey, and cyclic for wrapped phase."""
        self.beside: Recipe | Reference | None = None
        """What the left pane shows in place of the raw frame."""
        self.camera_rate = Rate()
        self.result_rate = Rate()
        self.latency_s = 0.0
        self._drawn: Scene | None = None
        self._repaint: Callable[[], None] = lambda: None
        self._cutter, self._tickets = Cutter(), set[Ticket]()
        self._paused = self._finished = False
        # Many changes may come in one turn of the event loop; one redraw serves them all.
        self._redraw = QTimer(self, singleShot=True, interval=0)
        self._redraw.timeout.connect(self._draw)
        panes.moved.connect(self._follow_view)

    @property
    def distance_um(self) -> float | None:
        """Of the frame on show."""
        return self.scene.distance_um + self.offset_um if self.scene else None

    def show_scene(self, scene: Scene) -> None:
        old, self.scene = self.scene, scene
        if not old or old.mode != scene.mode:
            self.cancel()
            self.picture, self.beside, self._repaint = None, None, lambda: None
            self.panes.result.show_nothing("Working…")
            self.mode_changed.emit(scene.mode)
        if not old or (old.mode, old.extent_um) != (scene.mode, scene.extent_um):
            self.fit()
            self.reframed.emit()
        self._redraw.start()

    def compare_with(self, beside: Recipe | Reference | None) -> None:
        was_alone, self.beside = self.beside is None, beside
        if isinstance(self.scene, FzaScene) and was_alone != (beside is None):
            self.fit()
        self.refresh()

    def fit(self) -> None:
        panes = self.panes
        panes.linked = isinstance(self.scene, HologramScene) or self.beside is not None
        if isinstance(self.scene, FzaScene) and self.picture:
            for pane in (panes.result, panes.camera) if panes.linked else (panes.result,):
                pane.look_at(panes.result.box_um)
        if self.scene and not (isinstance(self.scene, FzaScene) and panes.linked):
            for pane in (panes.camera, panes.result) if panes.linked else (panes.camera,):
                pane.look_at(self.scene.extent_um)

    def set_colours(self, colours: ColourMap | None) -> None:
        self.colours = colours
        self._repaint()

    def focus_at(self, distance_um: float) -> None:
        if self.distance_um is not None:
            self.offset_um += distance_um - self.distance_um
            self.refresh()

    def refresh(self) -> None:
        self.cancel()
        self._paused = False
        self._redraw.start()

    def cancel(self, *, pause: bool = False) -> None:
        """With `pause`, new frames are not reconstructed until a setting changes."""
        self._paused = self._paused or pause
        for ticket in list(self._tickets):
            ticket.cancel()

    def _follow_view(self) -> None:
        if not isinstance(self.scene, FzaScene):
            self.refresh()
        elif self.beside is None:  # the picture is whole already
            self._draw_frame(self.scene)

    def _draw(self) -> None:
        if not (scene := self.scene):
            return
        if self.beside is None:
            self._draw_frame(scene)
        self.scene_shown.emit()
        asked_s = time.time()
        if scene is not self._drawn:
            asked_s, self._drawn = scene.time_s, scene
            self.camera_rate.tick()
        if not self._paused:
            self._reconstruct(scene, asked_s)

    def _reconstruct(self, scene: Scene, asked_s: float) -> None:
        recipe, beside, distance_um = self.recipe, self.beside, scene.distance_um + self.offset_um
        make_job = job_maker(
            scene, distance_um, recipe, self.shown, beside, self.panes, self._cutter
        )
        if not make_job:
            return
        other = beside.name if isinstance(beside, Reference) else beside.method if beside else ""
        names = recipe.method, other

        def updated(update: Update) -> None:
            if not ticket.cancelled:
                self.worked.emit(update)
                if update.picture:
                    self._draw_picture(
                        scene, replace(update.picture, notes=[], reliable=None), names, working=True
                    )
                elif self._finished and recipe.method not in _LIVE_METHODS:
                    self._finished = False
                    self.panes.result.title.setText("Working; this is the previous picture")
                    self.outdated.emit()

        def done(picture: Picture) -> None:
            if self.scene and self.scene.mode == scene.mode:
                self.result_rate.tick()
                self.latency_s = time.time() - asked_s
                self._draw_picture(scene, picture, names)

        def ended() -> None:
            self._tickets.discard(ticket)
            del ticket.make_job, ticket.on_update  # they hold the frame, in a cycle with the ticket
            if not ticket.future.cancelled():
                self.worked.emit(None)

        def failed(message: str) -> None:
            self.picture, self._repaint = None, lambda: None
            self.panes.result.show_nothing("No reconstruction")
            if self.beside is not None:
                self.panes.camera.show_nothing("No reconstruction")
            self.refused.emit(message)

        ticket = self._worker.submit(make_job, self._tasks.posting(updated), skippable=True)
        self._tickets.add(ticket)
        self._tasks.watch(ticket.future, done, ended, failed)

    def _draw_frame(self, scene: Scene) -> None:
        pane = self.panes.camera
        pane.title.setText(scene.title)
        part, box_um = scene.thinned(pane.visible_um, self.panes.screen_pixels)
        if part.size:
            part = one_channel(part.copy())
            pane.show_image(part, display_levels(part), box_um, unit="counts")

    def _draw_picture(
        self, scene: Scene, picture: Picture, names: tuple[str, str], *, working: bool = False
    ) -> None:
        panes = self.panes
        height, width = picture.values.shape[:2]
        before = self.picture
        half_x, half_y = (n * picture.pitch_um / 2 for n in (width, height))
        box_um = (
            scene.to_um(picture.viewport.box)
            if picture.viewport
            else (-half_x, -half_y, half_x, half_y)
        )
        self.picture, self._finished = picture, not working

        def repaint() -> None:
            self._paint(
                panes.result, picture, box_um, f"{names[0]}, working" if working else names[0]
            )
            if picture.beside and self.beside is not None:
                self._paint(panes.camera, picture.beside, box_um, names[1])

        resized = not before or not math.isclose(panes.result.box_um[2], half_x, rel_tol=0.1)
        self._repaint = repaint
        repaint()
        if resized and not picture.viewport:
            panes.result.look_at(box_um)
        self.picture_shown.emit()

    def _paint(self, pane: Pane, picture: Picture, box_um: Box, name: str) -> None:
        wrapped = picture.shown == "phase"
        colours = self.colours or ("cyclic" if wrapped else "grey")
        levels = WRAPPED_LEVELS if wrapped and colours == "cyclic" else picture.levels
        pane.show_image(picture.values, levels, box_um, colours, UNITS.get(picture.shown, ""))
        binning = picture.viewport.binning if picture.viewport else 1
        overview = f" (overview, 1/{binning} resolution)" if binning > 1 else ""
        pane.title.setText(f"{picture.shown.capitalize()}: {name}{overview}")
