"""Focus from the finest detail of an object that is far smaller than its fringes.

The other measures bin such a frame until its fringes fit a small patch, and the object is then a
few pixels wide. Here the whole frame is sent back to near the sample, where a patch holds it.
"""

from collections.abc import Callable
from dataclasses import replace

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
_MOST_FRAME_PX = 2048
_REACH, _TRIALS, _FINE_TRIALS = 0.25, 51, 25
_CLEAR = 2.0  # as for edges
_LOWEST = 0.25  # of the highest frequency; a cell's own focus is made of lower ones


def sharpest_detail(
    measurement: Measurement, monitor: Monitor
) -> tuple[float, float, float] | None:
    """The first frame's true distance, between its least and its most, if a clear peak is near."""
    first = replace(measurement, planes=measurement.planes[:1], sensed=None)
    first = first.highest_contrast_part(_MOST_FRAME_PX)
    for _ in range(2):  # a wrong magnification bends steep rays wrongly, which moves the peak
        peak = _peak(first, monitor)
        if not peak or peak.prominence < _CLEAR:
            return None
        true_um = first.planes[0].geometry.true_um
        least_um, found_um, most_um = (
            true_um(peak.place * (1 + by * peak.width)) for by in (-0.5, 0, 0.5)
        )
        first = first.at_heights([found_um])
    return least_um, found_um, most_um


def _peak(measurement: Measurement, monitor: Monitor) -> Summit | None:
    """Within a quarter of the distance."""
    plane, optics, device = measurement.planes[0], measurement.optics, measurement.device
    spectrum = whitened_(tapered_spectrum(plane.amplitude.square()), optics, _LOWEST)
    spectrum *= Propagator(measurement.shape, optics, device).transfer(-plane.distance_um)
    spectrum = fft.fft_(_brightest_patch(fft.ifft_(spectrum)))
    propagator = Propagator((len(spectrum), spectrum.shape[1]), optics, device)

    def scores(measure: Callable[[Tensor], Tensor], distances_um: np.ndarray) -> np.ndarray:
        found = []
        for offset_um in (plane.distance_um - distances_um).tolist():
            monitor(Step(0))
            found.append(measure(fft.ifft_(propagator.transfer(offset_um).mul_(spectrum))))
        return torch.stack(found).cpu().numpy()

    distances_um = plane.distance_um * np.linspace(1 - _REACH, 1 + _REACH, _TRIALS)
    if not (peaks := summits(distances_um, scores(kurtosis, distances_um), 0)):
        return None
    # Kurtosis shows best that there is a peak, but the bright foci of granules draw it nearer.
    around_um = peaks[0].place * (1 + peaks[0].width * np.linspace(-1, 1, _FINE_TRIALS))
    place = float(around_um[scores(_order, around_um).argmax()])
    return peaks[0]._replace(place=place)


def _order(field: Tensor) -> Tensor:
    """The entropy of the light's spread, negated."""
    power = field.abs().square_().add_(1e-20)
    power /= power.sum()
    return (power * power.log()).sum()


def _brightest_patch(field: Tensor) -> Tensor:
    cells = functional.avg_pool2d(field.abs().square_()[None], _CELL_PX, ceil_mode=True)
    cells = functional.avg_pool2d(cells, _OBJECT_CELLS + 1, 1, _OBJECT_CELLS // 2)[0]
    centre = divmod(int(cells.argmax()), cells.shape[1])
    top, left = (
        max(min(at * _CELL_PX + (_CELL_PX - _SIDE_PX) // 2, n - _SIDE_PX), 0)
        for at, n in zip(centre, field.shape, strict=True)
    )
    return field[top : top + _SIDE_PX, left : left + _SIDE_PX].clone()
