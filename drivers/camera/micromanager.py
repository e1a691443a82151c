"""Any camera that Micro-Manager drives."""

import time

import numpy as np

from unlensed.drivers.camera.camera_clock import CameraClock
from unlensed.drivers.camera.protocol import (
    CameraInfo,
    Capture,
    Frame,
    Region,
    check_modes,
    checked_region,
)
from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.micromanager import (
    CoreSettings,
    acquire_core,
    micromanager_errors,
    release_core,
)

_EXPOSURE_RANGE_S = (1e-6, 3600.0)  # Micro-Manager has no common way to ask
# Hamamatsu's, in counts. The common `Offset` has another unit in each adapter.
_BLACK_LEVEL = "CONVERSION FACTOR OFFSET"


class MicroManagerCamera:
    Settings = CoreSettings

    @micromanager_errors
    def __init__(self, settings: CoreSettings, surroundings: Surroundings) -> None:
        self._settings, self._core = settings, acquire_core(settings)
        try:
            self._label = settings.label or self._core.getCameraDevice()
            if not self._label:
                raise DeviceError(f"{settings.config} names no camera")
            self._core.setCameraDevice(self._label)
            self._core.setAutoShutter(False)
            self._describe()
        except BaseException:
            release_core(settings)
            raise

    @micromanager_errors
    def configure(self, capture: Capture) -> Capture:
        core = self._core
        check_modes(capture, self.info)
        if self._binnings:
            core.setProperty(self._label, "Binning", self._binnings[capture.binning])
        if capture.pixel_format:
            core.setProperty(self._label, "PixelType", capture.pixel_format)
        self._describe()
        region = checked_region(capture, self.info)
        if capture.region:
            core.setROI(region.x, region.y, region.width, region.height)
        if capture.exposure_s is not None:
            core.setExposure(capture.exposure_s * 1e3)
        self._black_level = (
            float(core.getProperty(self._label, _BLACK_LEVEL))
            if core.hasProperty(self._label, _BLACK_LEVEL)
            else None
        )
        x, y, width, height = core.getROI()
        self._capture = Capture(
            exposure_s=core.getExposure() / 1e3 or None,
            binning=capture.binning,
            pixel_format=core.getProperty(self._label, "PixelType")
            if self.info.pixel_formats
            else None,
            region=Region(x=x, y=y, width=width, height=height),
        )
        return self._capture

    @micromanager_errors
    def start(self, *, once: bool) -> None:
        self.stop()
        self._core.clearCircularBuffer()
        self._clock = CameraClock()
        # Stopping on overflow, as otherwise frames are dropped without a trace.
        self._core.startSequenceAcquisition(1 if once else 2**31 - 1, 0, True)

    @micromanager_errors
    def read(self, timeout_s: float) -> Frame | None:
        core, deadline = self._core, time.monotonic() + timeout_s
        while not core.getRemainingImageCount():
            if core.isBufferOverflowed():
                raise DeviceError("Micro-Manager's frame buffer overflowed")
            if time.monotonic() > deadline:
                return None
            time.sleep(0.002)
        pixels, metadata = core.popNextImageAndMD()
        number = int(metadata["ImageNumber"])
        elapsed_ms = metadata.get("ElapsedTime-ms")
        return Frame(
            np.ascontiguousarray(pixels),
            number,
            self._capture,
            2 ** core.getImageBitDepth() - 1,
            time_s=self._clock.time_of(float(elapsed_ms) / 1e3 if elapsed_ms else None),
            black_level=self._black_level,
        )

    @micromanager_errors
    def stop(self) -> None:
        self._core.stopSequenceAcquisition()

    def close(self) -> None:
        try:
            self.stop()
        finally:
            release_core(self._settings)

    def _describe(self) -> None:
        core = self._core
        binnings, formats = (
            core.getAllowedPropertyValues(self._label, name)
            if core.hasProperty(self._label, name)
            else ()
            for name in ("Binning", "PixelType")
        )
        self._binnings = {int(text.split("x")[0]): text for text in binnings}  # 2 or 2x2
        core.clearROI()
        self.info = CameraInfo(
            f"Micro-Manager {self._label}",
            core.getImageWidth(),
            core.getImageHeight(),
            _EXPOSURE_RANGE_S,
            binnings=tuple(sorted(self._binnings)) or (1,),
            pixel_formats=tuple(formats),
        )
