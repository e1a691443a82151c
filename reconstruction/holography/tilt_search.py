"""Finding a sample's tilt, from the rings in patches of one frame.

Four patches show that most samples are level. Otherwise more are looked at, and they must lie on a
plane. The limits were set on simulated level, tilted and deep samples, with real frames in view.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.peaks import summits
from unlensed.reconstruction.following import now_and_then
from unlensed.reconstruction.geometry import LEVEL, FrameGeometry, Tilt
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.fit_focus import Patch, compact
from unlensed.reconstruction.holography.fit_search import (
    deepest_dip,
    fits_better,
    patch_for,
    polished_um,
)
from unlensed.reconstruction.holography.focus_patches import Pyramid
from unlensed.reconstruction.holography.measurement import Measurement, Plane
from unlensed.reconstruction.holography.projection import Projection, is_wide
from unlensed.reconstruction.holography.rings import LEAST_SCORE, ring_scorer
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import unwatched

_SIDES_PX, _SPREAD_A_SIDE = (128, 512), 1.3
_LEAST_RINGS = 20  # in a patch's spectrum; with fewer, only tilts of over 10° would show
_RANGE = 0.7, 1.35  # of the distance
_MOST_ACROSS, _MOST_PATCHES, _SAMPLED_ROWS = 7, 25, 6
_LIVELY = 0.1  # of the way from the least contrast to the most
_SEEN_DEPTHS, _SEEN_WIDTHS = 0.8, 0.25  # of field, and of a peak: the least difference that counts
_LEAST_PATCHES, _LEAST_SHARE = 6, 0.85  # of those with a peak must lie on the plane
_LEAST_AREA, _OR_SHARE = 3, 0.7  # in patches however they overlap; or of a small frame
_STRAY, _MOST_SCATTER = 0.25, 0.12  # of the plane's span of depths
_STEEPEST, _FIT_STEP = 0.6, 0.12
_UNSURE_WIDTHS = 0.1  # of a peak: how well the plane's distance is known


@dataclass(frozen=True)
class Slant:
    """A plane that the patches' distances lie on."""

    tilt: Tilt
    centre_um: float
    """Its distance at the frame's centre."""
    width: float
    """Of the patches' peaks, over their distance."""
    distances_um: np.ndarray
    """At the patches."""
    clearest: Tensor
    """The intensity in the patch with the narrowest peak."""
    clearest_rise_um: float

    def patch(self, optics: Optics) -> Patch:
        """The clearest, to be fitted."""
        distance_um = self.centre_um + self.clearest_rise_um
        plane = Plane(self.clearest.clamp(min=0).sqrt_(), FrameGeometry.of(optics, distance_um))
        return patch_for(Pyramid(Measurement((plane,), optics)), distance_um, unwatched)

    def fitted_centre_um(self, optics: Optics) -> float | None:
        """For a sample of lenses, whose rings lie too near."""
        guess_um = self.centre_um + self.clearest_rise_um
        span_um = guess_um * _RANGE[0], guess_um * _RANGE[1]
        dip = deepest_dip(self.patch(optics), compact, guess_um, span_um, _FIT_STEP)
        return polished_um(dip, compact) - self.clearest_rise_um if dip else None


def tilted(measurement: Measurement, holograms: Holograms) -> Measurement:
    """With the tilt that the holograms state or else show, in its report and advice too."""
    tilt, first, optics = holograms.tilt, measurement.planes[0], measurement.optics
    if tilt is None:
        tilt = found_tilt(first.amplitude, optics, first.distance_um, squared=True)
    if tilt == LEVEL:
        return measurement
    return replace(
        measurement,
        tilt=tilt,
        report=measurement.report | tilt.report,
        advice=(*measurement.advice, tilt.advice),
    )


def with_tilt(holograms: Holograms, intensity: Tensor) -> Holograms:
    """Stating what the first frame shows, so that all the parts cut from them agree on it."""
    if holograms.tilt:
        return holograms
    optics, distance_um = holograms.optics, holograms.distances_um[0]
    if is_wide(optics, holograms.shape, distance_um):
        intensity = Projection(optics, holograms.shape, intensity.device).projected(intensity)[0]
    plain_um = holograms.geometries[0].distance_um
    return replace(holograms, tilt=found_tilt(intensity, optics.at_sample(distance_um), plain_um))


def found_tilt(image: Tensor, optics: Optics, distance_um: float, *, squared: bool = False) -> Tilt:
    """For a sample stated to be this far. The image is an intensity, or is to be squared."""

    def find() -> Tilt:
        slant = found_slant(image, optics, distance_um, squared=squared)
        return _placed(slant, optics, (len(image), image.shape[1]), distance_um) if slant else LEVEL

    return now_and_then("tilt", find)


def _placed(slant: Slant, optics: Optics, shape: tuple[int, int], distance_um: float) -> Tilt:
    """The stated distance is the centre's, unless it is plainly that of another part."""
    offset_um, misses_um = slant.centre_um - distance_um, slant.distances_um - distance_um
    unsure_um = max(optics.depth_of_field_um, _UNSURE_WIDTHS * slant.width * distance_um)
    if unsure_um < abs(offset_um) < slant.tilt.reach_um(shape, optics.pitch_um) + unsure_um:
        there_um = distance_um + slant.clearest_rise_um
        # The rings of lenses lie too near, so a fit must bear out a nearer distance.
        if offset_um > 0 or fits_better(slant.patch(optics), there_um + offset_um, there_um):
            return slant.tilt._replace(offset_um=offset_um)
    # For a sample that lies off to one side, a level plane may be the nearer.
    return slant.tilt if offset_um**2 < np.mean(misses_um**2) else LEVEL


def found_slant(
    image: Tensor, optics: Optics, distance_um: float, *, squared: bool = False
) -> Slant | None:
    """None if the sample is level, or too smooth, sparse or deep to tell."""
    spread = optics.fresnel_px(distance_um)
    side = fft.nearest_fast_size(min(max(spread / _SPREAD_A_SIDE, _SIDES_PX[0]), _SIDES_PX[1]))
    side = min(side, min(image.shape) // 16 * 8)
    if side < _SIDES_PX[0] or side**2 < 4 * _LEAST_RINGS * spread or spread < _LEAST_RINGS:
        return None
    scorer = ring_scorer((side, side), optics, image.device)
    tops, lefts = (_starts(n, side) for n in image.shape)
    corners = _lively_corners(image, side, tops, lefts)
    # Any three objects lie on a plane, and each shows in all the patches that overlap it.
    overlapping = max(side / tops[1], 1) * max(side / lefts[1], 1)
    least = min(_LEAST_AREA * overlapping, _OR_SHARE * len(tops) * len(lefts))
    least = max(round(least), _LEAST_PATCHES)
    trials_um = scorer.trial_distances(*(distance_um * each for each in _RANGE))

    middle = (np.array(image.shape) - side) / 2

    def intensities(some: np.ndarray) -> Tensor:
        patches = torch.stack([image[y : y + side, x : x + side] for y, x in some.tolist()])
        return patches.square_() if squared else patches.float()

    def peaks_at(some: np.ndarray) -> np.ndarray:
        """Each clear one's place down and right of the centre, distance and width, in µm."""
        curves = scorer.scores_of(intensities(some), trials_um)
        places_um = (some - middle) * optics.pitch_um
        axis_um, found = np.array(trials_um), []
        for place_um, curve in zip(places_um, curves.cpu().numpy(), strict=True):
            for peak in summits(axis_um, curve, max(LEAST_SCORE, curve.max()))[:1]:
                found.append([*place_um, peak.place, peak.width * peak.place])
        return np.array(found).reshape(-1, 4)

    if len(corners) < least:
        return None
    diagonals = corners @ [[1, 1], [1, -1]]
    outermost = sorted({*diagonals.argmin(0), *diagonals.argmax(0)})
    peaks = peaks_at(corners[outermost])
    if len(peaks) < 2 or np.ptp(peaks[:, 2]) < _least_seen_um(peaks, optics):
        return None
    others = np.delete(corners, outermost, 0)
    picks = np.unique(np.linspace(0, len(others) - 1, _MOST_PATCHES - 4).round().astype(int))
    peaks = np.concatenate([peaks, peaks_at(others[picks])])
    if not (fitted := _plane_through(peaks, least, optics)):
        return None
    (centre_um, down, right), peaks = fitted[0].tolist(), peaks[fitted[1]]
    rises_um, best = peaks[:, :2] @ (down, right), int(peaks[:, 3].argmin())
    corner = (peaks[best : best + 1, :2] / optics.pitch_um + middle).round().astype(int)
    return Slant(
        Tilt(down, right),
        centre_um,
        float(np.median(peaks[:, 3] / peaks[:, 2])),
        centre_um + rises_um,
        intensities(corner)[0],
        float(rises_um[best]),
    )


@lru_cache(maxsize=8)
def _starts(length: int, side: int) -> np.ndarray:
    """Of the patches along one side of the frame."""
    count = min(round(2 * length / side) - 1, _MOST_ACROSS)
    return np.linspace(0, length - side, count).astype(int)


def _lively_corners(image: Tensor, side: int, tops: np.ndarray, lefts: np.ndarray) -> np.ndarray:
    """Of the patches that hold more than noise."""
    stride = side // _SAMPLED_ROWS
    rows = image[stride // 2 :: stride].float()
    power = (rows[:, 4:] - rows[:, :-4]).square_()
    strips = functional.avg_pool2d(power[None], (1, stride))
    cells = functional.avg_pool2d(strips, _SAMPLED_ROWS - 1, 1)[0].cpu().numpy()
    down, across = (
        np.minimum(at // stride, n - 1) for at, n in zip((tops, lefts), cells.shape, strict=True)
    )
    contrast = np.sqrt(cells[down][:, across])
    lively = contrast >= min(contrast.min() + _LIVELY * np.ptp(contrast), contrast.max() / 2)
    corners: np.ndarray = np.stack(np.meshgrid(tops, lefts, indexing="ij"), 2)[lively]
    return corners


def _least_seen_um(peaks: np.ndarray, optics: Optics) -> float:
    return max(
        _SEEN_DEPTHS * optics.depth_of_field_um, _SEEN_WIDTHS * float(np.median(peaks[:, 3]))
    )


def _plane_through(
    peaks: np.ndarray, least: int, optics: Optics
) -> tuple[np.ndarray, np.ndarray] | None:
    """Its distance at the centre and its slopes, and which peaks lie on it.

    Dust at other depths is left out, by starting from the three peaks that most agree with.
    """
    if len(peaks) < least:
        return None
    terms, distances_um = np.insert(peaks[:, :2], 0, 1, 1), peaks[:, 2]
    triples = np.array(list(combinations(range(len(peaks)), 3)))
    triples = triples[
        abs(np.linalg.det(terms[triples])) > (_SIDES_PX[0] / 4 * optics.pitch_um) ** 2
    ]
    if not len(triples):
        return None
    fits_um = np.linalg.solve(terms[triples], distances_um[triples, None])[..., 0] @ terms.T
    quorum = math.ceil(_LEAST_SHARE * len(peaks))
    fit_um = fits_um[np.sort(abs(fits_um - distances_um))[:, quorum - 1].argmin()]
    kept = abs(fit_um - distances_um) < _STRAY * np.ptp(fit_um)
    if kept.sum() < max(quorum, least):
        return None
    terms, distances_um, weights = terms[kept], distances_um[kept], 1 / peaks[kept, 3]
    plane = np.linalg.lstsq(terms * weights[:, None], distances_um * weights)[0]
    fit_um = terms @ plane
    scatter_um = math.sqrt(((fit_um - distances_um) ** 2).sum() / (len(terms) - 3))
    span_um = float(np.ptp(fit_um))
    # Two objects at two depths have nothing between them.
    between = abs(distances_um - (fit_um.min() + span_um / 2)) < span_um / 4
    if (
        span_um < _least_seen_um(peaks[kept], optics)
        or scatter_um > _MOST_SCATTER * span_um
        or not between.any()
        or math.hypot(*plane[1:]) > _STEEPEST
    ):
        return None
    return plane, kept
