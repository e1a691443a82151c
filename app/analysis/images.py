"""From a result, in memory or saved, to the image that is measured."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.frames.frames import Frames
from unlensed.app.modalities.holography.modality import HOLOGRAPHY
from unlensed.app.modalities.holography.results import AMPLITUDE, at_the_sample
from unlensed.app.modalities.modality import Modality
from unlensed.app.modalities.recipe import Extras
from unlensed.app.processing.request import Request
from unlensed.app.processing.results import SavedResult
from unlensed.app.runs.shots import TIME
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.settings import MeasureSettings
from unlensed.reconstruction.geometry import Tilt
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Reconstruction, unwatched

WITH_A_TWIN, TWIN_FREE = "asm", "istaholo"


def is_measurable(modality: Modality[Any]) -> bool:
    return modality is HOLOGRAPHY


def check_measurable(modality: Modality[Any]) -> None:
    if not is_measurable(modality):
        raise ValueError(f"objects are measured in holograms, not in {modality.data.noun}")


def for_measuring(request: Request, frames: Frames, settings: MeasureSettings) -> Request:
    """With a twin-free method by default and, over a time-lapse, the focus followed."""
    work = request.at_index({TIME: frames.usable[0]}).on(frames)
    check_measurable(work.modality)
    changes: dict[str, Any] = {}
    if not request.method and work.method.name == WITH_A_TWIN:
        changes["method"] = TWIN_FREE
    if settings.follow_focus and frames.is_time_lapse and not request.geometry.time_point:
        changes["follow_focus"] = True
    return request.model_copy(update=changes)


def solved_image(holograms: Holograms, solved: Reconstruction) -> SampleImage:
    result = HOLOGRAPHY.result(holograms, solved, Extras(), unwatched)
    image = _image(
        list(result.channels), result.channels.__getitem__, result.grid, holograms.optics
    )
    return replace(image, reliable=bool(result.reliable), tilt=Tilt.reported(result.report))


def saved_image(saved: SavedResult) -> SampleImage:
    check_measurable(saved.modality)
    record, size = saved.record, saved.size()
    optics = Optics(**record["optics"])
    image = _image(saved.channels, lambda each: saved.read([each], size), saved.grid, optics)
    # Older releases did not judge their results.
    reliable = record.get("reliable", record["method"] != WITH_A_TWIN)
    return replace(image, reliable=bool(reliable), tilt=Tilt.reported(record["report"]))


def _image(
    channels: Sequence[Channel], read: Callable[[Channel], np.ndarray], grid: Grid, optics: Optics
) -> SampleImage:
    """Of a result in colour, the green field."""
    named = {channel.name: channel for channel in channels}
    planes = named["phase"].separated()
    middle = len(planes) // 2
    amplitude, phase = (
        values.reshape(-1, *values.shape[-2:])[middle]
        for values in (read(named[AMPLITUDE.name]), read(named["phase"]))
    )
    wavelength_um = planes[middle].wavelength_um or optics.wavelength_um
    optics_there = at_the_sample(optics.in_light(wavelength_um), grid)
    # A grid counts from the frame's corner.
    to_centre_um = (grid.step - optics.pitch_um / grid.magnification) / 2
    origin_um = grid.origin_um[0] + to_centre_um, grid.origin_um[1] + to_centre_um
    assert grid.z_um
    return SampleImage(amplitude, phase, optics_there, grid.z_um, origin_um, grid.magnification)
