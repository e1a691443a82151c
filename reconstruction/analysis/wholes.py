"""Joining hills that are parts of one round object, as those on the rim of a red cell are."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from unlensed.reconstruction.analysis.pixel_groups import PixelGroups

_BODY = 0.3  # of a hill's height
_PART, _WHOLE = 0.94, 0.95  # roundness; half a disc has 0.78, and two that overlap by half have 0.9


def wholes(labels: np.ndarray, count: int, landscape: np.ndarray) -> np.ndarray:
    """The new label of each, 0 included. Neighbours join if only together they are round."""
    hills = PixelGroups(labels, count)
    heights = hills.of(landscape)
    high = heights > hills.spread(_BODY * hills.most(heights))
    bodies = hills.painted(hills.of(labels) * high)
    moments = _moments(PixelGroups(bodies, count))
    is_part = np.append(False, _roundness(moments.T) < _PART)
    names, taken = np.arange(count + 1, dtype=np.int32), set[int]()
    groups = {
        each: _roundness(moments[np.subtract(each, 1)].sum(0)) for each in _groups(bodies, is_part)
    }
    for group in sorted(groups, key=groups.__getitem__, reverse=True):
        if groups[group] > _WHOLE and taken.isdisjoint(group):
            names[list(group)] = group[0]
            taken.update(group)
    return np.unique(names, return_inverse=True)[1].astype(np.int32)


def _moments(groups: PixelGroups) -> np.ndarray:
    """The sums of 1, x, y and x² + y² over each."""
    x, y, lengths = groups.columns + (groups.lengths - 1) / 2, groups.rows, groups.lengths
    terms = 1, x, y, x * x + y * y + (lengths**2 + 1) / 12
    return np.column_stack([groups.over_runs(each * lengths) for each in terms])


def _roundness(moments: np.ndarray) -> np.ndarray:
    """A disc's moment of inertia, over that of a shape of the same area."""
    area, x, y, squares = moments
    return np.asarray(area**2 / (2 * np.pi) / (squares - (x * x + y * y) / area))


def _groups(labels: np.ndarray, is_part: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Each part with one or two of its neighbours, and with all within two steps."""
    beside: dict[int, set[int]] = defaultdict(set)
    for ones, others in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        border = ones != others
        pairs = np.column_stack([ones[border], others[border]])
        for one, other in np.unique(pairs[is_part[pairs].all(1)], axis=0).tolist():
            beside[one].add(other)
            beside[other].add(one)
    for part, near in beside.items():
        further = near.union(*(beside[each] for each in near))
        for group in (*combinations(near, 1), *combinations(near, 2), further):
            yield tuple(sorted({part, *group}))
