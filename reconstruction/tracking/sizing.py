"""How large a movie's swimmers are, which sets the scale at which they are searched for."""

from collections.abc import Iterable

import numpy as np
import torch

from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.tracking.locating import WIDEST_PX, Locator, binnings
from unlensed.reconstruction.tracking.shadow import Shadow
from unlensed.reconstruction.tracking.tracks import SIGHTING

_SIZED_FRAMES, _USUAL_SIZE_PX = 2, 5.0
_AS_MUCH = 0.5  # of the light; the finest binning that explains this much is trusted


def swimmers_size_um(
    holograms: Holograms,
    frames: Iterable[np.ndarray],
    range_um: tuple[float, float],
    device: str | torch.device = "auto",
) -> float:
    """Measured at the binning at which the swimmers that are found explain the most light.

    `holograms` has the background. Frames are read until two have shown a swimmer.
    """
    shadow = Shadow(holograms.optics, holograms.shape, range_um)
    least, most = binnings(shadow)
    usual_um = _USUAL_SIZE_PX * shadow.pixel_um * least
    coarser = {min(least * 2**k, most) for k in range(most.bit_length() + 1)} - {least}
    sizes_um = [usual_um, *(WIDEST_PX * shadow.pixel_um * each for each in sorted(coarser))]
    locators = [Locator(holograms, range_um, size_um, device=device) for size_um in sizes_um]
    seen = []
    for frame in frames:
        try:
            glances = [locator.glance(frame) for locator in locators]
        except ValueError:  # a black frame
            continue
        seen += [glances] if any(len(energies) for _, energies in glances) else []
        if len(seen) == _SIZED_FRAMES:
            break
    if not seen:
        return usual_um
    by_binning = [
        [np.concatenate(each) for each in zip(*glances, strict=True)]
        for glances in zip(*seen, strict=True)
    ]
    totals = np.array([energies.sum() for _, energies in by_binning])
    sightings, _ = by_binning[np.argmax(totals > _AS_MUCH * totals.max())]
    length_um, width_um = (sightings[:, SIGHTING.index(name)] for name in ("length_um", "width_um"))
    return float(np.median(np.maximum(np.sqrt(length_um * width_um), length_um / 3)))
