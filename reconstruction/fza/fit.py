"""What the frames themselves say of their noise, gains, offsets, centres and r1."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.fza import psf
from unlensed.reconstruction.fza.consistency import Consistency
from unlensed.reconstruction.fza.frames import binned_frames, white_noise
from unlensed.reconstruction.fza.linear import LinearInverse
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.shadows import Shadows

_LEAST_NOISE = 5e-4
_FIRST_PULL, _FIRST_STEPS = 0.3, 2
# The picture absorbs about half of each error, so each step goes further than it seems.
_RELAXATION, _FAINT_EDGE = 1.7, 0.1
_MOST_R1_ERROR, _MOST_SHIFT_PX, _MOST_EDGE_SHIFT_PX = 0.02, 4.0, 1.0
_R1_STEP, _R1_LINEAR = 2e-4, 1.5e-3
_STRAY_CELL_PX, _STRAY_SIGMAS, _STRAY_RIM = 4, 3.0, 0.1
_SETTLED = 0.002, 0.01, 1e-4, 0.05  # gain, pixels, share of r1, and share of the noise


class Fit:
    """The frames and the operator that explains them, scaled so that white is about 1.

    `refine` improves both from a picture. Each correction is one Gauss-Newton step.
    """

    def __init__(self, shadows: Shadows, device: torch.device) -> None:
        self._shadows, self.operator = shadows, Operator(shadows, device)
        self.is_modelled = shadows.psfs is None
        self.frames, self.advice = binned_frames(shadows, device)
        self._means = self.frames.mean((2, 3))
        self.frames -= self._means[..., None, None]
        self._gains = np.ones(len(self.frames))
        self.r1_error = 0.0
        self._edge_shift_px = np.zeros(2)
        self._given_centres_px, self._linear_about = self.operator.centres_px.copy(), math.inf
        rough = LinearInverse(self.operator)(self.frames)
        rough = Consistency(self.operator, self.frames, rough).pulled(
            rough, _FIRST_PULL, _FIRST_STEPS
        )
        self.scale = _white(rough)
        """The counts of a white pixel, times the operator's gain."""
        self.frames /= self.scale
        self.first_picture = rough / self.scale
        self.noise = self.white_noise = max(white_noise(self.frames), _LEAST_NOISE)
        self._stray: Tensor | float = 0.0
        self._offsets = np.zeros(self.frames.shape[:2])

    def refine(self, x: Tensor) -> tuple[np.ndarray, bool]:
        """How far (down, right) the picture must now move, and whether all has settled."""
        operator, spectrum = self.operator, self.operator.spectrum(x)
        model = operator.cast(spectrum)
        misfit = self.frames - model
        total = x.sum((1, 2)) / (math.prod(operator.grid) * operator.gain)
        light = (model.mean((2, 3)) + operator.centred[..., 0, 0].real * total).cpu().numpy()
        self._offsets = self._means.cpu().numpy() - light * self.scale * self._gains[:, None]
        self._measure_noise(operator.weighted_(misfit), x)
        stray_moved = self._take_out_stray_light(misfit)
        slopes = [model, *(-each for each in torch.gradient(model, dim=(2, 3)))]
        gain, *shifts = (_steps(operator.weighted_(slope), misfit, (1, 2, 3)) for slope in slopes)
        gain = np.exp(_RELAXATION * (gain - gain.mean()).clip(-0.3, 0.3))
        apart_px = _RELAXATION * np.transpose([shift - shift.mean() for shift in shifts])
        together_px = self._edge_step(x, misfit)
        r1_step = self._r1_step(spectrum, misfit)
        self._gains *= gain
        self.frames /= torch.from_numpy(gain).to(self.frames)[:, None, None, None]
        moved_px = operator.centres_px + apart_px + together_px - self._given_centres_px
        operator.centres_px = self._given_centres_px + moved_px.clip(
            -_MOST_SHIFT_PX, _MOST_SHIFT_PX
        )
        operator.place()
        changes = (
            np.abs(gain - 1).max(),
            np.abs(apart_px + together_px).max(),
            abs(r1_step),
            stray_moved,
        )
        return -together_px, bool(np.less(changes, _SETTLED).all())

    def misfit(self, x: Tensor) -> Tensor:
        """W (frames − model), as (phase, colour, y, x)."""
        return self.operator.weighted_(self.frames - self.operator.forward(x))

    def report(self) -> dict[str, Any]:
        shadows = self._shadows
        errors_px = (self.operator.centres_px - self._given_centres_px) * shadows.bin
        found = {
            "noise_counts": float(f"{self.noise * self.scale:.4g}"),
            "noise": round(self.noise, 5),
            "gains": self._gains.round(4).tolist(),
            "offsets_counts": (self._offsets + shadows.black_level).round(3).tolist(),
            "centre_errors_down_right_px": errors_px.round(2).tolist(),
        }
        return found | ({"r1_error": round(self.r1_error, 5)} if self.is_modelled else {})

    def _measure_noise(self, misfit: Tensor, x: Tensor) -> None:
        """The misfit also counts what the model lacks. Little data can be overfitted, though."""
        unknown_share = x.numel() / misfit.numel()
        spread = float(misfit.square().mean().sqrt()) / math.sqrt(1 - 0.2 * unknown_share)
        self.noise = max(spread, self.white_noise if unknown_share > 0.5 else _LEAST_NOISE)

    def _take_out_stray_light(self, misfit: Tensor) -> float:
        """Returns the change.

        Neighbouring plates' shadows reach into a region's rim. Patches of misfit there that are far
        above the noise are not the picture's to explain.
        """
        cells = functional.avg_pool2d(misfit, _STRAY_CELL_PX, ceil_mode=True) + self._stray
        stray = functional.softshrink(cells, _STRAY_SIGMAS * self.noise / _STRAY_CELL_PX)
        down, across = (math.ceil(_STRAY_RIM * n) for n in stray.shape[2:])
        stray[..., down:-down, across:-across] = 0
        change, self._stray = stray - self._stray, stray
        whole = functional.interpolate(change, scale_factor=_STRAY_CELL_PX, mode="bilinear")
        whole = whole[..., : misfit.shape[2], : misfit.shape[3]]
        self.frames -= whole
        misfit -= whole
        return float(change.square().mean().sqrt()) / self.noise

    def _edge_step(self, x: Tensor, misfit: Tensor) -> np.ndarray:
        """A shift of all plates only moves the picture, which shows at the square's edge."""
        operator, (height, width) = self.operator, self.operator.support
        steps = np.zeros(2)
        if operator.support == operator.shape:
            return steps
        wider = operator.gathered(operator.weighted_(misfit.clone()))
        wider *= psf.ramp(np.ones(2), operator.grid, operator.device)
        wanted = fft.real_corner(wider, operator.grid, (height + 2, width + 2))
        # The picture can imitate a moved edge, unless noise or fine detail forbids it.
        stiffness = 1.2 * self.noise + operator.fine_power
        for axis, (picture, want) in enumerate(((x, wanted), (x.mT, wanted.mT))):
            ends = torch.stack([-picture[:, :2].mean(1), picture[:, -2:].mean(1)])
            pulls = torch.stack([want[:, :2, 1:-1].mean(1), want[:, -2:, 1:-1].mean(1)])
            energy = ends.square().mean((1, 2)) + 1e-12
            # Both edges count alike, so that a square of slightly the wrong size moves nothing.
            step = ((ends * pulls).mean((1, 2)) / energy).mean() * energy.min()
            steps[axis] = float(step / (energy.min() + _FAINT_EDGE**2)) / (stiffness * len(misfit))
        before = self._edge_shift_px
        self._edge_shift_px = (before + steps).clip(-_MOST_EDGE_SHIFT_PX, _MOST_EDGE_SHIFT_PX)
        return np.asarray(self._edge_shift_px - before)

    def _r1_step(self, spectrum: Tensor, misfit: Tensor) -> float:
        operator, before = self.operator, self.r1_error
        if not self.is_modelled:
            return 0.0
        if math.isinf(self._linear_about):
            self._linearise(operator.centred)
        slope = operator.weighted_(operator.cast(spectrum, operator.placed(self._slope)))
        step = _RELAXATION * float(_steps(slope, misfit, (0, 1, 2, 3)))
        self.r1_error = min(max(before + step, -_MOST_R1_ERROR), _MOST_R1_ERROR)
        if abs(self.r1_error - self._linear_about) > _R1_LINEAR:
            self._linearise(self._transfer_at(self.r1_error))
        operator.centred = self._base + (self.r1_error - self._linear_about) * self._slope
        return self.r1_error - before

    def _linearise(self, base: Tensor) -> None:
        self._base, self._linear_about = base, self.r1_error
        self._slope = (self._transfer_at(self.r1_error + _R1_STEP) - base) / _R1_STEP

    def _transfer_at(self, r1_error: float) -> Tensor:
        plate = self._shadows.plate
        assert plate
        plate = plate.model_copy(update={"r1_um": plate.r1_um * (1 + r1_error)})
        return psf.transfer(
            replace(self._shadows, plate=plate), self.operator.grid, self.operator.device
        )


def _steps(slope: Tensor, misfit: Tensor, axes: tuple[int, ...]) -> np.ndarray:
    return ((slope * misfit).sum(axes) / (slope.square().sum(axes) + 1e-30)).double().cpu().numpy()


def _white(picture: Tensor) -> float:
    """Nearly the brightest, once noise is averaged away. A lone point counts too."""
    smooth = functional.avg_pool2d(picture, 4).flatten()
    return max(
        float(smooth.kthvalue(math.ceil(0.99 * len(smooth))).values), float(smooth.max()) / 2, 1e-30
    )
