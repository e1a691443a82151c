"""The camera's own thread: live view, single exposures and bursts."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from unlensed.drivers.camera.protocol import (
    Camera,
    Capture,
    Explains,
    Feature,
    Frame,
    HasFeatures,
    IncompleteFrame,
    Queues,
    Region,
)
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.drivers.owner import Owner

_POLL_S = 0.02
_ATTEMPTS = 3
_EXPLAIN_AFTER_S = 2.0
_log = logging.getLogger(__name__)


class CameraThread:
    """`latest` is the newest frame, however it was taken. Viewers poll it, and may skip some."""

    def __init__(self, open_camera: Callable[[], Camera], capture: Capture) -> None:
        self.latest: Frame | None = None
        self.frame_count = 0
        self.failure: DeviceError | None = None
        """Why the live view ended, if it failed."""
        self.waiting: str | None = None
        """Why no frame has come for a while, if the camera can say. Each reason is logged once."""
        self._told: set[str] = set()
        self.live = False
        self._turn, self._reservations = threading.RLock(), 0
        self._streaming = self._pumping = self._closing = False
        self._damage: IncompleteFrame | None = None
        self._owner = Owner("camera", open_camera)
        try:
            self.has_features = self._owner.call(lambda camera: isinstance(camera, HasFeatures))
            self.configure(capture)
        except BaseException:
            self._owner.close()
            raise

    def configure(self, capture: Capture) -> Capture:
        """Returns what the camera really took."""
        return self._change(lambda camera: camera.configure(capture))

    def adjust(self, **changes: object) -> Capture:
        """Change some fields of `capture`. Another binning keeps the same part of the sensor."""
        old, new = self.capture, Capture.model_validate(dict(self.capture) | changes)
        if old.region and new.binning != old.binning and "region" not in changes:
            region = old.region
            x, y, width, height = (
                n * old.binning // new.binning
                for n in (region.x, region.y, region.width, region.height)
            )
            whole = (region.width, region.height) == (self.info.width, self.info.height)
            scaled = Region(x=x, y=y, width=max(width, 1), height=max(height, 1))
            new = new.model_copy(update={"region": None if whole else scaled})
        return self.configure(new)

    def features(self) -> list[Feature]:
        with self.reserved():  # a streaming camera locks many of them
            return self._owner.call(lambda camera: _with_features(self._idle(camera)).features())

    def set_feature(self, name: str, value: str) -> Capture:
        return self._change(lambda camera: _with_features(camera).set_feature(name, value))

    def set_live(self, live: bool) -> None:
        self.live, self.failure = live, None
        self._owner.submit(self._resume)

    def snap(self, cancel: threading.Event | None = None, average: int = 1) -> Frame:
        """A frame whose exposure begins after this call. An average is float32."""

        def expose(camera: Camera) -> Frame:
            first = self._expose_once(camera, cancel)
            if average == 1:
                return first
            total, levels = first.pixels.astype(np.float64), [first.black_level]
            for _ in range(average - 1):
                frame = self._expose_once(camera, cancel)
                total += frame.pixels
                levels.append(frame.black_level)
            known = [level for level in levels if level is not None]
            return replace(
                first,
                pixels=(total / average).astype(np.float32),
                black_level=sum(known) / average if len(known) == average else None,
            )

        with self.reserved():
            return self._publish(self._owner.call(expose))

    def burst(self, count: int, keep: Callable[[Frame], None], cancel: threading.Event) -> None:
        """Hand `count` consecutive frames to `keep`, which must not wait."""

        def stream(camera: Camera) -> None:
            with self._started(camera, once=False):
                previous = None
                for _ in range(count):
                    frame = self._next(camera, cancel)
                    if previous is not None and frame.number != previous + 1:
                        raise DeviceError(
                            f"the camera's frame {previous} was followed by {frame.number}, so the "
                            "burst is not continuous; lower the frame rate or the region's size"
                        )
                    previous = frame.number
                    keep(self._publish(frame))

        with self.reserved():
            self._owner.call(stream)

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Pause the live view, and keep other threads from changing the settings."""
        if not self._turn.acquire(timeout=1):
            raise DeviceError("the camera is busy")
        self._reservations += 1
        try:
            yield
        finally:
            self._reservations -= 1
            self._turn.release()
            with suppress(DeviceError):
                self._owner.submit(self._resume)

    def close(self) -> None:
        self.live, self._closing = False, True
        self._owner.close()

    def _change(self, change: Callable[[Camera], Capture]) -> Capture:
        def apply(camera: Camera) -> Capture:
            before = getattr(self, "capture", None)
            try:
                self.capture = change(self._idle(camera))
            except DeviceError:
                if before:  # a refusal may come after some of the settings have been taken
                    with suppress(DeviceError):
                        camera.configure(before)
                raise
            self.info = camera.info
            return self.capture

        with self.reserved():
            return self._owner.call(apply)

    def _expose_once(self, camera: Camera, cancel: threading.Event | None) -> Frame:
        for _ in range(_ATTEMPTS - 1):
            with suppress(IncompleteFrame), self._started(camera, once=True):
                return self._next(camera, cancel)
        with self._started(camera, once=True):
            return self._next(camera, cancel)

    @contextmanager
    def _started(self, camera: Camera, *, once: bool) -> Iterator[None]:
        self._idle(camera).start(once=once)
        self._heard, self._damage = time.monotonic(), None
        try:
            yield
        finally:
            self.waiting = None
            with suppress(DeviceError):  # would hide the first error, or cost a good frame
                camera.stop()

    def _idle(self, camera: Camera) -> Camera:
        if self._streaming:
            self._streaming, self.waiting = False, None
            camera.stop()
        return camera

    def _next(self, camera: Camera, cancel: threading.Event | None) -> Frame:
        while not (self._closing or (cancel and cancel.is_set())):
            if frame := self._poll(camera):
                return frame
        raise Cancelled("the exposure was cancelled")

    def _poll(self, camera: Camera) -> Frame | None:
        if frame := camera.read(_POLL_S):
            self._heard, self.waiting = time.monotonic(), None
        elif self._overdue():
            raise self._damage or DeviceError(
                f"{self.info.name} sends no frames; check its cable and trigger"
            )
        elif time.monotonic() - self._heard > _EXPLAIN_AFTER_S and isinstance(camera, Explains):
            self.waiting = camera.why_waiting()
            if self.waiting and self.waiting not in self._told:
                self._told.add(self.waiting)
                _log.warning("%s", self.waiting)
        return frame

    def _overdue(self) -> bool:
        allowed_s = 2 * (self.capture.exposure_s or 0) + self.info.patience_s
        return time.monotonic() - self._heard > allowed_s

    def _publish(self, frame: Frame) -> Frame:
        self.latest = frame
        self.frame_count += 1
        return frame

    def _resume(self, camera: Camera) -> None:
        if not self._pumping:
            self._pump(camera)

    def _pump(self, camera: Camera) -> None:
        """One poll of the live view. It queues the next behind any commands that have come."""
        self._pumping = False
        try:
            if not self.live or self._reservations:
                self._idle(camera)
                return
            if not self._streaming:
                camera.start(once=False)
                self._streaming, self._heard = True, time.monotonic()
            if isinstance(camera, Queues):
                camera.skip_to_newest()
            try:
                if frame := self._poll(camera):
                    self._publish(frame)
                    self._damage = None
            except IncompleteFrame as error:  # a live view can spare some frames
                self._damage = error
                if self._overdue():
                    raise
            self._owner.submit(self._pump)
            self._pumping = True
        except Exception as error:  # nobody waits for this call, so nobody else would see it
            self.failure = error if isinstance(error, DeviceError) else DeviceError(repr(error))
            self.live, self.waiting = False, None


def _with_features(camera: Camera) -> HasFeatures:
    if not isinstance(camera, HasFeatures):
        raise DeviceError("this camera has no further features")
    return camera
