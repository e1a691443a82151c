"""From each frame's swimmers to tracks with velocities. It imports no torch."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise

import numpy as np

from unlensed.reconstruction.tracking.linking import linked

SIGHTING = "x_um", "y_um", "z_um", "length_um", "width_um", "contrast"
"""The columns of what is seen of a swimmer in one frame."""
_DEPTH_LENIENCE = 4.0
"""How many times less a step in depth counts than one sideways, as depth is less sure."""
_STEP_SPREAD = 3.0
_PIECE = 512
# A velocity is fitted over as few frames as bring its noise under this share of the speed.
_SPEED_NOISE, _MOST_HALF_WINDOW = 0.15, 7


@dataclass(frozen=True)
class Track:
    """One swimmer in consecutive frames. A long track comes in several such pieces."""

    number: int
    """From 1."""
    frames: np.ndarray
    """From 0."""
    times: np.ndarray
    sightings: np.ndarray
    seen: np.ndarray
    """False in the frames of a gap, whose sightings are interpolated."""
    velocities: np.ndarray
    """In x, y and z, in µm for each unit of `times`. NaN for a track of one frame."""
    is_last: bool

    @property
    def places_um(self) -> np.ndarray:
        return self.sightings[:, :3]


@dataclass
class _Open:
    number: int = 0
    frames: list[int] = field(default_factory=list)
    sightings: list[np.ndarray] = field(default_factory=list)


def usual_reach_um(clips: Iterable[Iterable[np.ndarray]], size_um: float) -> float:
    """How far to look for a swimmer in the next frame, from how far the nearest one lies there.

    Each clip has the sightings of consecutive frames.
    """
    from scipy.spatial import KDTree  # slow to import

    weights = np.array([1, 1, 1 / _DEPTH_LENIENCE])
    steps_um = [
        KDTree(later[:, :3] * weights).query(earlier[:, :3] * weights)[0]
        for frames in clips
        for earlier, later in pairwise(frames)
        if len(earlier) and len(later)
    ]
    return size_um + _STEP_SPREAD * float(np.percentile(np.concatenate(steps_um or [[0]]), 70))


def tracks_of(
    frames: Iterable[np.ndarray], times: Sequence[float], reach_um: float, gap: int, shortest: int
) -> Iterator[Track]:
    """Link each frame's rows of `SIGHTING`. Tracks come as they end, so memory stays flat."""
    latest, numbers, known = deque[np.ndarray](maxlen=1), count(1), dict[int, _Open]()

    def places() -> Iterator[np.ndarray]:
        for sightings in frames:
            latest.append(sightings)
            yield sightings[:, :3]

    def ended(identities: Iterable[int]) -> Iterator[Track]:
        for track in map(known.pop, list(identities)):
            if track.number or len(track.frames) >= shortest:
                yield _piece(track, track.number or next(numbers), times, is_last=True)

    reach = reach_um, reach_um, reach_um * _DEPTH_LENIENCE
    for frame, identities in enumerate(linked(places(), reach, gap, times)):
        for identity, sighting in zip(identities.tolist(), latest[0], strict=True):
            track = known.setdefault(identity, _Open())
            track.frames.append(frame)
            track.sightings.append(sighting.copy())
            if len(track.frames) == 2 * _PIECE:
                track.number = track.number or next(numbers)
                yield _piece(track, track.number, times, is_last=False)
                del track.frames[:_PIECE], track.sightings[:_PIECE]
        yield from ended(k for k, track in known.items() if frame - track.frames[-1] > gap)
    yield from ended(known)


def _piece(track: _Open, number: int, times: Sequence[float], *, is_last: bool) -> Track:
    frames = np.arange(track.frames[0], track.frames[-1] + 1)
    when, seen = np.array(times[frames[0] : frames[-1] + 1], float), np.isin(frames, track.frames)
    sightings = np.empty((len(frames), len(SIGHTING)))
    sightings[seen] = track.sightings
    for column in sightings.T:
        column[~seen] = np.interp(when[~seen], when[seen], column[seen])
    velocities = _velocities(sightings[:, :3], when)
    part = slice(None if is_last else track.frames[_PIECE] - frames[0])
    return Track(
        number, frames[part], when[part], sightings[part], seen[part], velocities[part], is_last
    )


def _velocities(places_um: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The slopes of lines fitted through neighbouring frames.

    Noise in the places would make a swimmer seem faster. So an axis that is noisy beside the steps,
    as depth is at high frame rates, is fitted over more frames.
    """
    velocities = _slopes(places_um, times, 1)
    if len(times) < 5:
        return velocities
    noises_um = 1.48 * np.median(abs(np.diff(places_um, 3, axis=0)), 0) / np.sqrt(20)
    halves = np.arange(1, _MOST_HALF_WINDOW + 1)
    left = 1 / np.sqrt(2 * np.cumsum(halves**2))
    smooth = _slopes(places_um, np.arange(len(times), dtype=float), 3)
    allowed_um = _SPEED_NOISE * np.median(np.linalg.norm(smooth, axis=1))
    for axis, noise_um in enumerate(noises_um):
        half = min(1 + int((noise_um * left > allowed_um).sum()), _MOST_HALF_WINDOW)
        velocities[:, [axis]] = _slopes(places_um[:, [axis]], times, half)
    return velocities


def _slopes(values: np.ndarray, times: np.ndarray, half: int) -> np.ndarray:
    around = np.arange(len(times))[:, None] + np.arange(-half, half + 1)
    inside = (around >= 0) & (around < len(times))
    around = around.clip(0, len(times) - 1)
    spans = (times[around] - times[:, None]) * inside
    spans = (spans - spans.sum(1, keepdims=True) / inside.sum(1, keepdims=True)) * inside
    squares = (spans**2).sum(1, keepdims=True)
    rises = np.einsum("nk,nka->na", spans, values[around])
    return np.asarray(rises / np.where(squares > 0, squares, np.nan))
