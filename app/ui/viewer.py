"""Shows a scene, and keeps its reconstruction up to date."""

import math
import time
from collections import deque
from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from unlensed.app.pictures import display_levels, to_bytes
from unlensed.app.recipe import Recipe
from unlensed.app.ui.panes import Panes
from unlensed.app.ui.scene import Scene
from unlensed.app.ui.tasks import Tasks
from unlensed.app.worker.client import Ticket, Worker
from unlensed.app.worker.jobs import Picture, PreviewJob, Shown
from unlensed.app.worker.process import Update
from unlensed.app.worker.viewport import Cutter, Viewport
from unlensed.reconstruction.holograms import Holograms, one_channel
from unlensed.reconstruction.methods import method_named

UNITS: dict[Shown, str] = {"phase": "rad", "unwrapped phase": "rad", "optical path": "nm"}
_RATE_WINDOW_S = 2.0


class Rate:
    def __init__(self) -> None:
        self.total = 0
        self._times: deque[float] = deque(maxlen=1000)

    def tick(self) -> None:
        self.total += 1
        self._times.append(time.monotonic())

    @property
    def per_second(self) -> float:
        since = time.monotonic() - _RATE_WINDOW_S
        return sum(each > since for each in self._times) / _RATE_WINDOW_S


class Viewer(QObject):
    """A new frame waits its turn and may be skipped. New settings cancel the job in hand."""

    scene_shown = Signal()
    picture_shown = Signal()
    outdated = Signal()
    """The picture on show is being replaced, and that takes a while."""
    worked = Signal(object)
    """An `Update`, or None once the work has ended."""

    def __init__(self, panes: Panes, worker: Worker, tasks: Tasks) -> None:
        super().__init__(panes)
        self.panes, self._worker, self._tasks = panes, worker, tasks
        self.scene: Scene | None = None
        self._finished = False
        self._drawn: Scene | None = None
        self.picture: Picture | None = None
        self.picture_box_um = (0.0, 0.0, 0.0, 0.0)
        self.recipe, self.offset_um = Recipe(method="asm"), 0.0
        self.shown: Shown = "amplitude"
        self.camera_rate, self.result_rate, self.latency_s = Rate(), Rate(), 0.0
        self._cutter, self._tickets, self._paused = Cutter(), set[Ticket](), False
        # Many changes may come in one turn of the event loop; one redraw serves them all.
        self._redraw = QTimer(self, singleShot=True, interval=0)
        self._redraw.timeout.connect(self._draw)
        panes.moved.connect(self.refresh)

    @property
    def distance_um(self) -> float | None:
        """Of the frame on show."""
        scene = self.scene
        return scene.holograms.distances_um[scene.index] + self.offset_um if scene else None

    def show_scene(self, scene: Scene) -> None:
        old, self.scene = self.scene, scene
        if not old or old.extent_um != scene.extent_um:
            self.fit()
        self._redraw.start()

    def fit(self) -> None:
        if self.scene:
            self.panes.look_at(self.scene.extent_um)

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

    def holograms(self, *, whole_stack: bool) -> Holograms:
        """At the chosen focus."""
        assert self.scene and self.distance_um is not None
        focused = self.scene.holograms.focused_at(self.distance_um, self.scene.index)
        return focused if whole_stack and self.scene.stacked else focused.only(self.scene.index)

    def viewport(self, holograms: Holograms) -> Viewport | None:
        assert self.scene
        return Viewport.of(
            holograms, self.scene.to_px(self.panes.visible_um), self.panes.screen_pixels
        )

    def _draw(self) -> None:
        if not (scene := self.scene):
            return
        self._draw_frame(scene)
        self.scene_shown.emit()
        asked_s = time.time()
        if scene is not self._drawn:
            asked_s, self._drawn = scene.time_s, scene
            self.camera_rate.tick()
        holograms = self.holograms(whole_stack=method_named(self.recipe.method).uses_stack)
        if self._paused or not (viewport := self.viewport(holograms)):
            return
        recipe, shown = self.recipe, self.shown

        def updated(update: Update) -> None:
            if not ticket.cancelled:
                self.worked.emit(update)
                if update.picture:
                    self._draw_picture(scene, replace(update.picture, notes=[]), ", working")
                elif self._finished and recipe.method != "asm":
                    self._finished = False
                    self.panes.result.title.setText("Working; this is the previous picture")
                    self.outdated.emit()

        def done(picture: Picture) -> None:
            self.result_rate.tick()
            self.latency_s = time.time() - asked_s
            self._draw_picture(scene, picture)

        def ended() -> None:
            self._tickets.discard(ticket)
            del ticket.make_job, ticket.on_update  # they hold the frame, in a cycle with the ticket
            if not ticket.future.cancelled():
                self.worked.emit(None)

        def failed(message: str) -> None:
            self.panes.result.image.clear()
            self.panes.result.title.setText(f"No reconstruction: {message}")

        ticket = self._worker.submit(
            lambda: PreviewJob(self._cutter.cut(holograms, viewport), viewport, recipe, shown),
            lambda update: self._tasks.post(lambda: updated(update)),
            skippable=True,
        )
        self._tickets.add(ticket)
        self._tasks.watch(ticket.future, done, ended, failed)

    def _draw_frame(self, scene: Scene) -> None:
        """Only what is visible, and only as many pixels as the screen has."""
        pane, (height, width) = self.panes.camera, scene.holograms.shape
        left, top, right, bottom = scene.to_px(self.panes.visible_um)
        stride = max(
            int(math.sqrt((right - left) * (bottom - top) / max(self.panes.screen_pixels, 1))), 1
        )
        stride += stride & 1 if scene.holograms.bayer and stride > 1 else 0
        left, top = (max(int(start) // stride, 0) * stride for start in (left, top))
        right, bottom = (
            max(min(math.ceil(end), size), 0) for end, size in ((right, width), (bottom, height))
        )
        part = scene.pixels[top:bottom:stride, left:right:stride]
        pane.title.setText(scene.title)
        if part.size:
            part = one_channel(part.copy())
            box = left, top, left + part.shape[1] * stride, top + part.shape[0] * stride
            pane.show_image(to_bytes(part, display_levels(part)), scene.to_um(box))

    def _draw_picture(self, scene: Scene, picture: Picture, state: str = "") -> None:
        self._finished = not state
        self.picture, self.picture_box_um = picture, scene.to_um(picture.viewport.box)
        self.panes.result.show_image(to_bytes(picture.values, picture.levels), self.picture_box_um)
        (low, high), binning = picture.levels, picture.viewport.binning
        detail = "full resolution" if binning == 1 else f"overview, 1/{binning} resolution"
        span = f"{low:.3g} to {high:.3g} {UNITS.get(picture.shown, '')}".strip()
        self.panes.result.title.setText(f"{picture.shown.capitalize()}, {span} ({detail}{state})")
        self.picture_shown.emit()
