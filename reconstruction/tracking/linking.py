"""Giving objects their identity from frame to frame, by trackpy's Crocker–Grier linker."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

_LEAST_REACH, _REACH_STEP = 1e-3, 0.85


def linked(
    frames: Iterable[np.ndarray],
    reach: float | Sequence[float],
    memory: int = 0,
    times: Sequence[float] | None = None,
) -> Iterator[np.ndarray]:
    """Each frame's identities, from 0, for its places as (object, axis). Frames are read lazily.

    An object moves by at most `reach`, which may differ by axis, and may go missing for `memory`
    frames. With each frame's time, it is looked for where its own velocity takes it.
    """
    import trackpy  # which takes a second

    trackpy.quiet()
    frames, latest = iter(frames), deque[np.ndarray](maxlen=1)
    if (first := next(frames, None)) is None:
        return
    coasting = None if times is None else _Coasting(times, memory)

    def scaled() -> Iterator[np.ndarray]:
        for places in chain([first], frames):
            latest.append(np.asarray(places, float) / reach)
            yield latest[0]

    for number, found in trackpy.link_iter(
        scaled(),
        1.0,
        memory=memory,
        predictor=coasting,
        adaptive_stop=_LEAST_REACH,  # a crowd is linked with a shorter reach, not refused
        adaptive_step=_REACH_STEP,
        link_strategy="recursive",  # the others take seconds to compile
    ):
        if coasting:
            coasting.note(number, found, latest[0])
        yield np.array(found, int)


class _Coasting:
    """A predictor for trackpy. Its own give new and lost objects a neighbour's velocity."""

    def __init__(self, times: Sequence[float], memory: int) -> None:
        self._times, self._memory = times, memory
        self._states: dict[int, tuple[int, np.ndarray, np.ndarray | None]] = {}
        """Each object's last frame, place and velocity."""

    def __call__(self, number: int, points: Iterable[Any]) -> Iterator[np.ndarray]:
        for point in points:
            then, place, velocity = self._states[point.track.id]
            yield place if velocity is None else place + velocity * self._between(then, number)

    def note(self, number: int, identities: Sequence[int], places: np.ndarray) -> None:
        states = {k: each for k, each in self._states.items() if number - each[0] <= self._memory}
        for identity, place in zip(identities, places, strict=True):
            velocity = None
            if identity in self._states:
                then, before, velocity = self._states[identity]
                if (elapsed := self._between(then, number)) > 0:
                    latest = (place - before) / elapsed
                    velocity = latest if velocity is None else (velocity + latest) / 2
            states[identity] = number, place, velocity
        self._states = states

    def _between(self, earlier: int, later: int) -> float:
        return self._times[later] - self._times[earlier]
