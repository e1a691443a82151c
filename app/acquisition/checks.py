"""What is refused before a run begins, apart from the stage's limits."""

import shutil
from pathlib import Path

from unlensed.app.acquisition.plan import Plan
from unlensed.app.bench import Bench
from unlensed.app.storage.files import nearest_existing

_SPARE_BYTES = 20 * 2**20
_FILE_OVERHEAD_BYTES = 8192


def check_mode(bench: Bench, plan: Plan) -> None:
    fza, camera = bench.profile.fza, bench.camera
    if plan.colour and not fza:
        raise ValueError("three colours are for FZA; this bench has no [fza] table")
    if not fza:
        return
    if plan.stack_size > 1 or (plan.burst and fza.changes_mask):
        raise ValueError("an FZA run has one height, and a burst leaves no time to change masks")
    region = camera.capture.region
    fza.regions(
        camera.capture,
        (region.height, region.width) if region else (camera.info.height, camera.info.width),
    )
    if fza.psf and not fza.psf.is_file():
        raise ValueError(f"the profile's PSF {fza.psf} is missing; calibrate again")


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
