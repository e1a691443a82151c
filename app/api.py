"""The whole program from Python, in a few calls and without Qt."""

from pathlib import Path
from typing import Any

from unlensed.app.acquisition.calibration import calibrate
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.acquisition.plan import Plan
from unlensed.app.acquisition.spacing import spread_for
from unlensed.app.batch import batch
from unlensed.app.bench import Bench
from unlensed.app.export.formats import export
from unlensed.app.export.settings import ExportSettings
from unlensed.app.loading.geometry import Geometry
from unlensed.app.recompute import recompute
from unlensed.app.request import Request
from unlensed.app.storage.profiles import load_profile
from unlensed.app.storage.recording import Recording
from unlensed.drivers.device import Ask
from unlensed.reconstruction.result import Image, Monitor, Reconstruction, unwatched

__all__ = [
    "Acquisition",
    "ExportSettings",
    "Geometry",
    "Plan",
    "Request",
    "batch",
    "calibrate",
    "export",
    "open_bench",
    "open_run",
    "recompute",
    "reconstruct",
    "record",
    "save_result",
    "spread_for",
]


def open_bench(profile: str | Path | None = None, ask: Ask | None = None) -> Bench:
    """A profile file or a built-in name; by default your own. Use it in a `with` block."""
    return Bench(load_profile(profile), ask)


def record(bench: Bench, plan: Plan, folder: str | Path) -> Recording:
    """Into a new folder. Ctrl-C halts the stage and keeps the frames so far."""
    Acquisition(bench, plan, folder).run()
    return Recording(folder)


def open_run(*inputs: str | Path) -> Recording:
    """A run's folder, or image files."""
    return Recording(*inputs)


def reconstruct(
    run: Recording, request: Request | str | None = None, monitor: Monitor = unwatched
) -> Reconstruction | Image:
    """As `unlensed reconstruct` does it, but in memory. Text is the name of a method."""
    request = _request(request)
    recipe = request.recipe(run)
    frames, _ = request.located(run, monitor)
    return recipe.apply(frames, monitor)


def save_result(
    run: Recording, request: Request | str | None, folder: str | Path, monitor: Monitor = unwatched
) -> dict[str, Any]:
    """Into a new folder. Returns what its `result.json` holds."""
    return _request(request).into(Path(folder), run, monitor)


def _request(request: Request | str | None) -> Request:
    return request if isinstance(request, Request) else Request(method=request)
