"""One row of the table."""

import shutil
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path

from benchmarks.features.fronts import command
from benchmarks.timing import warm_seconds

SMALL, USUAL, LARGE, VAST = (256, 256), (1279, 1283), (3522, 4650), (11_000, 14_500)
OPTICS = {"wavelength": "532nm", "pitch": "1.34um"}
HEADER = (
    "| Feature | Size | Python | Command | Window | Memory | Beside | Speed |\n" + "|---" * 8 + "|"
)
Peer = tuple[str, Callable[[], object]]
_numbers = count()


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
    """The peer is compared with the first front that is given. `window` returns its own time."""
    Path("out").mkdir(exist_ok=True)
    python_s, peer_s = python and warm_seconds(python), warm_seconds(peer[1])
    line_s, peak_gb = command(*line) if line else (None, None)
    window_s = window and window()
    cells = (
        feature,
        "{1} × {0}".format(*size) if isinstance(size, tuple) else size,
        *map(_shown, (python_s, line_s, window_s)),
        f"{peak_gb:.2f} GB" if peak_gb else "",
        f"{peer[0]}, {_shown(peer_s)}",
        f"{peer_s / (python_s or line_s or window_s):.1f}×",
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    shutil.rmtree("out")


def _shown(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
