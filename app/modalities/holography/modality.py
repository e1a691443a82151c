"""Holography, as the rest of the program sees it."""

from unlensed.app.bench.setup import Setup
from unlensed.app.modalities.given import Given
from unlensed.app.modalities.holography.display import HOLOGRAM_DISPLAY
from unlensed.app.modalities.holography.light import frame_count
from unlensed.app.modalities.holography.loading import load_holograms
from unlensed.app.modalities.holography.locating import locate_holograms
from unlensed.app.modalities.holography.records import HOLOGRAM_RECORDS
from unlensed.app.modalities.holography.results import check_extras, hologram_result, sweep
from unlensed.app.modalities.loaded import Loaded
from unlensed.app.modalities.modality import Modality
from unlensed.app.runs.shots import HEIGHT
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.result import Monitor


def _locate(loaded: Loaded[Holograms], given: Given, monitor: Monitor) -> Loaded[Holograms]:
    return locate_holograms(loaded, given.range_um, given.metric, given.device, monitor)


HOLOGRAPHY = Modality[Holograms](
    data=Holograms,
    setup=Setup,
    together=(HEIGHT,),
    frames_stand_alone=True,
    frame_count=lambda stack, given: frame_count(stack, given.geometry),
    load=load_holograms,
    locate=_locate,
    result=hologram_result,
    check_extras=check_extras,
    sweep=sweep,
    records=HOLOGRAM_RECORDS,
    display=HOLOGRAM_DISPLAY,
)
