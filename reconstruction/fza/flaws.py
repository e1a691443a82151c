"""Fitting the mask to the frames: its r1, etch and leak, its tilt, and each plate's scale.

Each step is one of Gauss-Newton, with the picture held. All but r1 cost time and could fit noise,
so they are freed only once the frames show that they are needed.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.fza import psf
from unlensed.reconstruction.fza.corrections import MOST_LEAK, MOST_SCALE_ERROR, MOST_TILT_DEG
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.rays import slope_of
from unlensed.reconstruction.fza.relaxation import RELAXATION, Relaxed
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.views import centred_places

_MOST_R1_ERROR, _MOST_MEASURED_R1_ERROR, _MOST_ETCH = 0.02, 0.002, 0.03  # shares of r1
# Of r1's error, the etch over r1, and the leak's amplitude: the steps that give their slopes, how
# far the slopes hold, and the changes that count as none.
_PROBES, _LINEAR, _SETTLED = (2e-4, 1e-3, 0.02), (1.5e-3, 4e-3, 0.08), (1e-4, 3e-4, 6e-3)
_RELAXATIONS = RELAXATION, 1.2, 0.8  # the picture absorbs less of the etch, and none of the leak
_SETTLED_PX = 0.03
_DETAILS = 0, 0.07, 0.2  # cycles a pixel
# Of the misfit's energy, that a step would explain.
_CHROME_SHARE, _TILT_SHARE, _NEEDED_SIGMAS = 0.001, 0.004, 8
_PLAIN = 0.0015, 0.1  # a smaller etch or leak was also found on flawless simulated plates


class MaskFit:
    """Changes an operator's shadows and views. `shadows` is the geometry so far."""

    def __init__(self, shadows: Shadows, operator: Operator) -> None:
        assert shadows.plate
        self.shadows, self._plate, self._operator = shadows, shadows.plate, operator
        given = shadows.corrections
        self._values = np.array([0, given.etch_um / self._plate.r1_um, math.sqrt(given.leak)])
        most_r1 = _MOST_MEASURED_R1_ERROR if given.calibrated_at_um else _MOST_R1_ERROR
        self._limits = (-most_r1, -_MOST_ETCH, 0), (most_r1, _MOST_ETCH, math.sqrt(MOST_LEAK))
        self._about, self._base, self._slopes = self._values, operator.centred, list[Tensor]()
        self._fits_chrome = self._fits_tilt = False
        self._relaxed, self._relaxed_tilt = Relaxed(_RELAXATIONS), Relaxed()

    @property
    def r1_error(self) -> float:
        return float(self._values[0])

    @property
    def r1_is_out_of_reach(self) -> bool:
        """Whether an r1 that was never measured has been corrected as far as it may be."""
        return abs(self.r1_error) >= _MOST_R1_ERROR

    def step(self, x: Tensor, spectrum: Tensor, misfit: Tensor, *, looks_further: bool) -> bool:
        """Whether all has settled. `looks_further` tries what has not been freed yet."""
        chrome = self._fits_chrome or (looks_further and self._plate.plate == "binary")
        zones = self._zone_step(spectrum, misfit, len(_PROBES) if chrome else 1)
        moved_px = self._tilt_step(x, misfit) if self._fits_tilt or looks_further else 0
        return moved_px < _SETTLED_PX and bool(np.less(np.abs(zones), _SETTLED).all())

    def _zone_step(self, spectrum: Tensor, misfit: Tensor, count: int) -> np.ndarray:
        operator, before = self._operator, self._values
        slopes = [
            operator.weighted_(operator.cast(spectrum, operator.placed(self._slope(index))))
            for index in range(count)
        ]
        rows = torch.stack(slopes).flatten(1)
        if count > 1:
            imitable = self._sharpened(spectrum)
            shares = torch.linalg.solve_ex(imitable @ imitable.T, imitable @ rows[1:].T)[0]
            rows[1:] -= shares.T @ imitable
        curvature, pull = _normal_equations(rows, misfit.flatten())
        step, alone = _solved(curvature, pull), _solved(curvature[:1, :1], pull[:1])
        if count > 1 and before[2] == 0 and step[2] < 0:  # no leak is less than none
            step = _solved(curvature[:2, :2], pull[:2])
        if count > 1 and not self._fits_chrome:
            explained = step @ pull[: len(step)] - alone @ pull[:1]
            is_plain = any(abs(x) > least for x, least in zip(step[1:], _PLAIN, strict=False))
            self._fits_chrome = is_plain and _is_needed(explained, misfit, _CHROME_SHARE)
        step = step if self._fits_chrome else alone
        step = self._relaxed(np.pad(step, (0, len(before) - len(step))))
        self._values = (before + step).clip(*self._limits)
        self.shadows = self._with(self._values)
        if np.greater(np.abs(self._values - self._about), _LINEAR).any():
            self._about, self._base, self._slopes = self._values, self._transfer(self._values), []
        offsets = zip((self._values - self._about).tolist(), self._slopes, strict=False)
        operator.centred = sum((offset * slope for offset, slope in offsets), self._base)
        return np.asarray(self._values - before)

    def _sharpened(self, spectrum: Tensor) -> Tensor:
        """The frames of the picture and of its finer parts, as rows.

        The prior damps fine detail, and with it the harmonics that etch and leak change.
        """
        operator = self._operator
        squared = torch.hypot(*psf.frequencies(operator.grid, operator.device)).square()
        frames = [operator.cast(spectrum * (1 + f**2 / (squared + 1e-9)) ** -2) for f in _DETAILS]
        return functional.normalize(operator.weighted_(torch.stack(frames)).flatten(1))

    def _slope(self, index: int) -> Tensor:
        if index == len(self._slopes):
            probed = self._about + np.eye(len(_PROBES))[index] * _PROBES
            self._slopes.append((self._transfer(probed) - self._base) / _PROBES[index])
        return self._slopes[index]

    def _with(self, values: np.ndarray) -> Shadows:
        r1_error, etch, amplitude = values.tolist()
        chrome = self.shadows.corrections.changed(
            etch_um=etch * self._plate.r1_um, leak=min(amplitude**2, MOST_LEAK)
        )
        return replace(self.shadows, plate=self._plate.grown(1 + r1_error), corrections=chrome)

    def _transfer(self, values: np.ndarray) -> Tensor:
        return psf.transfer(self._with(values), self._operator.grid, self._operator.device)

    def _tilt_step(self, x: Tensor, misfit: Tensor) -> float:
        """Returns how far the picture's edge has moved for any pixel."""
        operator, given, count = self._operator, self.shadows.corrections, len(misfit)
        gap_px = self._plate.gap_um / self.shadows.binned_pitch_um
        places, enlarged = centred_places(operator.shape, operator.device), self._enlarged(x)
        slopes = torch.stack([enlarged, enlarged * places.real, enlarged * places.imag], 1)
        curvatures, pulls = _normal_equations(
            operator.weighted_(slopes).flatten(2), misfit.flatten(1)
        )
        # The unknowns are the scales less their mean, and then the slope along x and y.
        own = np.zeros((count, 3, count + 2))
        own[:, 0, :count], own[:, 1:, count:] = np.eye(count) - 1 / count, np.eye(2) / gap_px
        pull = np.einsum("kij,ki->j", own, pulls)
        step = _solved((own.mT @ curvatures @ own).sum(0), pull)
        self._fits_tilt = self._fits_tilt or _is_needed(step @ pull, misfit, _TILT_SHARE)
        if not self._fits_tilt:
            return 0
        before = np.array(
            [*(given.scales or [1] * count), slope_of(given).real, slope_of(given).imag]
        )
        scales, slope = np.split(before + self._relaxed_tilt(step), [count])
        scales = scales.clip(1 - MOST_SCALE_ERROR, 1 + MOST_SCALE_ERROR)
        tilt_deg = np.degrees(np.arctan(slope)).clip(-MOST_TILT_DEG, MOST_TILT_DEG)
        tilted = given.changed(scales=tuple(scales.tolist()), tilt_deg=tuple(tilt_deg.tolist()))
        self.shadows = replace(self.shadows, corrections=tilted)
        operator.bend(self.shadows)
        moved = np.abs([*scales, *np.tan(np.radians(tilt_deg))] - before)
        moved[count:] *= max(operator.shape) / 4 / gap_px
        return float(moved.max()) * max(operator.support) / 2

    def _enlarged(self, x: Tensor) -> Tensor:
        """How the frames change as the picture is enlarged, with its light kept."""
        operator = self._operator
        seen = functional.pad(operator.seen(x), (2, 2, 2, 2))
        places = centred_places((seen.shape[-2], seen.shape[-1]), operator.device)
        (down,), (across,) = (
            torch.gradient(seen * part, dim=axis)
            for part, axis in ((places.imag, -2), (places.real, -1))
        )
        spectrum = fft.real_spectrum(
            -(down + across)[..., : operator.grid[0], : operator.grid[1]], operator.grid
        )
        return operator.cast(spectrum * psf.ramp(np.full(2, -2), operator.grid, operator.device))


def _normal_equations(slopes: Tensor, misfit: Tensor) -> tuple[np.ndarray, np.ndarray]:
    products = (
        torch.cat([slopes @ slopes.mT, slopes @ misfit[..., None]], -1).double().cpu().numpy()
    )
    return products[..., :-1], products[..., -1]


def _solved(curvature: np.ndarray, pull: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(curvature.diagonal()) + 1e-30
    return np.asarray(
        np.linalg.lstsq(curvature / np.outer(sizes, sizes), pull / sizes, 1e-4)[0] / sizes
    )


def _is_needed(explained: float, misfit: Tensor, least_share: float) -> bool:
    share = explained / (float(misfit.square().sum()) + 1e-30)
    return bool(share > max(least_share, _NEEDED_SIGMAS**2 / misfit.numel()))
