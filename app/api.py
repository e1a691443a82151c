"""The whole program from Python, in a few calls and without Qt."""

from pathlib import Path
from typing import Any

from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.acquisition.spacing import spread_for
from unlensed.app.analysis.measuring import measure, measure_batch
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.experiment.comparison import compare_methods
from unlensed.app.experiment.targets import record_targets
from unlensed.app.export.formats import export
from unlensed.app.export.settings import ExportSettings
from unlensed.app.modalities.fza.calibration import calibrate, calibrate_display
from unlensed.app.modalities.fza.mask import MaskDesign
from unlensed.app.modalities.fza.mask_files import write_mask
from unlensed.app.modalities.given import Geometry
from unlensed.app.processing.batch import batch
from unlensed.app.processing.recompute import recompute
from unlensed.app.processing.request import Request
from unlensed.app.recording import Recording
from unlensed.app.runs.plan import Plan
from unlensed.app.tracking.tracking import track, track_batch
from unlensed.drivers.device import Ask
from unlensed.reconstruction.analysis.settings import MeasureSettings
from unlensed.reconstruction.result import Image, Monitor, Reconstruction, unwatched
from unlensed.reconstruction.tracking.settings import TrackSettings

__all__ = [
    "Acquisition",
    "ExportSettings",
    "Geometry",
    "MaskDesign",
    "MeasureSettings",
    "Plan",
    "Request",
    "TrackSettings",
    "batch",
    "calibrate",
    "calibrate_display",
    "compare_methods",
    "export",
    "measure",
    "measure_batch",
    "open_bench",
    "open_run",
    "recompute",
    "reconstruct",
    "record",
    "record_targets",
    "save_result",
    "spread_for",
    "track",
    "track_batch",
    "write_mask",
]


def open_bench(profile: str | Path | None = None, ask: Ask | None = None) -> Bench:
    """A profile file or a built-in name; by default your own. Use it in a `with` block."""
    return Bench(load_profile(profile), ask)


def record(bench: Bench, plan: Plan, folder: str | Path) -> Recording:
    """Into a new folder. Ctrl-C halts the stage and keeps the frames so far."""
    Acquisition(bench, plan, folder).run()
    return Recording(folder)


def open_run(*inputs: str | Path, **reading: Any) -> Recording:
    """A run's folder; or image files, videos, a folder of images or a wildcard.

    The keywords are the command's options for reading files, such as `variable="frames"`.
    """
    return Recording(*inputs, **reading)


def reconstruct(
    run: Recording, request: Request | str | None = None, monitor: Monitor = unwatched
) -> Reconstruction | Image:
    """As `unlensed reconstruct` does it, but in memory. Text is the name of a method."""
    work = _request(request).on(run.frames)
    recipe = work.recipe()
    data, _ = work.located(monitor)
    return recipe.apply(data, monitor)


def save_result(
    run: Recording, request: Request | str | None, folder: str | Path, monitor: Monitor = unwatched
) -> dict[str, Any]:
    """Into a new folder. Returns what its `result.json` holds."""
    return _request(request).on(run.frames).into(Path(folder), monitor)


def _request(request: Request | str | None) -> Request:
    return request if isinstance(request, Request) else Request(method=request)
