"""Focus from the finest detail of an object that is far smaller than its fringes.

The other measures bin such a frame until its fringes fit a small patch, and the object is then a
few pixels wide. Here the whole frame is sent back to near the sample, where a patch holds it.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.peaks import Summit, summits
from unlensed.reconstruction.core.spectral import tapered_spectrum
from unlensed.reconstruction.holography.edge_focus import kurtosis, whitened_
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.propagation import Propagator
from unlensed.reconstruction.result import Monitor, Step

_SIDE_PX, _CELL_PX, _OBJECT_CELLS = 384, 32, 4
_REACH, _TRIALS, _FINE_TRIALS = 0.25, 51, 9
_LOWEST = 0.4  # of the highest frequency; a cell's own focus is made of lower ones


def sharpest_detail(measurement: Measurement, monitor: Monitor) -> Summit | None:
    """The peak, if any, within a quarter of the first frame's distance."""
    plane, optics, device = measurement.planes[0], measurement.optics, measurement.device
    spectrum = whitened_(tapered_spectrum(plane.amplitude.square()), optics, _LOWEST)
    spectrum *= Propagator(measurement.shape, optics, device).transfer(-plane.distance_um)
    spectrum = fft.fft_(_brightest_patch(fft.ifft_(spectrum)))
    propagator = Propagator((len(spectrum), spectrum.shape[1]), optics, device)

    def scores(distances_um: np.ndarray) -> np.ndarray:
        found = []
        for offset_um in (plane.distance_um - distances_um).tolist():
            monitor(Step(0))
            found.append(kurtosis(fft.ifft_(propagator.transfer(offset_um).mul_(spectrum))))
        return torch.stack(found).cpu().numpy()

    distances_um = plane.distance_um * np.linspace(1 - _REACH, 1 + _REACH, _TRIALS)
    if not (peaks := summits(distances_um, scores(distances_um), 0)):
        return None
    around_um = peaks[0].place + (distances_um[1] - distances_um[0]) * np.linspace(
        -1, 1, _FINE_TRIALS
    )
    return peaks[0]._replace(place=float(around_um[scores(around_um).argmax()]))


def _brightest_patch(field: Tensor) -> Tensor:
    cells = functional.avg_pool2d(field.abs().square_()[None], _CELL_PX, ceil_mode=True)
    cells = functional.avg_pool2d(cells, _OBJECT_CELLS + 1, 1, _OBJECT_CELLS // 2)[0]
    centre = divmod(int(cells.argmax()), cells.shape[1])
    top, left = (
        max(min(at * _CELL_PX + (_CELL_PX - _SIDE_PX) // 2, n - _SIDE_PX), 0)
        for at, n in zip(centre, field.shape, strict=True)
    )
    return field[top : top + _SIDE_PX, left : left + _SIDE_PX].clone()
