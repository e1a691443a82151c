"""A 4608 × 3456, 12-bit camera under the simulated sample."""

import math
import time
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from unlensed.drivers.camera.protocol import CameraInfo, Capture, Frame
from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.light.protocol import Pattern
from unlensed.drivers.simulated.sensor import (
    BLACK_LEVEL,
    FULL_SCALE,
    READ_NOISE_ELECTRONS,
    granted,
    wait_until,
)
from unlensed.drivers.simulated.settings import LIVE_SAMPLES, CameraSettings
from unlensed.drivers.simulated.world import world_of

if TYPE_CHECKING:
    from unlensed.drivers.simulated.scene import Scene

WIDTH, HEIGHT = 4608, 3456
CONE_SHAPE = 1152, 1536
"""The sensor under a point source, whose hologram does not repeat and so costs more."""
ELECTRONS_PER_S = 400_000
ELECTRONS_PER_COUNT = 2.5
_READOUT_S = 0.05
_LIGHT_UNIT = 2**14
_NOISE_SLACK = 1 << 18


class SimulatedCamera:
    """Noise is drawn for one patch of each frame and repeats with it, which keeps frames cheap."""

    Settings = CameraSettings

    def __init__(self, settings: CameraSettings, surroundings: Surroundings) -> None:
        if surroundings.source_distance_um and settings.sample == "swimmers":
            raise DeviceError("swimmers are simulated only under a plane wave")
        self._settings, self._surroundings = settings, surroundings
        self._rng = np.random.default_rng(settings.seed)
        self._capture = Capture(exposure_s=0.01, gain_db=0)
        self._shape = CONE_SHAPE if surroundings.source_distance_um else (HEIGHT, WIDTH)
        self._is_live = settings.sample in LIVE_SAMPLES
        self._patch_at = lru_cache(maxsize=1 if self._is_live else 20)(self._patch)
        self._noise = np.empty(0, np.float32)
        self._number = 0

    @property
    def info(self) -> CameraInfo:
        return self._info(self._capture.binning)

    def configure(self, capture: Capture) -> Capture:
        info = self._info(capture.binning)
        capture = granted(capture, self._capture, info, bayer=self._settings.bayer)
        region = capture.region
        assert region
        if (region, capture.binning) != (self._capture.region, self._capture.binning):
            self._patch_at.cache_clear()
            rows, columns = region.slices
            y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in (info.height, info.width))
            # An off-centre Gaussian beam.
            down = np.exp(-0.12 * (y[rows] - 0.1) ** 2)
            across = np.exp(-0.2 * (x[columns] + 0.15) ** 2)
            self._light = np.empty((len(down), len(across)), np.int16)
            np.multiply.outer(down * _LIGHT_UNIT, across, out=self._light, casting="unsafe")
        self._capture = capture
        return capture

    def start(self, *, once: bool) -> None:
        self._begin_exposure(time.monotonic())

    def read(self, timeout_s: float) -> Frame | None:
        if not wait_until(self._due, timeout_s):
            return None
        exposed = self._exposed
        self._begin_exposure(max(self._due, time.monotonic() - self._period_s))
        self._number += 1
        world, bayer = world_of(self._surroundings), "RGGB" if self._settings.bayer else None
        age_s = world.age_s() if self._is_live else 0.0
        pixels = self._expose(*exposed, age_s)
        time_s = world.began_s + age_s if self._is_live else time.time()
        return Frame(pixels, self._number, self._capture, FULL_SCALE, bayer, time_s, BLACK_LEVEL)

    def stop(self) -> None:
        """Frames are made only when they are read."""

    def close(self) -> None:
        self._patch_at.cache_clear()

    @property
    def _period_s(self) -> float:
        readout_s = _READOUT_S * len(self._light) / HEIGHT
        return max(self._capture.exposure_s or 0, readout_s, 1 / self._settings.max_rate_hz)

    def _begin_exposure(self, when: float) -> None:
        world = world_of(self._surroundings)
        self._exposed = world.true_z_um(), world.brightness, world.pattern, world.sample_in
        self._due = when + self._period_s

    def _info(self, binning: int) -> CameraInfo:
        height, width = (n // binning for n in self._shape)
        binnings = (1,) if self._settings.bayer else (1, 2, 4)
        return CameraInfo("Simulated camera", width, height, (2e-5, 10), (0, 24), binnings)

    @cached_property
    def _scene(self) -> "Scene":
        # SciPy is slow to import, and the window should open first.
        from unlensed.drivers.simulated.scene import Scene

        return Scene(self._settings, self._surroundings, self._shape)

    def _patch(self, z_um: float, pattern: Pattern, sample_in: bool, age_s: float) -> np.ndarray:
        region, binning = self._capture.region, self._capture.binning
        assert region
        return self._scene.light(z_um, pattern, sample_in, age_s, region, binning)

    def _expose(
        self, z_um: float, brightness: float, pattern: Pattern, sample_in: bool, age_s: float
    ) -> np.ndarray:
        patch, capture = self._patch_at(round(z_um, 2), pattern, sample_in, age_s), self._capture
        if len(self._noise) < patch.size + _NOISE_SLACK:
            self._noise = self._rng.standard_normal(patch.size + _NOISE_SLACK, np.float32)
        noise = self._noise[self._rng.integers(_NOISE_SLACK) :][: patch.size].reshape(patch.shape)
        electrons = patch * (ELECTRONS_PER_S * (capture.exposure_s or 0) * brightness)
        spread = electrons + READ_NOISE_ELECTRONS**2
        cv2.accumulateProduct(cv2.sqrt(spread, spread), noise, electrons)
        gain = 10 ** ((capture.gain_db or 0) / 20) / ELECTRONS_PER_COUNT
        counts = cv2.addWeighted(electrons, gain, electrons, 0, 0, dtype=cv2.CV_16S)
        clips = counts.min() < -BLACK_LEVEL or counts.max() > FULL_SCALE - BLACK_LEVEL

        (height, width), (rows, columns) = self._light.shape, counts.shape
        strip = cv2.repeat(counts, 1, math.ceil(width / columns))[:, :width]
        pixels = np.empty_like(self._light)
        for y in range(0, height, rows):
            band = pixels[y : y + rows]
            cv2.multiply(strip[: len(band)], self._light[y : y + rows], band, 1 / _LIGHT_UNIT)
            band += BLACK_LEVEL  # the sensor's own, so the beam does not shade it
            if clips:
                band.clip(0, FULL_SCALE, out=band)
        return pixels.view(np.uint16)
