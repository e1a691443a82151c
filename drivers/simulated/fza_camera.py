"""A 12-bit camera behind a mask of zone plates, which looks at a screen."""

import time
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.camera.protocol import CameraInfo, Capture, Frame, checked_region
from unlensed.drivers.device import Surroundings
from unlensed.drivers.light.protocol import COLOURS, Pattern
from unlensed.drivers.simulated.camera import BLACK_LEVEL, FULL_SCALE, READ_NOISE_ELECTRONS
from unlensed.drivers.simulated.world import world_of

SIDE_PX, PITCH_UM = 1536, 5.7
# The mask is a little crooked and its zones a little large, as a real one's would be.
PLATES = (398.3, 403.6, 0.0), (1134.9, 396.2, 90.0), (405.7, 1140.2, 180.0), (1142.3, 1132.8, 270.0)
R1_UM, APERTURE_UM, GAP_UM, DISTANCE_UM, SCREEN_UM = 401.5, 4000.0, 3400.0, 300_000.0, 150_000.0
_ELECTRONS_PER_S, _ELECTRONS_PER_COUNT = 3_500_000, 5.0
_POINT_BRIGHTNESS = 0.05
_PERIOD_S, _NOISE_SLACK = 0.05, 1 << 16


class SimulatedFzaCamera:
    class Settings(device.Settings):
        mask: Literal["four", "one"] = Field(
            "four", description="Four plates side by side, or one that the operator changes"
        )
        bayer: bool = Field(False, description="A colour sensor")
        seed: int = Field(0, ge=0, description="For the noise")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings, self._surroundings = settings, surroundings
        self._rng, self._number = np.random.default_rng(settings.seed), 0
        self._capture = Capture(exposure_s=0.01, gain_db=0)
        self._noise = self._rng.standard_normal(SIDE_PX**2 + _NOISE_SLACK, np.float32)
        self._light = lru_cache(maxsize=8)(self._compute_light)
        self._target: np.ndarray | None = None
        self.info = CameraInfo(
            "Simulated FZA camera", SIDE_PX, SIDE_PX, (2e-5, 10), (0, 24), patience_s=30
        )

    def configure(self, capture: Capture) -> Capture:
        region = checked_region(capture, self.info)
        if self._settings.bayer:  # so that the pattern stays RGGB
            region = region.model_copy(update={"x": region.x & ~1, "y": region.y & ~1})
        changes = {name: value for name, value in capture if value is not None}
        self._capture = self._capture.model_copy(update=changes | {"region": region})
        return self._capture

    def start(self, *, once: bool) -> None:
        self._due = time.monotonic() + max(self._capture.exposure_s or 0, _PERIOD_S)

    def read(self, timeout_s: float) -> Frame | None:
        wait_s = self._due - time.monotonic()
        time.sleep(min(max(wait_s, 0), timeout_s))
        if wait_s > timeout_s:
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

    def _expose(self) -> np.ndarray:
        world, capture = world_of(self._surroundings), self._capture
        assert capture.region and capture.exposure_s
        if world.target is not self._target:
            self._target = world.target
            self._light.cache_clear()
        light = self._light(world.pattern, world.mask_phase_deg)[capture.region.slices]
        electrons = light * np.float32(_ELECTRONS_PER_S * capture.exposure_s * world.brightness)
        noise = self._noise[self._rng.integers(_NOISE_SLACK) :][: light.size].reshape(light.shape)
        cv2.accumulateProduct(cv2.sqrt(electrons + READ_NOISE_ELECTRONS**2), noise, electrons)
        gain = 10 ** ((capture.gain_db or 0) / 20) / _ELECTRONS_PER_COUNT
        counts = cv2.addWeighted(electrons, gain, electrons, 0, BLACK_LEVEL, dtype=cv2.CV_16U)
        return np.asarray(counts.clip(max=FULL_SCALE))

    def _compute_light(self, pattern: Pattern, phase_deg: float) -> np.ndarray:
        from unlensed.drivers.simulated import zone_plates  # SciPy is slow to import

        if pattern == "white":
            return np.asarray(
                sum(self._light(colour, phase_deg) for colour in COLOURS)
                / (1 if self._settings.bayer else 3)
            )
        plates = PLATES if self._settings.mask == "four" else ((767.9, 767.2, phase_deg),)
        mask = zone_plates.Mask(SIDE_PX, PITCH_UM, plates, R1_UM, APERTURE_UM, GAP_UM, DISTANCE_UM)
        if pattern == "point":
            return mask.light(np.full((1, 1), _POINT_BRIGHTNESS), zone_plates.WAVELENGTHS_UM[1])
        side = round(SCREEN_UM * GAP_UM / DISTANCE_UM / PITCH_UM)
        colour = COLOURS.index(pattern)
        if self._target is None:
            scene = zone_plates.colour_chart(side)
        else:
            scene = cv2.resize(self._target, (side, side), interpolation=cv2.INTER_AREA) / 255
        light = mask.light(scene[..., colour], zone_plates.WAVELENGTHS_UM[colour])
        if self._settings.bayer:
            light *= np.tile(np.array([[0, 1], [1, 2]]) == colour, (SIDE_PX // 2, SIDE_PX // 2))
        return light
