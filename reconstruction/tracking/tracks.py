"""From each frame's swimmers to tracks with velocities. It imports no torch."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unlensed.reconstruction.tracking.linking import linked

SIGHTING = "x_um", "y_um", "z_um", "length_um", "width_um", "contrast", "sharpness"
"""The columns of what is seen of a swimmer in one frame."""
# Depth is less sure than x and y. Tuned on simulated helices, 30 in 320² pixels.
_NEARNESS, _DEPTH_LENIENCE = np.array([1, 1, 0.25]), 1.5
_STEP_SPREAD = 3.0
_PIECE = 512
_STRAY_FRAMES, _STRAY_STEPS, _BLURRED = 5, 3.0, 0.75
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
    """False where it was missed, blurred or astray. Those sightings are interpolated."""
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

    def trimmed(self) -> "_Open":
        """Less any blurred ends, unless its start has been given out."""
        sharp = np.flatnonzero(~_are_blurred(np.array(self.sightings)))
        part = slice(0 if self.number else sharp[0], sharp[-1] + 1)
        return _Open(self.number, self.frames[part], self.sightings[part])


def reach_of(
    clips: Iterable[Iterable[np.ndarray]], size_um: float, max_step_um: float | None = None
) -> tuple[float, float]:
    """How far to look for a swimmer in the next frame, sideways and in depth, in µm.

    That follows from how far the nearest one lies. Each clip has consecutive frames' sightings.
    """
    from scipy.spatial import KDTree  # slow to import

    steps_um = [
        later[KDTree(later[:, :3] * _NEARNESS).query(earlier[:, :3] * _NEARNESS)[1], :3]
        - earlier[:, :3]
        for frames in clips
        for earlier, later in pairwise(frames)
        if len(earlier) and len(later)
    ]
    x, y, z = np.concatenate(steps_um or [np.zeros((1, 3))]).T
    sideways_um, depth_um = size_um + _STEP_SPREAD * np.percentile([np.hypot(x, y), abs(z)], 70, 1)
    sideways_um = max_step_um or sideways_um
    return float(sideways_um), float(max(depth_um, _DEPTH_LENIENCE * sideways_um))


def tracks_of(
    frames: Iterable[np.ndarray],
    times: Sequence[float],
    reach_um: tuple[float, float],
    gap: int,
    shortest: int,
) -> Iterator[Track]:
    """Link each frame's rows of `SIGHTING`. Tracks come as they end, so memory stays flat."""
    latest, numbers, known = deque[np.ndarray](maxlen=1), count(1), dict[int, _Open]()

    def places() -> Iterator[np.ndarray]:
        for sightings in frames:
            latest.append(sightings)
            yield sightings[:, :3]

    def ended(identities: Iterable[int]) -> Iterator[Track]:
        for track in [known.pop(each).trimmed() for each in list(identities)]:
            if track.number or len(track.frames) >= shortest:
                yield _piece(track, track.number or next(numbers), times, is_last=True)

    reach = reach_um[0], *reach_um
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
    seen[seen] = ~_are_strays(sightings[seen])
    for column in sightings.T:
        column[~seen] = np.interp(when[~seen], when[seen], column[seen])
    if not seen.all() and np.diff(when).min() > 0:  # swimmers turn, so gaps are closed by curves
        from scipy.interpolate import CubicSpline

        curve = CubicSpline(when[seen], sightings[seen, :2], bc_type="natural")
        sightings[~seen, :2] = curve(when[~seen])
    velocities = _velocities(sightings[:, :3], when)
    part = slice(None if is_last else track.frames[_PIECE] - frames[0])
    return Track(
        number, frames[part], when[part], sightings[part], seen[part], velocities[part], is_last
    )


def _are_strays(sightings: np.ndarray) -> np.ndarray:
    """Which are blurred, or leap away in depth and back, as when two swimmers are taken for one."""
    strays = np.zeros(len(sightings), bool)
    if len(sightings) >= 2 * _STRAY_FRAMES:
        depths_um, inner = sightings[:, 2], slice(_STRAY_FRAMES // 2, -(_STRAY_FRAMES // 2))
        usual_um = np.median(sliding_window_view(depths_um, _STRAY_FRAMES), 1)
        step_um = np.median(np.linalg.norm(np.diff(sightings[:, :3], axis=0), axis=1))
        strays[inner] = abs(depths_um[inner] - usual_um) > _STRAY_STEPS * step_um
    strays[1:-1] |= _are_blurred(sightings)[1:-1]
    return strays


def _are_blurred(sightings: np.ndarray) -> np.ndarray:
    sharpnesses = sightings[:, SIGHTING.index("sharpness")]
    return np.asarray(sharpnesses < _BLURRED * np.median(sharpnesses))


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
