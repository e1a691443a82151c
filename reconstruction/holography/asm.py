"""The angular-spectrum method as a registry entry."""

import threading
from functools import lru_cache

import torch

from unlensed.reconstruction.geometry import LEVEL
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.correction import SAMPLE_IN_BACKGROUND, Correction
from unlensed.reconstruction.holography.refocuser import Refocuser
from unlensed.reconstruction.holography.settings import AsmSettings
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Reconstruction

_TWIN = "asm keeps the twin image. To measure, use multi-height or istaholo."
_one_at_a_time = threading.Lock()


def run(
    holograms: Holograms, settings: AsmSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    correction = Correction(holograms, device)
    correction.apply_(image := correction.counts(holograms.frames[0]), 0)
    doubts = [SAMPLE_IN_BACKGROUND] * correction.background_holds_sample(image)
    with _one_at_a_time:
        refocuser = _latest_refocuser(holograms.shape, holograms.optics, settings.pad, device)
        refocuser.distance_um = holograms.distances_um[0]
        refocuser.tilt = holograms.tilt or LEVEL
        planes = refocuser.planes(image, find_tilt=not holograms.tilt)
        tilt = refocuser.tilt
    return Reconstruction(
        planes,
        {} if tilt == LEVEL else tilt.report,
        (*doubts, _TWIN, *[tilt.advice] * (tilt != LEVEL)),
        in_intensity=True,
        reliable=False,
        pitch_um=holograms.sample_pitch_um if holograms.optics.source_distance_um else None,
    )


@lru_cache(maxsize=3)
def _latest_refocuser(
    shape: tuple[int, int], optics: Optics, pad: bool, device: torch.device
) -> Refocuser:
    """One is kept for each colour, as the next call of a live view mostly asks for the same."""
    return Refocuser(shape, **dict(optics), distance_um=0, pad=pad, device=device)
