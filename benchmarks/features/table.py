"""One row of the table."""

import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from benchmarks.features.fronts import command
from benchmarks.timing import seconds, warm_seconds

SMALL, USUAL, LARGE, VAST = (256, 256), (1279, 1283), (3522, 4650), (11_000, 14_500)
OPTICS = {"wavelength": "532nm", "pitch": "1.34um"}
HEADER = (
    "| Feature | Size | Python | Command | Window | Memory | Beside | Speed |\n" + "|---" * 8 + "|"
)
MIDDLING = 512, 512
SLOW_ROWS = "--slow" in sys.argv
_LONGEST_BASELINE_S = 8
_numbers = count()


@dataclass(frozen=True)
class Iterated:
    """A baseline that does the same in each of so many iterations."""

    work: Callable[[int], object]
    iterations: int

    def timed(self) -> tuple[float, bool]:
        """Its seconds, and whether they are scaled from a tenth of the iterations."""
        more = self.iterations // 10
        one_s, few_s = seconds(lambda: self.work(1)), seconds(lambda: self.work(1 + more))
        whole_s = one_s + (few_s - one_s) / more * (self.iterations - 1)
        if whole_s > _LONGEST_BASELINE_S:
            return whole_s, True
        return warm_seconds(lambda: self.work(self.iterations)), False


@dataclass(frozen=True)
class Multiple:
    """A baseline that takes so many times as long as a part of its work."""

    part: Callable[[], object]
    factor: float

    def timed(self) -> tuple[float, bool]:
        return self.factor * warm_seconds(self.part), self.factor != 1


Peer = tuple[str, Callable[[], object] | Iterated | Multiple]


def fresh(suffix: str = "") -> Path:
    return Path("out", f"{next(_numbers)}{suffix}").absolute()


def options(typed: Mapping[str, object]) -> list[str]:
    return [f"--{key.replace('_', '-')}={value}" for key, value in typed.items()]


def row(
    feature: str,
    size: object,
    peer: Peer,
    python: Callable[[], object] | None = None,
    line: list[object] | None = None,
    window: Callable[[], float] | None = None,
) -> None:
    """The peer is compared with the first front that is given. `window` returns its own time.

    ≈ marks a baseline whose time is scaled from a part of its work.
    """
    Path("out").mkdir(exist_ok=True)
    python_s, (name, work) = python and warm_seconds(python), peer
    peer_s, scaled = (Multiple(work, 1) if callable(work) else work).timed()
    line_s, peak_gb = command(*line) if line else (None, None)
    window_s = window and window()
    cells = (
        feature,
        "{1} × {0}".format(*size) if isinstance(size, tuple) else size,
        *map(_shown, (python_s, line_s, window_s)),
        f"{peak_gb:.2f} GB" if peak_gb else "",
        f"{name}, {'≈' * scaled}{_shown(peer_s)}",
        f"{peer_s / (python_s or line_s or window_s):.1f}×",
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    shutil.rmtree("out")


def _shown(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
