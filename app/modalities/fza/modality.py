"""FZA imaging, as the rest of the program sees it."""

from unlensed.app.bench.bench import Bench
from unlensed.app.modalities.fza.display import PICTURE_DISPLAY
from unlensed.app.modalities.fza.loading import load_shadows, locate_shadows
from unlensed.app.modalities.fza.records import PICTURE_RECORDS
from unlensed.app.modalities.fza.results import picture_result
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.app.modalities.modality import Modality
from unlensed.app.runs.plan import Plan
from unlensed.reconstruction.fza.shadows import Shadows


def _check_plan(plan: Plan, bench: Bench) -> None:
    fza, camera = bench.profile.setup, bench.camera
    assert isinstance(fza, FzaBench)
    if plan.stack_size > 1 or (plan.burst and fza.changes_mask):
        raise ValueError("an FZA run has one height, and a burst leaves no time to change masks")
    size = camera.capture.region or camera.info
    fza.regions(camera.capture, (size.height, size.width))
    for name, path in (("PSF", fza.psf), ("flat field", fza.flat)):
        if path and not path.is_file():
            raise ValueError(f"the profile's {name} {path} is missing; calibrate again")


FZA = Modality[Shadows](
    data=Shadows,
    setup=FzaBench,
    check_plan=_check_plan,
    claims=lambda given: bool(given.fza or given.psf),
    load=load_shadows,
    locate=locate_shadows,
    result=picture_result,
    records=PICTURE_RECORDS,
    display=PICTURE_DISPLAY,
)
