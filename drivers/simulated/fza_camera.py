"""A 12-bit camera behind a mask of zone plates, which looks at a screen."""

import time
from dataclasses import replace
from functools import cache, lru_cache
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.camera.protocol import CameraInfo, Capture, Frame
from unlensed.drivers.device import Surroundings
from unlensed.drivers.light.protocol import COLOURS, Pattern
from unlensed.drivers.simulated.sensor import (
    BLACK_LEVEL,
    FULL_SCALE,
    READ_NOISE_ELECTRONS,
    granted,
    wait_until,
)
from unlensed.drivers.simulated.world import world_of

SIDE_PX, PITCH_UM = 1536, 5.7
# The mask is a little crooked and its zones a little large, as a real one's would be.
PLATES = (398.3, 403.6, 0.0), (1134.9, 396.2, 90.0), (405.7, 1140.2, 180.0), (1142.3, 1132.8, 270.0)
R1_UM, APERTURE_UM, GAP_UM, DISTANCE_UM, SCREEN_UM = 401.5, 4000.0, 3400.0, 300_000.0, 150_000.0
_ELECTRONS_PER_S, _ELECTRONS_PER_COUNT = 3_500_000, 5.0
_POINT_BRIGHTNESS, _UNMASKED_LIGHT, GAMMA = 0.05, 0.3, 2.2
# With `flaws`:
TILT_DEG, GLASS_UM, COS_POWER, ETCH_UM = (0.5, -0.3), 2000.0, 4.0, 2.0
_PIXEL_GAIN, _COLUMN_GAIN, _HOT_PIXELS, _BLACK_LIGHT = 0.01, 0.003, 100, 0.002
_CROSSTALK = np.array([[0.5, 0.1, 0.02], [0.12, 0.75, 0.15], [0.03, 0.15, 0.5]], np.float32)
"""What the red, green and blue pixels take from each of the screen's colours."""
_MOSAIC = np.array([[0, 1], [1, 2]])
_PERIOD_S, _NOISE_SLACK = 0.05, 1 << 16


class SimulatedFzaCamera:
    class Settings(device.Settings):
        mask: Literal["four", "one"] = Field(
            "four", description="Four plates side by side, or one that the operator changes"
        )
        bayer: bool = Field(False, description="A colour sensor")
        flaws: bool = Field(
            False, description="Tilt, glass, fall-off, etch, crosstalk, a grey black and hot pixels"
        )
        seed: int = Field(0, ge=0, description="For the noise")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings, self._surroundings = settings, surroundings
        self._rng, self._number = np.random.default_rng(settings.seed), 0
        self._capture = Capture(exposure_s=0.01, gain_db=0)
        self._noise = self._rng.standard_normal(SIDE_PX**2 + _NOISE_SLACK, np.float32)
        self._light = lru_cache(maxsize=8)(self._compute_light)
        self._even = lru_cache(maxsize=3)(self._cast_even)
        self._hot = np.random.default_rng(2).integers(
            SIDE_PX, size=(2, _HOT_PIXELS * settings.flaws)
        )
        self._target: np.ndarray | None = None
        self.info = CameraInfo(
            "Simulated FZA camera", SIDE_PX, SIDE_PX, (2e-5, 10), (0, 24), patience_s=30
        )

    def configure(self, capture: Capture) -> Capture:
        self._capture = granted(capture, self._capture, self.info, bayer=self._settings.bayer)
        return self._capture

    def start(self, *, once: bool) -> None:
        self._due = time.monotonic() + max(self._capture.exposure_s or 0, _PERIOD_S)

    def read(self, timeout_s: float) -> Frame | None:
        if not wait_until(self._due, timeout_s):
            return None
        self.start(once=False)
        self._number += 1
        bayer = "RGGB" if self._settings.bayer else None
        return Frame(
            self._expose(), self._number, self._capture, FULL_SCALE, bayer, black_level=BLACK_LEVEL
        )

    def stop(self) -> None:
        """Frames are made only when they are read."""

    def close(self) -> None:
        self._light.cache_clear()
        self._even.cache_clear()

    def _expose(self) -> np.ndarray:
        world, capture = world_of(self._surroundings), self._capture
        assert capture.region and capture.exposure_s
        if world.target is not self._target:
            self._target = world.target
            self._light.cache_clear()
        light = self._light(world.pattern, world.mask_phase_deg, world.sample_in)
        light = light[capture.region.slices]
        electrons_at_one = _ELECTRONS_PER_S * capture.exposure_s
        electrons = light * np.float32(electrons_at_one * world.brightness)
        if self._settings.flaws and world.sample_in:  # an LCD's black, which no level dims
            electrons += _fixed_pattern()[capture.region.slices] * (electrons_at_one * _BLACK_LIGHT)
        noise = self._noise[self._rng.integers(_NOISE_SLACK) :][: light.size].reshape(light.shape)
        cv2.accumulateProduct(cv2.sqrt(electrons + READ_NOISE_ELECTRONS**2), noise, electrons)
        gain = 10 ** ((capture.gain_db or 0) / 20) / _ELECTRONS_PER_COUNT
        counts = cv2.addWeighted(electrons, gain, electrons, 0, BLACK_LEVEL, dtype=cv2.CV_16U)
        rows, columns = self._hot - [[capture.region.y], [capture.region.x]]
        seen = (rows >= 0) & (rows < len(counts)) & (columns >= 0) & (columns < counts.shape[1])
        counts[rows[seen], columns[seen]] = FULL_SCALE
        return np.asarray(counts.clip(max=FULL_SCALE))

    def _compute_light(self, pattern: Pattern, phase_deg: float, mask_in: bool) -> np.ndarray:
        """On each pixel, times its gain."""
        if not mask_in:
            light = np.full((SIDE_PX, SIDE_PX), _UNMASKED_LIGHT, np.float32)
        elif pattern == "point":
            light = self._cast(np.full((1, 1), _POINT_BRIGHTNESS), 1, phase_deg)
        else:
            colours = range(3) if pattern == "white" else [COLOURS.index(pattern)]
            light = np.sum([self._primary(colour, phase_deg) for colour in colours], 0)
            light /= 1 if self._settings.bayer else len(colours)
        return np.asarray(light * _fixed_pattern() if self._settings.flaws else light)

    def _primary(self, colour: int, phase_deg: float) -> np.ndarray:
        """The light of one of the screen's colours."""
        from unlensed.drivers.simulated.zone_plates import colour_chart

        side = round(SCREEN_UM * GAP_UM / DISTANCE_UM / PITCH_UM)
        values = colour_chart(side) if self._target is None else self._target / np.float32(255)
        plane = np.ascontiguousarray(values[..., colour]) ** GAMMA
        if plane.min() == plane.max():  # a calibration shows many even ones
            light = plane[0, 0] * self._even(side, colour, phase_deg)
        else:
            plane = cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA)
            light = self._cast(plane, colour, phase_deg)
        taken = (
            _CROSSTALK[:, colour] if self._settings.flaws else np.eye(3, dtype=np.float32)[colour]
        )
        if not self._settings.bayer:
            return np.asarray(light * taken.sum())
        return np.asarray(light * np.tile(taken[_MOSAIC], (SIDE_PX // 2, SIDE_PX // 2)))

    def _cast_even(self, side: int, colour: int, phase_deg: float) -> np.ndarray:
        return self._cast(np.ones((side, side), np.float32), colour, phase_deg)

    def _cast(self, scene: np.ndarray, colour: int, phase_deg: float) -> np.ndarray:
        from unlensed.drivers.simulated import fza_flaws, zone_plates  # SciPy is slow to import

        plates = PLATES if self._settings.mask == "four" else ((767.9, 767.2, phase_deg),)
        mask = zone_plates.Mask(SIDE_PX, PITCH_UM, plates, R1_UM, APERTURE_UM, GAP_UM, DISTANCE_UM)
        wavelength_um = zone_plates.WAVELENGTHS_UM[colour]
        if not self._settings.flaws:
            return mask.light(scene, wavelength_um)
        mask = replace(mask, etch_um=ETCH_UM)
        if scene.size == 1:
            return mask.light(scene, wavelength_um)
        return fza_flaws.Flaws(TILT_DEG, GLASS_UM, COS_POWER).light(mask, scene, wavelength_um)


@cache
def _fixed_pattern() -> np.ndarray:
    """The gains of the pixels and of their columns."""
    rng = np.random.default_rng(1)
    gains = 1 + _PIXEL_GAIN * rng.standard_normal((SIDE_PX, SIDE_PX), np.float32)
    gains *= 1 + _COLUMN_GAIN * rng.standard_normal(SIDE_PX, np.float32)
    return np.asarray(gains)
