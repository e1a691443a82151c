"""A 4608 × 3456, 12-bit camera under the simulated sample."""

import time
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np
from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.camera.protocol import CameraInfo, Capture, Frame, checked_region
from unlensed.drivers.device import Surroundings
from unlensed.drivers.simulated.world import world_of

if TYPE_CHECKING:
    from unlensed.drivers.simulated.optics import Specimen

WIDTH, HEIGHT, FULL_SCALE = 4608, 3456, 4095
BLACK_LEVEL = 16
ELECTRONS_PER_S = 400_000
ELECTRONS_PER_COUNT = 2.5
READ_NOISE_ELECTRONS = 3.0
_READOUT_S = 0.05
_LIGHT_UNIT = 2**14
_NOISE_SLACK = 1 << 18


class SimulatedCamera:
    """Noise is drawn for one patch of each frame and repeats with it, which keeps frames cheap."""

    class Settings(device.Settings):
        sample: Literal["usaf", "cells", "blank"] = Field(
            "usaf", description="What is on the stage"
        )
        drift: float = Field(0.01, ge=0, le=1, description="Sideways travel over travel in z")
        max_rate_hz: float = Field(40, gt=0, description="Frame rate with a small region")
        seed: int = Field(0, ge=0, description="For the noise")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings, self._surroundings = settings, surroundings
        self._rng = np.random.default_rng(settings.seed)
        self._capture = Capture(exposure_s=0.01, gain_db=0)
        self._patch_at = lru_cache(maxsize=16)(self._patch)
        self._noise = np.empty(0, np.float32)
        self._number = 0

    @property
    def info(self) -> CameraInfo:
        return _info(self._capture.binning)

    def configure(self, capture: Capture) -> Capture:
        info = _info(capture.binning)
        region = checked_region(capture, info)
        if (region, capture.binning) != (self._capture.region, self._capture.binning):
            self._patch_at.cache_clear()
            rows, columns = region.slices
            y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in (info.height, info.width))
            # An off-centre Gaussian beam.
            down = np.exp(-0.12 * (y[rows] - 0.1) ** 2)
            across = np.exp(-0.2 * (x[columns] + 0.15) ** 2)
            self._light = np.outer(down * _LIGHT_UNIT, across).astype(np.int16)
        changes = {name: value for name, value in capture if value is not None}
        self._capture = self._capture.model_copy(update=changes | {"region": region})
        return self._capture

    def start(self, *, once: bool) -> None:
        self._begin_exposure(time.monotonic())

    def read(self, timeout_s: float) -> Frame | None:
        wait_s = self._due - time.monotonic()
        time.sleep(min(max(wait_s, 0), timeout_s))
        if wait_s > timeout_s:
            return None
        exposed = self._exposed
        self._begin_exposure(max(self._due, time.monotonic() - self._period_s))
        self._number += 1
        pixels = self._expose(*exposed)
        return Frame(pixels, self._number, self._capture, FULL_SCALE, black_level=BLACK_LEVEL)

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
        self._exposed = world.true_z_um(), world.brightness, world.sample_in
        self._due = when + self._period_s

    @cached_property
    def _scene(self) -> "Specimen":
        # SciPy is slow to import, and the window should open first.
        from unlensed.drivers.simulated.optics import Specimen

        return Specimen(self._settings.sample, self._surroundings)

    def _patch(self, z_um: float) -> np.ndarray:
        """As much of the repeating hologram as the region shows, from the region's corner."""
        from unlensed.drivers.simulated.optics import bin_mean

        drift_um, region, info = self._settings.drift * z_um, self._capture.region, self.info
        assert region
        distance_um = self._surroundings.distance_at(z_um)
        patch = self._scene.intensity(distance_um, (0.6 * drift_um, 0.8 * drift_um))
        patch = bin_mean(patch, self._capture.binning)
        side = len(patch)
        corner = (info.height - side) // 2 - region.y, (info.width - side) // 2 - region.x
        return np.roll(patch, corner, (0, 1))[: region.height, : region.width].copy()

    def _expose(self, z_um: float, brightness: float, sample_in: bool) -> np.ndarray:
        patch, capture = self._patch_at(round(z_um, 2)), self._capture
        if not sample_in:
            patch = np.ones_like(patch)
        if len(self._noise) < patch.size + _NOISE_SLACK:
            self._noise = self._rng.standard_normal(patch.size + _NOISE_SLACK, np.float32)
        noise = self._noise[self._rng.integers(_NOISE_SLACK) :][: patch.size].reshape(patch.shape)
        electrons = patch * (ELECTRONS_PER_S * (capture.exposure_s or 0) * brightness)
        spread = electrons + READ_NOISE_ELECTRONS**2
        cv2.accumulateProduct(cv2.sqrt(spread, spread), noise, electrons)
        gain = 10 ** ((capture.gain_db or 0) / 20) / ELECTRONS_PER_COUNT
        counts = cv2.addWeighted(electrons, gain, electrons, 0, 0, dtype=cv2.CV_16S)
        clips = counts.min() < -BLACK_LEVEL or counts.max() > FULL_SCALE - BLACK_LEVEL

        pixels = np.empty_like(self._light)
        for y in range(0, pixels.shape[0], counts.shape[0]):
            for x in range(0, pixels.shape[1], counts.shape[1]):
                place = np.s_[y : y + counts.shape[0], x : x + counts.shape[1]]
                tile = pixels[place]
                part = counts[: tile.shape[0], : tile.shape[1]]
                cv2.multiply(part, self._light[place], tile, 1 / _LIGHT_UNIT)
                tile += BLACK_LEVEL  # the sensor's own, so the beam does not shade it
                if clips:
                    tile.clip(0, FULL_SCALE, out=tile)
        return pixels.view(np.uint16)


def _info(binning: int) -> CameraInfo:
    return CameraInfo(
        "Simulated camera", WIDTH // binning, HEIGHT // binning, (2e-5, 10), (0, 24), (1, 2, 4)
    )
