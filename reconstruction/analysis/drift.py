"""How far a field of objects has moved as a whole."""

import numpy as np
from scipy.spatial import KDTree

_LEAST_OBJECTS, _MOST_VOTERS, _MOST_CANDIDATES = 3, 200, 400
_AS_GOOD = 0.85  # of the most votes; of such shifts the smallest wins, as patterns can repeat
_LEAST_SHARE = 0.3  # of the objects must agree


def drift_between(before: np.ndarray, after: np.ndarray, size: float) -> tuple[np.ndarray, float]:
    """The common shift of places (object, xy) about `size` wide, and the usual step besides it.

    Every pair votes for its displacement, so the shift may be many times the objects' spacing.
    """
    shift = np.zeros(2)
    if not (len(before) and len(after)):
        return shift, 0.0
    tree = KDTree(after)
    if min(len(before), len(after)) >= _LEAST_OBJECTS:
        voters = before[:: -(-len(before) // _MOST_VOTERS)]
        near = tree.query(voters, min(len(after), _MOST_CANDIDATES))[1]
        moves = np.vstack([shift, (after[near] - voters[:, None]).reshape(-1, 2)])
        votes = KDTree(moves[1:]).query_ball_point(moves, size / 3, return_length=True)
        if votes.max() >= max(_LEAST_SHARE * len(voters), _LEAST_OBJECTS):
            good = moves[votes >= _AS_GOOD * votes.max()]
            shift = good[np.hypot(*good.T).argmin()]
            for _ in range(2):
                apart, nearest = tree.query(before + shift)
                shift = np.median((after[nearest] - before)[apart < size / 2], axis=0)
    return shift, float(np.median(tree.query(before + shift)[0]))
