"""Which pixels belong to which object.

The constants were set on simulated cells, beads, plateaus and opaque discs, apart and touching,
on three benches, with real beads and red cells in view.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from unlensed.reconstruction.analysis.hills import hills
from unlensed.reconstruction.analysis.levelling import Levelled, faded
from unlensed.reconstruction.analysis.pixel_groups import PixelGroups
from unlensed.reconstruction.analysis.wholes import wholes
from unlensed.reconstruction.core.pixels import sample_pixels

_FAINTEST_RAD, _SURE_RAD, _OF_USUAL_PEAK = 0.05, 0.45, 0.2
_FOOT_NOISES, _PEAK_NOISES = 3, 10
_SMOOTHING_RADII, _LEAST_DIP = 0.2, 0.03
_LEVELS = 0.1, 0.2, 0.5, 0.75  # of the peak: where the skirt, the rim's halves and the core begin
# From no sign of a halo to a sure one: the rim's darkness, the skirt's width over the rim's, and
# the rim's steepness.
_HALO = (0.1, 0.2), (0.6, 0.73), (0.08, 0.12)
_CLUTTER_QUANTILE, _MOST_CLUTTER = 0.99, 0.3  # the latter of an object's peak
_SURVEYED_PIXELS, _BAND_ROWS = 2_000_000, 128
_SKIRT = 0.1  # of the edge's level


@dataclass(frozen=True)
class Segments:
    labels: np.ndarray
    """From 1, out to each object's edge."""
    inside: PixelGroups
    """The same pixels."""
    outlines: list[np.ndarray]
    """Each object's corners as (x, y), through the centres of its outermost pixels."""
    delay: np.ndarray
    """Each object's summed phase, with the skirt that blur carries past its edge."""


def segment(image: Levelled) -> Segments:
    foot = max(image.floor + _FOOT_NOISES * image.noise, _FAINTEST_RAD / 4)
    raised = (image.contrast > foot).view(np.uint8)
    radius_px, usual_peak = _usual_object(image.contrast, raised)
    zoned, count = _zones(image, raised, radius_px)
    zones = PixelGroups(zoned, count)
    contrast, amplitudes = zones.of(image.contrast), zones.of(image.amplitude)
    peaks = zones.most(contrast)
    least = max(image.floor + _PEAK_NOISES * image.noise, _FAINTEST_RAD)
    least = max(least, min(_OF_USUAL_PEAK * usual_peak, _SURE_RAD))
    edges = (
        _edge_shares(zones, contrast / zones.spread(peaks), amplitudes, peaks, image.blur_px)
        * peaks
    )
    clutter = np.minimum(_clutter(image.contrast, zoned, peaks > least), _MOST_CLUTTER * peaks)
    levels = zones.spread(np.maximum(edges, np.maximum(clutter, foot)).astype(np.float32))
    within = contrast >= levels
    real = (peaks > least) & (zones.sum(within) >= np.pi * image.blur_px**2)
    names = (real.cumsum() * real).astype(np.int32)
    labels, count = zones.painted(zones.spread(names) * within), int(real.sum())
    delay = zones.sum(faded(zones.of(image.phase), amplitudes) * (contrast >= _SKIRT * levels))
    return Segments(labels, *_tidied(labels, count), delay[real])


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _clutter(contrast: np.ndarray, zones: np.ndarray, are_objects: np.ndarray) -> float:
    """How high the background's own bumps reach, into which an outline must not run."""
    outside = ~np.append(False, are_objects)[sample_pixels(zones)]
    values = sample_pixels(contrast)[outside]
    return float(np.quantile(values, _CLUTTER_QUANTILE)) if len(values) else 0.0


def _usual_object(contrast: np.ndarray, raised: np.ndarray) -> tuple[float, float]:
    """The radius and the peak of the islands that hold most of the edges."""
    step = max(contrast.size // _SURVEYED_PIXELS, 1)
    bands = np.arange(len(contrast)) // _BAND_ROWS % step == 0
    count, islands = cv2.connectedComponents(raised[bands])
    groups, contrast = PixelGroups(islands, count - 1), contrast[bands]
    values = groups.of(contrast)
    climbs = groups.sum(groups.of(abs(np.diff(contrast, axis=1, prepend=np.float32(0)))))
    peaks = groups.most(values)
    if not (seen := climbs > 0).any():
        return 1.0, 0.0
    # A disc's sum over that of its slope along one axis is π/4 of its radius; a dome's is less.
    radii = 1.5 * groups.sum(values)[seen] / climbs[seen]
    weights = (climbs * peaks.clip(max=1))[seen]
    return weighted_median(radii, weights), weighted_median(peaks[seen], weights)


def _zones(image: Levelled, raised: np.ndarray, radius_px: float) -> tuple[np.ndarray, int]:
    """The raised pixels, divided among the hills that are left after smoothing."""
    height, width = raised.shape
    binning = int(np.clip(radius_px / 3.5, 1, 4))
    rows, columns = height // binning, width // binning
    binned, covered = (
        cv2.resize(
            each[: rows * binning, : columns * binning], (columns, rows), None, 0, 0, cv2.INTER_AREA
        )
        for each in (image.contrast, raised * np.uint8(255))
    )
    landscape = cv2.GaussianBlur(binned, (0, 0), _SMOOTHING_RADII * radius_px / binning)
    land = (covered > 0) & (landscape > image.floor + image.noise)  # less the specks of noise
    labels, count = hills(landscape * land, _LEAST_DIP, 2 * image.noise)
    names = wholes(labels, count, landscape)
    labels, count = names.take(labels), int(names.max())
    down, across = (
        np.minimum(np.arange(n) // binning, last - 1)
        for n, last in ((height, rows), (width, columns))
    )
    labels = labels.take(across, 1).take(down, 0)
    labels *= raised
    return labels, count


def _edge_shares(
    zones: PixelGroups,
    shares: np.ndarray,
    amplitudes: np.ndarray,
    peaks: np.ndarray,
    blur_px: float,
) -> np.ndarray:
    """The share of its peak that each object has at its true edge.

    A blurred step is at half its height there, and a dome at next to nothing. How steep the edge
    is, against the blur, tells which it is more like.
    """
    # Pixels count in part, or the rim of a small object would depend on how it lies on the grid.
    above = [((shares - level) / min(2 * level, 0.3) + 0.5).clip(0, 1) for level in _LEVELS]
    areas = np.array([zones.sum(each) for each in above])
    skirt, *widths = -np.diff(np.sqrt(areas / np.pi), axis=0).clip(max=-1e-3)
    slopes = (np.diff(_LEVELS)[1:, None] / widths).max(0)
    steepness = blur_px * slopes
    # Right for a ramp, which is 0.4 blurs high at its foot, and for a step, of steepness 0.36.
    edges = np.minimum(0.4 * steepness + 21 * steepness**4, 0.5)
    # A rim too steep for the pixels loses light, and may leave a false halo of phase around it.
    rims = zones.sum(amplitudes * (above[1] - above[3])) / (areas[1] - areas[3]).clip(1)
    signs = 1 - rims, skirt / widths[0], steepness
    halos = _halo(*signs)
    if len(peaks):  # where the usual object has one, so do those whose neighbours hide its signs
        halos = np.maximum(halos, _halo(*(weighted_median(each, peaks**2) for each in signs)))
    return np.asarray(np.maximum(edges, halos / 2))


def _halo(*signs: np.ndarray | float) -> np.ndarray:
    """From 0 for none to 1 for a sure one."""
    sureness = [np.interp(sign, ends, (0, 1)) for sign, ends in zip(signs, _HALO, strict=True)]
    return np.asarray(np.prod(sureness, 0))


def _tidied(labels: np.ndarray, count: int) -> tuple[PixelGroups, list[np.ndarray]]:
    """The groups and the outlines, once each object is its largest piece, with no holes."""
    inside, outlines, changed = PixelGroups(labels, count), [], False
    for label, (top, left, bottom, right) in enumerate(inside.boxes.tolist(), 1):
        part = labels[top:bottom, left:right]
        mask = (part == label).view(np.uint8)
        outline, *others = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        if others:
            outline, changed = max([outline, *others], key=cv2.contourArea), True
            whole = cv2.drawContours(np.zeros_like(mask), [outline], 0, (1,), cv2.FILLED)
            part[mask > 0] = 0
            part[(whole > 0) & (part == 0)] = label
        outlines.append(outline[:, 0] + np.array([left, top], np.int32))
    return PixelGroups(labels, count) if changed else inside, outlines
