"""Results that the reconstruction process keeps, so that nothing is solved twice."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from unlensed.app.common.errors import explain
from unlensed.app.common.viewport import Viewport
from unlensed.app.modalities.recipe import Recipe
from unlensed.drivers.device import Cancelled
from unlensed.reconstruction.core.memory_limit import memory_limit_bytes
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.result import Image, Monitor, Reconstruction, Step

Solved = Reconstruction | Image
Solve = Callable[[Monitor], Solved]
_MOST_BYTES, _MEMORY_SHARE, _MOST_RESULTS = 1.5e9, 0.1, 200


@dataclass(frozen=True)
class _Entry:
    solved: Solved
    shape: tuple[int, int]
    """Of the frames that it was solved from."""
    viewport: Viewport | None
    """None if those were whole."""


@dataclass(frozen=True)
class FillState:
    """How far the work in the background has come."""

    fraction: float = 0.0
    ended: bool = False
    fault: str = ""


class KeptResults:
    """Whole results and parts, by a key that stands for the frames and the recipe.

    The least recently used go first. One thread may fill in whole results in the background; it
    stands still while a job runs, and loses none of its work by that.
    """

    def __init__(self) -> None:
        self.fill_state = FillState(ended=True)
        self._entries = OrderedDict[tuple[str, str], _Entry]()
        self._lock = threading.Lock()
        self._may_fill, self._stop_filling = threading.Event(), threading.Event()
        self._may_fill.set()
        self._filler: threading.Thread | None = None
        self._filling: Sequence[str] = ()
        self._followed: dict[str, dict[str, Any]] = {}

    def find(self, key: str, viewport: Viewport | None) -> tuple[Solved, bool] | None:
        """The result over this viewport's cut, and whether it is from the whole frame's."""
        with self._lock:
            fitting = [
                place
                for place, entry in self._entries.items()
                if place[0] == key and _covers(entry.viewport, viewport)
            ]
            if not fitting:
                return None
            self._entries.move_to_end(place := min(fitting))  # the whole one sorts first
            entry = self._entries[place]
        return _cut(entry, viewport), entry.viewport is None

    def keep(
        self, key: str, solved: Solved, shape: tuple[int, int], viewport: Viewport | None
    ) -> None:
        budget = min(_MOST_BYTES, _MEMORY_SHARE * memory_limit_bytes())
        with self._lock:
            entries = self._entries
            if viewport is None:
                for part in [place for place in entries if place[0] == key]:
                    del entries[part]
            entries[key, str(viewport or "")] = _Entry(solved, shape, viewport)
            while len(entries) > _MOST_RESULTS or (
                len(entries) > 2  # a compared pair stays, however large
                and sum(each.solved.planes.nbytes for each in entries.values()) > budget
            ):
                entries.popitem(last=False)

    def whole(self, key: str, shape: tuple[int, int], solve: Solve, monitor: Monitor) -> Solved:
        """The kept one, or else the one being filled in, or else a new one."""
        if key in self._filling and (filler := self._filler):
            self._may_fill.set()
            while filler.is_alive() and not self.find(key, None):
                monitor(Step(self.fill_state.fraction))
                filler.join(0.05)
        if found := self.find(key, None):
            return found[0]
        self.keep(key, solved := solve(monitor), shape, None)
        return solved

    def fill(self, shape: tuple[int, int], solves: dict[str, Solve]) -> None:
        """Solve these whole in the background, in place of any that are being filled in."""
        self._stop_filling.set()
        self._stop_filling = stop = threading.Event()
        self._filling, self.fill_state = list(solves), FillState(ended=not solves)
        earlier = self._filler

        def report(state: FillState) -> None:
            if not stop.is_set():
                self.fill_state = state

        def monitor(step: Step) -> None:
            report(FillState(step.fraction))
            self._may_fill.wait()
            if stop.is_set():
                raise Cancelled

        def work() -> None:
            if earlier:
                earlier.join()  # two at once may not fit in memory
            try:
                with suppress(Cancelled):
                    for key, solve in solves.items():
                        monitor(Step(0))
                        if not self.find(key, None):
                            self.keep(key, solve(monitor), shape, None)
                report(FillState(1, ended=True))
            except Exception as error:
                report(FillState(ended=True, fault=explain(error)))

        if solves:
            self._filler = threading.Thread(target=work, name="filler", daemon=True)
            self._filler.start()

    @contextmanager
    def in_foreground(self) -> Iterator[None]:
        self._may_fill.clear()
        try:
            yield
        finally:
            self._may_fill.set()

    def carried(self, *circumstances: str) -> list[dict[str, Any]]:
        """For each, the store that a method had for the last live frame. Others are dropped."""
        self._followed = {each: self._followed.get(each, {}) for each in circumstances}
        return [self._followed[each] for each in circumstances]


KEPT = KeptResults()


class KeptRecipe(Recipe):
    """A recipe whose result the process keeps."""

    key: str

    def solving(self, frames: MethodInput) -> Solve:
        return partial(Recipe.apply, self, frames)

    def apply(self, frames: MethodInput, monitor: Monitor) -> Solved:
        """To whole frames."""
        return KEPT.whole(self.key, frames.shape, self.solving(frames), monitor)


def _covers(kept: Viewport | None, wanted: Viewport | None) -> bool:
    """Only the visible part of a cut is sound, as its margin lacks light from beyond."""
    if kept is None or wanted is None:
        return kept is None
    (left, top, right, bottom), box = kept.box, wanted.box
    inside = left <= box[0] and top <= box[1] and box[2] <= right and box[3] <= bottom
    return inside and (kept.binning == 1 or _same_cut(kept, wanted))


def _same_cut(a: Viewport, b: Viewport) -> bool:
    return (a.rows, a.columns, a.binning) == (b.rows, b.columns, b.binning)


def _cut(entry: _Entry, wanted: Viewport | None) -> Solved:
    if wanted is None or (entry.viewport and _same_cut(entry.viewport, wanted)):
        return entry.solved
    from unlensed.reconstruction.cutting import part_of  # imports torch

    kept = entry.viewport
    top, left = (kept.rows.start, kept.columns.start) if kept else (0, 0)
    rows = slice(wanted.rows.start - top, wanted.rows.stop - top)
    columns = slice(wanted.columns.start - left, wanted.columns.stop - left)
    return part_of(entry.solved, entry.shape, rows, columns, wanted.binning)
