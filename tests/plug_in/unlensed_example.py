"""A camera, a stage and a method from another package."""

import numpy as np
from pydantic import BaseModel, Field

from unlensed.drivers.camera.protocol import CameraInfo, Frame, checked_region
from unlensed.drivers.stage.protocol import StageInfo, StageStatus
from unlensed.reconstruction.methods import Method
from unlensed.reconstruction.result import Reconstruction


class RampCamera:
    class Settings(BaseModel):
        start: int = 0

    info = CameraInfo("Ramp", 32, 24)

    def __init__(self, settings, surroundings):
        self._start, self._number = settings.start, 0

    def configure(self, capture):
        self._capture = capture.model_copy(update={"region": checked_region(capture, self.info)})
        return self._capture

    def start(self, *, once):
        pass

    def read(self, timeout_s):
        self._number += 1
        pixels = np.arange(self._start, self._start + 32 * 24, dtype=np.uint16).reshape(24, 32)
        return Frame(pixels[self._capture.region.slices], self._number, self._capture, 4095)

    def stop(self):
        pass

    close = stop


class InstantStage:
    class Settings(BaseModel):
        pass

    info = StageInfo("Instant")

    def __init__(self, settings, surroundings):
        self._z_um = 0.0

    def status(self):
        return StageStatus(self._z_um, moving=False)

    def start_move(self, z_um):
        self._z_um = z_um

    def start_home(self):
        self._z_um = 0.0

    def halt(self):
        pass

    unlock = close = halt


class RootSettings(BaseModel):
    delay_um: float = Field(0, description="An optical path to add")


def root(holograms, settings, device, monitor):
    amplitude = np.sqrt(holograms.frames[0].astype(np.float32))
    phase = 2 * np.pi * settings.delay_um / holograms.optics.wavelength_um
    return Reconstruction.of(amplitude, np.full_like(amplitude, phase))


ROOT = Method("root", "The hologram's own amplitude", RootSettings, "unlensed_example:root")
