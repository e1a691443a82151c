"""Measuring scale, tilt, distortion and fall-off on a grid of dots. Nothing here needs torch.

Each dot casts a whole shadow of each plate. Its correlation with the chirp exp(−iπ r² / ρ²) peaks
at that shadow's centre. The peak's place gives the geometry and its height the fall-off. Its
angle gives the tilt, as a tilted mask stretches the shadow of a slanted ray.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from unlensed.reconstruction.core.binning import binned
from unlensed.reconstruction.fza.corrections import Corrections
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.rays import fall_off_terms, rays_of, shifts

_SPACING = 0.22
DOTS = np.array(
    [_SPACING * complex(x, y) for x, y in product(range(-2, 3), repeat=2) if (x, y) != (-1, -2)]
)
"""x + i y from the square's middle, in its sides. The gap in the top row shows which way is up."""
_R1_PX, _WINDOW_RADII, _DRAWINGS = 20, 5.0, 3
_REACH = 0.9  # how far from a plate's centre dots are looked for, in the square's sides
_MOST_MISS, _MOST_RESIDUAL = 0.3, 0.03  # of the dots' spacing
_NOT_FOUND = (
    "the dots were not all found; check the object's size, the distance and the gap, and that the "
    "plates' shadows of every dot fall on the sensor"
)


@dataclass(frozen=True)
class Survey:
    corrections: Corrections
    """With scales of the gap that was given."""
    centres_px: np.ndarray
    """x + i y of each plate's shadow of the square's middle."""
    residual_px: float


@dataclass(frozen=True)
class _Peaks:
    places_px: np.ndarray
    values: np.ndarray
    mean_square: float
    """Of the window's radius, over ρ²."""


def survey(
    image: np.ndarray, plate: Plate, pitch_um: float, centres_px: Sequence[complex]
) -> Survey:
    """From a grey frame of the dots, which fill the object's square, less one of black."""
    from scipy.optimize import least_squares  # slow to import

    assert plate.object_size_um
    centres, gap_px = np.array(centres_px), plate.gap_um / pitch_um
    side = plate.object_size_um / plate.distance_um
    rim_px = (plate.aperture_um or math.inf) * plate.magnification / 2 / pitch_um
    peaks = [
        _peaks(
            image, centre, phase_deg, r1_um * plate.magnification / pitch_um, rim_px, side * gap_px
        )
        for centre, phase_deg, r1_um in zip(
            centres, plate.phases_deg, plate.each_r1_um, strict=True
        )
    ]
    mirrored, turn, orders = _matched(
        [x.places_px - c for x, c in zip(peaks, centres, strict=True)]
    )
    found = np.array([each.places_px[order] for each, order in zip(peaks, orders, strict=True)])
    values = np.array([each.values[order] for each, order in zip(peaks, orders, strict=True)])
    places = _on_sensor(mirrored) * side
    parallaxes = (centres - centres.mean()) * pitch_um / plate.magnification / plate.distance_um
    tilt_deg = _tilt_deg(places * turn / abs(turn) + parallaxes[:, None], values, peaks)

    def unpacked(pose: np.ndarray) -> tuple[Corrections, np.ndarray, np.ndarray]:
        (distortion, rotation_deg, *keystone), (scales, x, y) = (
            pose[:4].tolist(),
            pose[4:].reshape(3, -1),
        )
        # Tilt stretches a shadow, but leaves its centre where it was.
        bends = Corrections.model_construct(
            distortion=distortion, rotation_deg=rotation_deg, keystone=keystone
        )
        return bends, scales, x + 1j * y

    def misses(pose: np.ndarray) -> np.ndarray:
        bends, scales, middles = unpacked(pose)
        moved = np.array([shifts(bends, places, each) for each in parallaxes])
        return (
            np.asarray(moved * scales[:, None] * gap_px + middles[:, None] - found)
            .view(float)
            .ravel()
        )

    scales = np.full(len(centres), abs(turn) / side / gap_px)
    start = np.r_[0, np.angle(turn, deg=True), 0, 0, scales, centres.real, centres.imag]
    solution = least_squares(misses, start, x_scale="jac")
    residual_px = math.sqrt(2 * np.mean(solution.fun**2))
    if residual_px > _MOST_RESIDUAL * _SPACING * abs(turn):
        raise ValueError(_NOT_FOUND)
    bends, scales, middles = unpacked(solution.x)
    rays = np.array([rays_of(bends, places, each) for each in parallaxes])
    corrections = Corrections(
        scales=tuple(scales.tolist()),
        tilt_deg=tilt_deg,
        distortion=round(bends.distortion, 4),
        rotation_deg=round(math.remainder(bends.rotation_deg, 360), 3),
        keystone=tuple(round(each, 4) for each in bends.keystone),
        fall_off=tuple(
            _shared_terms(fall_off_terms(rays), np.log(np.abs(values))).round(4).tolist()
        ),
        flip="horizontal" if mirrored else "none",
    )
    return Survey(corrections, middles, residual_px)


def _on_sensor(mirrored: bool) -> np.ndarray:
    return np.asarray(DOTS.conj() if mirrored else -DOTS)


def _peaks(
    image: np.ndarray, centre: complex, phase_deg: float, rho: float, rim: float, side: float
) -> _Peaks:
    """The highest of one plate's correlation. Lengths are in the image's pixels."""
    from scipy import ndimage

    factor = max(int(rho / _R1_PX), 1)
    radius = min(_WINDOW_RADII * rho, 0.4 * rho**2 / factor, 0.9 * rim)
    reach = int(_REACH * side + radius)
    top, left = (max(int(at) - reach, 0) for at in (centre.imag, centre.real))
    part = image[top : int(centre.imag) + reach, left : int(centre.real) + reach]
    part = binned(part.astype(np.float32), factor)
    corner = complex(left, top) + (factor - 1) * (0.5 + 0.5j)
    chirp = _Chirp(part.shape, rho / factor, radius / factor)
    match, (y, x) = chirp.match(part), np.indices(part.shape)
    sizes = np.abs(match)
    is_peak = sizes == ndimage.maximum_filter(sizes, max(round(_SPACING * side / factor), 3))
    is_peak &= np.abs(corner + factor * (x + 1j * y) - centre) < _REACH * side
    rows, columns = (each + 1 for each in np.nonzero(is_peak[1:-1, 1:-1]))
    if len(rows) < len(DOTS):
        raise ValueError(_NOT_FOUND)
    highest = np.argsort(-sizes[rows, columns])[: len(DOTS)]
    at = rows[highest], columns[highest]
    places, values = seen_places, seen_values = _tops(match, at)
    # Each dot's twin image and the sensor's edge bias the others, as they do in a drawing of them.
    for _ in range(_DRAWINGS):
        sizes = np.abs(values) / np.abs(values).mean()
        drawing = chirp.drawn(places, sizes, phase_deg, rim / factor)
        drawn_places, drawn_values = _tops(chirp.match(drawing), at)
        places, values = places + seen_places - drawn_places, sizes * seen_values / drawn_values
    return _Peaks(corner + factor * places, values, chirp.mean_square)


class _Chirp:
    def __init__(self, shape: tuple[int, ...], rho: float, radius: float) -> None:
        self._shape, self._rho = shape, rho
        steps = np.arange(-int(radius), int(radius) + 1, dtype=np.float32)
        squared = steps[:, None] ** 2 + steps**2
        window = (1 - (squared / radius**2) ** 2).clip(0) ** 2
        chirp = np.exp(-1j * np.pi * squared / rho**2) * window
        self._kernel = chirp - window * (chirp.sum() / window.sum())
        self.mean_square = float((window * squared).sum() / window.sum() / rho**2)

    def match(self, image: np.ndarray) -> np.ndarray:
        from scipy import signal

        # Without the pedestal, the sensor's edge leaves less ripple.
        fine = image - cv2.GaussianBlur(image, (0, 0), 2 * self._rho)
        return np.asarray(signal.fftconvolve(fine, self._kernel, "same"))

    def drawn(
        self, places: np.ndarray, weights: np.ndarray, phase_deg: float, rim: float
    ) -> np.ndarray:
        """The shadows of a binary plate's first harmonic, as far out as the pixels resolve it."""
        image, (y, x) = np.zeros(self._shape, np.float32), np.indices(self._shape, np.float32, True)
        for place, weight in zip(places.tolist(), weights.tolist(), strict=True):
            squared = (y - place.imag) ** 2 + (x - place.real) ** 2
            zones = np.cos(squared * (math.pi / self._rho**2) + math.radians(phase_deg))
            zones *= squared < (self._rho**2 / 2) ** 2
            image += weight * (0.5 + 2 / math.pi * zones) * (squared < rim**2)
        return image


def _tops(match: np.ndarray, at: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """x + i y of peaks near these pixels, by a parabola along each axis, and their values."""
    (rows, columns), values = at, match[at]
    places = columns + 1j * rows
    for down, right in ((0, 1), (1, 0)):
        near = (match[rows + k * down, columns + k * right] for k in (-1, 0, 1))
        before, middle, after = (np.log(np.abs(each) + 1e-30) for each in near)
        offset = ((before - after) / (2 * np.minimum(before - 2 * middle + after, -1e-9))).clip(
            -1, 1
        )
        places = places + offset * complex(right, down)
        values = values * np.exp(offset * (after - before) / 4)
    return places, values


def _matched(found: list[np.ndarray]) -> tuple[bool, complex, list[np.ndarray]]:
    """Whether the dots are mirrored, the factor that turns and enlarges them, and their peaks."""
    every, trials = np.array(found), []
    size = math.sqrt(np.mean(np.abs(every) ** 2) / np.mean(np.abs(DOTS) ** 2))
    for mirrored, quarters in product((False, True), range(4)):
        dots = _on_sensor(mirrored)
        angle = np.angle((every**4).sum() / (dots**4).sum()) / 4 + quarters * math.pi / 2
        turn = complex(size * np.exp(1j * angle))
        misses = np.abs(every[:, None] - turn * dots[:, None])
        trials.append((misses.min(2).max(), mirrored, turn, list(misses.argmin(2))))
    worst, mirrored, turn, orders = min(trials, key=lambda trial: trial[0])
    if worst > _MOST_MISS * _SPACING * size:
        raise ValueError(_NOT_FOUND)
    return mirrored, turn, orders


def _tilt_deg(rays: np.ndarray, values: np.ndarray, peaks: list[_Peaks]) -> tuple[float, ...]:
    angles = np.angle(values / values.sum(1, keepdims=True))
    stretches = -angles / (math.pi * np.array([each.mean_square for each in peaks])[:, None])
    slope = _shared_terms([rays.real, rays.imag, np.abs(rays) ** 2], stretches)[:2]
    return tuple(np.degrees(np.arctan(slope)).round(3).tolist())


def _shared_terms(terms: list[np.ndarray], values: np.ndarray) -> np.ndarray:
    """Least squares over (plate, dot), where each plate also has a constant of its own."""
    columns = [(each - each.mean(1, keepdims=True)).ravel() for each in terms]
    return np.asarray(np.linalg.lstsq(np.transpose(columns), values.ravel())[0])
