"""Dividing a landscape among its hills: a watershed whose seeds are the peaks that stand out.

Each pixel points to its highest neighbour and pointers are doubled until they reach a peak, which
on 4 Mpx is several times as fast as scikit-image's `h_maxima` and `watershed`.
"""

import numpy as np


def hills(landscape: np.ndarray, least_dip: float, noise: float) -> tuple[np.ndarray, int]:
    """Labels from 1 for the pixels above zero, and how many there are.

    Two peaks are one hill unless the way between them dips below the lower by this share of its
    height, and by more than the noise.
    """
    padded = np.pad(landscape, 1)
    width, heights = padded.shape[1], padded.ravel()
    places = np.flatnonzero(heights > 0)
    own = heights[places]
    best, steps = own.copy(), np.zeros(len(places), np.int32)
    onward = 1, width - 1, width, width + 1
    for step in (*(-each for each in reversed(onward)), *onward):
        other = heights.take(places + step)
        # Ties go one way, so that a plateau has no loop.
        steps += (other >= best if step > 0 else other > best) * (np.int32(step) - steps)
        np.maximum(best, other, out=best)
    image = np.zeros(heights.size, np.int32)
    image[places] = np.arange(len(places), dtype=np.int32)
    pointers = image.take(places + steps)
    while not np.array_equal(further := pointers.take(pointers), pointers):
        pointers = further
    is_peak = steps == 0
    image[places] = basins = is_peak.cumsum(dtype=np.int32).take(pointers)
    passes = []
    for step in onward:
        others = image.take(places + step)
        at = np.flatnonzero((others != basins) & (others > 0))
        passes.append((basins[at], others[at], np.minimum(own[at], heights[places[at] + step])))
    ones, others, saddles = map(np.concatenate, zip(*passes, strict=True))
    names = _joined(own[is_peak], ones - 1, others - 1, saddles, least_dip, noise)
    image[places] = names.take(basins - 1)
    return image.reshape(padded.shape)[1:-1, 1:-1], int(names.max(initial=0))


def _joined(
    peaks: np.ndarray,
    ones: np.ndarray,
    others: np.ndarray,
    saddles: np.ndarray,
    least_dip: float,
    noise: float,
) -> np.ndarray:
    """The hill of each peak, from 1. The highest passes are crossed first."""
    lowest = np.minimum(peaks * (1 - least_dip), peaks - noise)
    order = np.flatnonzero(saddles > np.minimum(lowest[ones], lowest[others]))
    order = order[np.argsort(-saddles[order])]
    pairs = ones[order].astype(np.int64) * len(peaks) + others[order]
    order = order[np.sort(np.unique(pairs, return_index=True)[1])]
    parents, limits = list(range(len(peaks))), lowest.tolist()

    def top(peak: int) -> int:
        while parents[peak] != peak:
            parents[peak] = peak = parents[parents[peak]]
        return peak

    for one, other, saddle in zip(
        *(x[order].tolist() for x in (ones, others, saddles)), strict=True
    ):
        lower, higher = sorted((top(one), top(other)), key=limits.__getitem__)
        if saddle > limits[lower]:
            parents[lower] = higher
    tops = np.array([top(peak) for peak in range(len(peaks))], int)
    return np.unique(tops, return_inverse=True)[1].astype(np.int32) + 1
