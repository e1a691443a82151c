"""UVC and DirectShow cameras, and video files, through OpenCV."""

import time
from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.camera.protocol import (
    CameraInfo,
    Capture,
    Frame,
    checked_region,
    full_scale_of,
)
from unlensed.drivers.device import DeviceError, Surroundings

_LARGEST_SIDE = 16384  # a driver answers this with its largest mode
_MOST_BUFFERED = 8


class OpenCvCamera:
    """Exposure and gain have other units on every backend, so they pass through as `properties`."""

    class Settings(device.Settings):
        source: int | Path = Field(
            0, union_mode="left_to_right", description="The camera's number, or a video file"
        )
        properties: dict[str, float] = Field(
            {}, description="OpenCV's CAP_PROP_ values to set, such as EXPOSURE = -6"
        )

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        source = settings.source
        self._is_file = isinstance(source, Path) and source.is_file()
        self._video = cv2.VideoCapture(source if isinstance(source, int) else str(source))
        try:
            if not self._video.isOpened():
                raise DeviceError(f"OpenCV cannot open {source}")
            # A scaled-down mode would make the profile's pitch wrong.
            whole = (
                {}
                if self._is_file
                else dict.fromkeys(("FRAME_WIDTH", "FRAME_HEIGHT"), _LARGEST_SIDE)
            )
            for name, value in (whole | settings.properties).items():
                code = getattr(cv2, f"CAP_PROP_{name.upper()}", None)
                taken = code is not None and self._video.set(code, value)
                if not taken and name in settings.properties:
                    raise DeviceError(f"OpenCV cannot set {name} on {source}")
            self._number = 0
            self._first: np.ndarray | None = self._next()
        except BaseException:
            self.close()
            raise
        self.info = CameraInfo(f"OpenCV {source}", self._first.shape[1], self._first.shape[0])
        rate = self._video.get(cv2.CAP_PROP_FPS)
        self._period_s = 1 / rate if 0 < rate < 1e4 else 1 / 30

    def configure(self, capture: Capture) -> Capture:
        self._region = checked_region(capture, self.info)
        self._capture = Capture(region=self._region)
        return self._capture

    def start(self, *, once: bool) -> None:
        self._due = time.monotonic()
        if self._is_file:
            return
        self._first = None
        # Buffered frames come at once. One that we wait for is new, but its exposure may have
        # begun before this call, so it goes too.
        for _ in range(_MOST_BUFFERED):
            began = time.monotonic()
            self._video.grab()
            if time.monotonic() - began > self._period_s / 2:
                break
        self._video.grab()

    def read(self, timeout_s: float) -> Frame | None:
        if self._is_file:
            time.sleep(min(max(self._due - time.monotonic(), 0), timeout_s))
            if time.monotonic() < self._due:
                return None
            self._due += self._period_s
        pixels, self._first = self._next() if self._first is None else self._first, None
        pixels = pixels[self._region.slices]
        if pixels.ndim == 3:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
        return Frame(pixels, self._number, self._capture, full_scale_of(pixels))

    def stop(self) -> None:
        """OpenCV streams until it is closed."""

    def close(self) -> None:
        self._video.release()

    def _next(self) -> np.ndarray:
        delivered, pixels = self._video.read()
        if not delivered:
            raise DeviceError(
                "the video has ended"
                if self._is_file
                else "the camera sent no frame; is it unplugged?"
            )
        self._number += 1
        return pixels
