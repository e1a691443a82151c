"""What is refused before a run begins, apart from the stage's limits."""

import shutil
from pathlib import Path

from unlensed.app.bench.bench import Bench
from unlensed.app.modalities.modality import modality_named
from unlensed.app.runs.plan import Plan
from unlensed.app.storage.files import nearest_existing

_SPARE_BYTES = 20 * 2**20
_FILE_OVERHEAD_BYTES = 8192


def check_plan(bench: Bench, plan: Plan) -> None:
    """Refuse a plan that this bench's modality cannot record or use."""
    setup = bench.profile.setup
    if plan.colour and not bench.profile.has_colours:
        raise ValueError(
            'colour needs three wavelengths in [optics], such as "638nm, 520nm, 450nm", or an '
            "[fza] table"
        )
    modality_named(setup.modality).check_plan(plan, bench)
    if plan.burst and setup.axes:
        raise ValueError(f"a burst leaves no time to change the {' and '.join(setup.axes)}")


def check_space(bench: Bench, plan: Plan, frames: int, folder: Path) -> None:
    camera = bench.camera
    sample, region = camera.latest, camera.capture.region
    if sample and (sample.capture == camera.capture or not region):
        values, value_bytes = sample.pixels.size, sample.pixels.itemsize
    else:
        name = camera.capture.pixel_format or ""
        values = region.width * region.height if region else 0
        values *= 3 if "RGB" in name or "BGR" in name else 1
        value_bytes = 1 if name.endswith("8") else 2
    frame_bytes = values * (4 if plan.average > 1 else value_bytes) + _FILE_OVERHEAD_BYTES
    needed = frames * frame_bytes + _SPARE_BYTES
    needed += sum(frame.pixels.nbytes for frame in bench.references.values())
    if needed > (free := shutil.disk_usage(nearest_existing(folder)).free):
        raise OSError(f"the run needs {needed / 1e9:.3g} GB, and the disk has {free / 1e9:.3g} GB")
