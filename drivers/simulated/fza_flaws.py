"""What a real FZA bench adds to the light of its plates. Its own optics, like `zone_plates.py`."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy import fft

from unlensed.drivers.simulated.zone_plates import Mask

_GLASS_INDEX, _SLOPES = 1.52, np.linspace(0, 3, 3000)
_FADE_PX = 32


@dataclass(frozen=True)
class Flaws:
    tilt_deg: tuple[float, float] = (0, 0)
    """How the gap grows along x and y."""
    glass_um: float = 0
    """Part of the gap, which stays the same for light near the axis."""
    cos_power: float = 0

    def light(self, mask: Mask, scene: np.ndarray, wavelength_um: float) -> np.ndarray:
        """As `Mask.light`, but each plate sees the scene from its own place, through the glass."""
        side, whole = mask.side_px, np.zeros((mask.side_px,) * 2, np.float32)
        view_px = len(scene) + 2 * (len(scene) // 16)
        width_px = mask.aperture_um * (1 + mask.gap_um / mask.distance_um) / mask.pitch_um
        size = fft.next_fast_len(int(width_px) + view_px + 2 * _FADE_PX, real=True)
        slope, middle = np.tan(np.radians(self.tilt_deg)), (side - 1) / 2
        for x, y, phase_deg in mask.plates:
            left, top = int(x) - size // 2, int(y) - size // 2
            own = _shadow(mask, size, (x - left, y - top, phase_deg), wavelength_um)
            columns, rows = (np.arange(max(at, 0), min(at + size, side)) for at in (left, top))
            # Each pixel has a gap of its own. Blend what the least and the greatest would give.
            rise = (columns - middle) * slope[0] + (rows[:, None] - middle) * slope[1]
            gaps = np.asarray(1 + rise * mask.pitch_um / mask.gap_um, np.float32)
            least, most = np.quantile(gaps[:: len(gaps) // 8, :: len(gaps) // 8], (0.2, 0.8))
            share = (gaps - least) / (most - least) if most > least else np.zeros_like(gaps)
            part = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            for gap, weight in ((least, 1 - share), (most, share))[: 1 + (most > least)]:
                view = self._view(mask, scene, view_px, complex(x - middle, y - middle), gap)
                cast = fft.irfft2(own * _centred_spectrum(view, size), (size, size))
                whole[part] += (
                    cast[rows[0] - top :, columns[0] - left :][: len(rows), : len(columns)] * weight
                )
        return np.asarray(whole.clip(0) / np.float32(scene.size))

    def _view(
        self, mask: Mask, scene: np.ndarray, count: int, place_px: complex, gap: float
    ) -> np.ndarray:
        """The scene's light, by how far it moves the shadow of the plate at this place."""
        gap_px, glass_px = mask.gap_um / mask.pitch_um, self.glass_um / mask.pitch_um
        in_glass = _SLOPES / np.sqrt(_GLASS_INDEX**2 * (1 + _SLOPES**2) - _SLOPES**2)
        shifts = (gap * gap_px - glass_px / _GLASS_INDEX) * _SLOPES + glass_px * in_glass
        slant = place_px * mask.pitch_um / (mask.distance_um + mask.gap_um)
        steps = np.arange(count) - (count - 1) / 2
        moved = steps + 1j * steps[:, None] + slant * gap_px
        length = np.abs(moved) + 1e-9
        slopes = np.interp(length, shifts, _SLOPES)
        rays = moved * slopes / length
        # A scene is upright, and its light is turned by half a turn.
        seen = (len(scene) - 1) / 2 * (1 + 1j) - (rays - slant) * gap_px
        maps = seen.real.astype(np.float32), seen.imag.astype(np.float32)
        view = cv2.remap(scene.astype(np.float32), *maps, cv2.INTER_CUBIC)
        stretch = slopes / length / np.interp(slopes, _SLOPES, np.gradient(shifts, _SLOPES))
        response = stretch * gap_px**2 * (1 + slopes**2) ** (-self.cos_power / 2)
        return np.asarray(view * response, np.float32)


@lru_cache(maxsize=12)
def _shadow(
    mask: Mask, size: int, plate: tuple[float, float, float], wavelength_um: float
) -> np.ndarray:
    """The spectrum of one plate's shadow, in a square of its own."""
    return np.asarray(fft.rfft2(mask.shadow(size, [plate], wavelength_um)))


def _centred_spectrum(view: np.ndarray, size: int) -> np.ndarray:
    turn = np.exp(1j * np.pi * fft.fftfreq(size) * (len(view) - 1)).astype(np.complex64)
    return np.asarray(fft.rfft2(view, (size, size)) * turn[:, None] * turn[: size // 2 + 1])
