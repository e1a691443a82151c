"""Finding zone plates in the shadow that a point source casts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unlensed.reconstruction.core.binning import binned

_SEARCH_R1_PX = 12  # the search is made on pixels binned to about this
_SEARCH_RADII, _SEARCH_STEP = 2.6, 1.072
_FIT_RADII = 2.6, 3.6, 4.6
_LEAST_MATCH, _PEER_SHARE = 0.45, 0.7
_SNAP_DEG, _MOST_PLATES = 15, 32


@dataclass(frozen=True)
class FoundPlate:
    x_px: float
    y_px: float
    shadow_r1_px: float
    phase_deg: float


def find_plates(
    image: np.ndarray, r1_px: float, reach_px: float, spread: float = 2
) -> list[FoundPlate]:
    """Those whose shadow's r1 is within a factor `spread` of `r1_px`, and like each other's.

    A plate's shadow correlates with the chirp exp(i π r² / r1²) at its centre, and the angle of
    that correlation is its phase. Only `reach_px` around each centre is looked at.
    """
    from scipy import fft, ndimage  # slow to import

    factor = max(int(r1_px / _SEARCH_R1_PX), 1)
    small = binned(image.astype(np.float32), factor)
    small -= small.mean()
    spectrum, best = fft.fft2(small), (0.0, 0.0, np.zeros(1))
    y, x = (fft.fftfreq(n, 1 / n).astype(np.float32) for n in small.shape)
    squared = y[:, None] ** 2 + x**2
    steps = round(math.log(spread, _SEARCH_STEP))
    for rho in (_SEARCH_STEP ** np.arange(-steps, steps + 1) * r1_px / factor).tolist():
        window = (squared < (_SEARCH_RADII * rho) ** 2).astype(np.float32)
        chirp = np.exp(-1j * np.pi / rho**2 * squared) * window
        chirp -= window * (chirp.sum() / window.sum())
        match = np.abs(fft.ifft2(spectrum * fft.fft2(chirp.astype(np.complex64)))) / window.sum()
        best = max(best, (float(match.max()), rho, match), key=lambda each: each[0])
    top, rho, match = best
    peaks = (match == ndimage.maximum_filter(match, max(round(3 * rho), 3))) & (
        match > _PEER_SHARE * top
    )
    starts = np.argwhere(peaks)[np.argsort(-match[peaks])][:_MOST_PLATES]
    fits = [_fitted(image, (at + 0.5) * factor - 0.5, rho * factor, reach_px) for at in starts]
    if not (found := [plate for plate in fits if plate]):
        raise ValueError(
            "no zone plate was found; use one small, bright point on the axis, and check that r1 "
            "and the pitch are roughly right"
        )
    return found


def _fitted(
    image: np.ndarray, centre: np.ndarray, rho: float, reach_px: float
) -> FoundPlate | None:
    """Least squares on a + b cos(π r² / ρ² + φ), over more and more zones."""
    from scipy.optimize import least_squares

    factor = max(int(rho / (2 * _SEARCH_R1_PX)), 1)
    reach = int(max(min(reach_px, 1.1 * _FIT_RADII[-1] * rho), 2 * rho))
    top, left = (max(int(at) - reach, 0) for at in centre)
    part = image[top : int(centre[0]) + reach, left : int(centre[1]) + reach]
    part = binned(part.astype(np.float32), factor)
    places = (np.indices(part.shape) + 0.5) * factor - 0.5 + np.array([top, left])[:, None, None]
    pose = np.array([*centre, rho])
    for radius in _FIT_RADII:
        zones = _Zones(part, places, pose, min(radius * pose[2], reach))
        pose = least_squares(zones.misfit, pose, max_nfev=15).x
    level, cosine, sine = zones.amounts(pose, (0, 90))
    if (
        1 - zones.misfit(pose).var() / ((zones.values - level * zones.taper).var() + 1e-30)
        < _LEAST_MATCH
    ):
        return None
    phase_deg = math.degrees(math.atan2(sine, cosine))
    square_deg = 90 * round(phase_deg / 90)
    phase_deg = square_deg if abs(phase_deg - square_deg) < _SNAP_DEG else round(phase_deg)
    # A free phase can stand in for an error of ρ, so the last fit holds it.
    y, x, rho = least_squares(zones.misfit, pose, max_nfev=15, args=([phase_deg],)).x.tolist()
    return FoundPlate(x, y, abs(rho), float(phase_deg % 360))


class _Zones:
    """The pixels within a radius. A pose is the centre's y and x, and ρ."""

    def __init__(
        self, image: np.ndarray, places: np.ndarray, pose: np.ndarray, radius_px: float
    ) -> None:
        radii = np.hypot(places[0] - pose[0], places[1] - pose[1]) / radius_px
        self._places, self.taper = places[:, radii < 1], np.sqrt(1 - radii[radii < 1] ** 4)
        self.values = image[radii < 1] * self.taper

    def amounts(self, pose: np.ndarray, phases_deg: Sequence[float]) -> np.ndarray:
        return np.asarray(np.linalg.lstsq(self._terms(pose, phases_deg), self.values)[0])

    def misfit(self, pose: np.ndarray, phases_deg: Sequence[float] = (0, 90)) -> np.ndarray:
        terms = self._terms(pose, phases_deg)
        return np.asarray(terms @ np.linalg.lstsq(terms, self.values)[0] - self.values)

    def _terms(self, pose: np.ndarray, phases_deg: Sequence[float]) -> np.ndarray:
        angle = np.pi * ((self._places - pose[:2, None]) ** 2).sum(0) / pose[2] ** 2
        waves = (np.cos(angle + math.radians(phase)) * self.taper for phase in phases_deg)
        return np.column_stack([self.taper, *waves])
