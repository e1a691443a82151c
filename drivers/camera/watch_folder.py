"""A folder that a vendor's program saves frames into."""

import math
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.camera.folder_delay import SavingDelay
from unlensed.drivers.camera.folder_files import POLL_S, FolderFiles, SavedFile
from unlensed.drivers.camera.protocol import (
    CameraInfo,
    Capture,
    Frame,
    checked_region,
    full_scale_of,
)
from unlensed.drivers.device import Surroundings
from unlensed.drivers.image_files import list_images
from unlensed.drivers.image_files.mosaics import apparent_mosaic, apparent_packing, shifted
from unlensed.drivers.image_files.planes import MAX_PIXELS, UnreadableImage
from unlensed.drivers.image_files.reading import Decoding, Reading


class _Watching(device.Settings):
    folder: Path = Field(description="Where the camera's own program saves its images")
    quiet_s: float = Field(
        0.3, gt=0, le=60, description="How long a file must stay unchanged before it is read"
    )
    latency_s: float | None = Field(
        None, ge=0, le=3600,
        description="The time from the end of an exposure to its file; learned if absent",
    )  # fmt: skip
    exposure_s: float | None = Field(
        None, gt=0, le=3600,
        description="The other program's exposure; with it, one file a height is enough",
    )  # fmt: skip
    bits: int | None = Field(None, ge=1, le=16, description="Bits in use, if fewer than stored")


class WatchedFolder:
    """A file counts once it is new or rewritten, has stopped changing, and decodes whole."""

    class Settings(Decoding, _Watching):
        """Where the files come, and then how to read them."""

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings, self._surroundings = settings, surroundings
        self._shape: tuple[int, ...] | None = None
        self._capture = Capture()
        self._number, self._once = 0, False
        self._ready: deque[tuple[np.ndarray, SavedFile]] = deque()
        self._seen_bayer: str | None = None
        reading = Reading(**settings.model_dump(include=set(Decoding.model_fields)))
        self._files = FolderFiles(settings.folder, settings.quiet_s, reading)
        self._delay = SavingDelay(settings.latency_s, settings.exposure_s)
        if self._files.newest_at_start:
            with suppress(UnreadableImage):
                self._shape = list_images(self._files.newest_at_start, reading)[0].shape

    @property
    def info(self) -> CameraInfo:
        height, width = self._shape or (math.isqrt(MAX_PIXELS),) * 2
        return CameraInfo(f"Folder {self._settings.folder}", width, height, patience_s=math.inf)

    def configure(self, capture: Capture) -> Capture:
        checked_region(capture, self.info)
        self._capture = capture
        return capture

    def start(self, *, once: bool) -> None:
        self._ready.clear()
        self._once = once
        self._delay.begin(self._surroundings.stage_z_um())
        self._files.restart()

    def read(self, timeout_s: float) -> Frame | None:
        if not self._ready:
            if self._once:
                self._files.keep_newest(2)
            if not (file := self._files.next()):
                time.sleep(min(timeout_s, POLL_S))
                return None
            if self._once and not self._delay.admits(file):
                return None
            frames = file.frames[-1:] if self._once else file.frames
            self._ready.extend((pixels, file) for pixels in frames)
        pixels, file = self._ready.popleft()
        self._shape, self._number = pixels.shape[:2], self._number + 1
        region = checked_region(self._capture, self.info)
        bayer = self._bayer(pixels, file)
        return Frame(
            np.ascontiguousarray(pixels[region.slices]),
            self._number,
            Capture(region=region),
            full_scale_of(pixels, self._settings.bits),
            bayer and shifted(bayer, region.y, region.x),
            file.time_s,
            file.black_level,
        )

    def _bayer(self, pixels: np.ndarray, file: SavedFile) -> str | None:
        """As set, as the file states, or as first seen in a frame that was saved as grey."""
        settings = self._settings
        if not settings.pixel_format and (formats := apparent_packing(pixels)):
            raise device.DeviceError(
                f"the files in {settings.folder} seem to hold a camera's bytes rather than pixels; "
                f"set the camera's pixel_format, such as {formats}, or Mono8 if they are pixels"
            )
        if pixels.ndim == 3 or settings.bayer == "none":
            return None
        if not (settings.bayer or file.bayer or self._seen_bayer):
            self._seen_bayer = apparent_mosaic(pixels)
        return settings.bayer or file.bayer or self._seen_bayer

    def skip_to_newest(self) -> None:
        self._number += self._files.keep_newest(1)

    def why_waiting(self) -> str:
        return (
            self._files.obstacle()
            or self._delay.reason
            or "The camera is waiting for a new TIFF, PNG, BMP, JPEG, PGM, DNG, FITS or .npy file "
            f"in {self._settings.folder}."
        )

    def stop(self) -> None:
        """The other program goes on saving."""

    def close(self) -> None:
        """Nothing is held open."""
