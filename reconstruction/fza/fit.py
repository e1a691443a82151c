"""What the frames themselves say of their noise, gains, offsets, centres and mask."""

import copy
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
from unlensed.reconstruction.fza.flaws import MaskFit
from unlensed.reconstruction.fza.frames import binned_frames, white_noise
from unlensed.reconstruction.fza.linear import LinearInverse
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.relaxation import Relaxed
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.stray import StrayLight
from unlensed.reconstruction.fza.verdict import Verdict

_LEAST_NOISE = 5e-4
_FIRST_PULL, _FIRST_STEPS = 0.3, 2
_FAINT_EDGE = 0.1
_MOST_SHIFT_PX, _MOST_EDGE_SHIFT_PX, _MOST_APART_PX = 8.0, 1.0, 0.5
_SETTLED = 0.002, 0.01, 0.05  # gain, pixels, and share of the noise
_FIRST_LOOK = 3  # the round from which tilt and the chrome's flaws may show


class Fit:
    """The frames and the operator that explains them, scaled so that white is about 1.

    `refine` improves both from a picture. Each correction is one Gauss-Newton step.
    """

    def __init__(
        self,
        shadows: Shadows,
        device: torch.device,
        operator: Operator | None = None,
        outside: Tensor | None = None,
        *,
        fixed: bool = False,
        patience: int = 0,
    ) -> None:
        """`outside` is the counts of light from beyond the support. A `fixed` operator is kept.

        For `patience` rounds only the noise is refined, as an unripe picture would mislead.
        """
        self.given, self.operator = shadows, operator or Operator(shadows, device)
        self._fixed, self._rounds, self._looked_at = fixed, -patience, math.inf
        self._mask = MaskFit(shadows, self.operator) if shadows.psfs is None and not fixed else None
        self._gains, self._stray = np.ones(len(shadows.frames)), StrayLight()
        self._unwanted: Tensor | float = 0.0 if outside is None else outside
        """In counts."""
        self._edge_shift_px, self._relaxed = np.zeros(2), Relaxed()
        self._given_centres_px = self.operator.centres_px.copy()
        self._offsets = np.zeros((len(shadows.frames), shadows.colours))
        self._inverse = LinearInverse(self.operator)
        self.findings: dict[str, Any] = {}
        """What was corrected before this fit began, for the report."""
        self.doubts: list[str] = []
        """Reasons not to rely on its picture, however well that fits."""
        self._take(shadows, _FIRST_STEPS)
        self.noise = self.white_noise

    def following(self, shadows: Shadows) -> "Fit":
        """The fit of later frames with the same `bench_key`, which keeps all that was refined."""
        fit = copy.copy(self)
        fit._take(shadows, 0)
        fit.noise = self.noise * fit.white_noise / self.white_noise
        return fit

    def _take(self, shadows: Shadows, steps: int) -> None:
        frames, self.advice = binned_frames(shadows, self.operator.device)
        self._means = frames.mean((2, 3))
        frames -= self._unwanted
        frames -= frames.mean((2, 3), keepdim=True)
        self.frames = frames.div_(self._per_phase(self._gains))
        rough = self._inverse(frames)
        if steps:
            rough = Consistency(self.operator, frames, rough).pulled(rough, _FIRST_PULL, steps)
        self.scale = _white(rough)
        """The counts of a white pixel, times the operator's gain."""
        self.frames /= self.scale
        self.first_picture = rough / self.scale
        self.white_noise = max(float(white_noise(self.frames)), _LEAST_NOISE)

    @property
    def shadows(self) -> Shadows:
        """The frames that were given, with the geometry that has been fitted."""
        shadows = self._mask.shadows if self._mask else self.given
        if shadows.psfs is not None:
            return shadows
        centres_px = self._centre_errors_px + (self.given.centres_px or 0)
        return replace(shadows, centres_px=[(down, right) for down, right in centres_px.tolist()])

    @property
    def foreign_light(self) -> float:
        """The share of the frames' light that the picture did not send, as of the last `refine`."""
        return float(self._offsets.mean()) / float(self._means.mean())

    @property
    def r1_error(self) -> float:
        return self._mask.r1_error if self._mask else 0.0

    @property
    def r1_is_out_of_reach(self) -> bool:
        return bool(self._mask and self._mask.r1_is_out_of_reach)

    def refine(self, x: Tensor) -> tuple[np.ndarray, bool]:
        """How far (down, right) the picture must now move, and whether all has settled."""
        operator, self._rounds = self.operator, self._rounds + 1
        if self._rounds <= 0:
            self._measure_noise(self.misfit(x), x)
            return np.zeros(2), False
        spectrum = None if self._fixed else operator.spectrum(x)
        model = operator.forward(x) if spectrum is None else operator.cast(spectrum)
        misfit = self.frames - model
        total = x.sum((1, 2)) if spectrum is None else spectrum[..., 0, 0].real
        total = total.mean(1) if total.ndim > 1 else total  # of each plate's views
        total = total / (math.prod(operator.grid) * operator.gain)
        pedestal = operator.centred[..., 0, 0].real * total
        means, light = torch.stack([self._means, model.mean((2, 3)) + pedestal]).cpu().numpy()
        self._offsets = means - light * self.scale * self._gains[:, None]
        self._measure_noise(operator.weighted_(misfit), x)
        stray_moved = self._take_out_stray_light(misfit, model + pedestal[..., None, None])
        slopes = operator.weighted_(torch.stack([model, *torch.gradient(model, dim=(2, 3))]))
        steps = _steps(slopes.flatten(2), misfit.flatten(1))
        steps = self._relaxed(steps - steps.mean(1, keepdims=True))
        gain, apart_px = np.exp(steps[0].clip(-0.5, 0.5)), -steps[1:].T
        self._gains = self._gains * gain
        self.frames /= self._per_phase(gain)
        if spectrum is None:
            return np.zeros(2), bool(np.abs(gain - 1).max() < _SETTLED[0])
        together_px = self._edge_step(x, misfit)
        changes = np.abs(gain - 1).max(), np.abs(apart_px + together_px).max(), stray_moved
        settled = bool(np.less(changes, _SETTLED).all())
        if self._mask:
            further = self._looks_further(settled)
            settled &= self._mask.step(x, spectrum, misfit, looks_further=further)
        moved_px = operator.centres_px + apart_px + together_px - self._given_centres_px
        if self.given.corrections.calibrated_at_um:  # more parallax would be another distance
            mean_px = moved_px.mean(0)
            moved_px = mean_px + (moved_px - mean_px).clip(-_MOST_APART_PX, _MOST_APART_PX)
        operator.centres_px = self._given_centres_px + moved_px.clip(
            -_MOST_SHIFT_PX, _MOST_SHIFT_PX
        )
        operator.place()
        return -together_px, settled

    def misfit(self, x: Tensor) -> Tensor:
        """W (frames − model), as (phase, colour, y, x)."""
        return self.operator.weighted_(self.frames - self.operator.forward(x))

    def verdict(self, x: Tensor, misfit: Tensor | None = None) -> Verdict:
        """`misfit` is this picture's, if it is at hand."""
        misfit = self.misfit(x) if misfit is None else misfit
        return Verdict.of(self.operator.weighted_(self.frames.clone()), misfit)

    def counts_of(self, x: Tensor) -> Tensor:
        """What this picture adds to the binned frames, but for a constant."""
        return self.operator.forward(x).mul_(self._per_phase(self._gains * self.scale))

    def report(self) -> dict[str, Any]:
        found = {
            "noise_counts": float(f"{self.noise * self.scale:.4g}"),
            "noise": round(self.noise, 5),
            "gains": self._gains.round(4).tolist(),
            "offsets_counts": (self._offsets + self.given.black_level).round(3).tolist(),
            "centre_errors_down_right_px": self._centre_errors_px.round(2).tolist(),
        }
        if self._mask:
            found["r1_error"], mask = round(self.r1_error, 5), self._mask.shadows.corrections
            flaws: dict[str, Any] = {
                "scales": mask.scales,
                "mask_tilt_deg": mask.tilt_deg,
                "etch_um": mask.etch_um,
                "leak": mask.leak,
            }
            found |= {name: np.round(value, 4).tolist() for name, value in flaws.items() if value}
        return found | self.findings

    @property
    def _centre_errors_px(self) -> np.ndarray:
        return np.asarray((self.operator.centres_px - self._given_centres_px) * self.given.bin)

    def _per_phase(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).float().to(self.operator.device)[:, None, None, None]

    def _looks_further(self, settled: bool) -> bool:
        """Early on, and again whenever the misfit has fallen enough to show smaller faults."""
        if (self._rounds < _FIRST_LOOK and not settled) or self.noise > 0.95 * self._looked_at:
            return False
        self._looked_at = self.noise
        return True

    def _measure_noise(self, misfit: Tensor, x: Tensor) -> None:
        """The misfit also counts what the model lacks. Little data can be overfitted, though."""
        unknown_share = x.numel() / misfit.numel()
        spread = float(misfit.square().mean().sqrt()) / math.sqrt(1 - 0.2 * unknown_share)
        self.noise = max(spread, self.white_noise if unknown_share > 0.5 else _LEAST_NOISE)

    def _take_out_stray_light(self, misfit: Tensor, light: Tensor) -> float:
        """Returns the change, over the noise."""
        change = self._stray.more(misfit, light, self.noise)
        self.frames -= change
        misfit -= change
        self._unwanted = self._unwanted + change * self._per_phase(self._gains * self.scale)
        return float(change.square().mean().sqrt()) / self.noise

    def _edge_step(self, x: Tensor, misfit: Tensor) -> np.ndarray:
        """A shift of all plates only moves the picture, which shows at the square's edge."""
        operator, (height, width) = self.operator, self.operator.support
        if height >= operator.shape[0] or width >= operator.shape[1]:
            return np.zeros(2)
        wider = operator.gathered(operator.weighted_(misfit.clone()))
        margin_px = np.subtract(operator.canvas, operator.support) / 2
        wider *= psf.ramp(1 - margin_px, operator.grid, operator.device)
        wanted = fft.real_corner(wider, operator.grid, (height + 2, width + 2))
        sums = []
        for picture, want in ((x, wanted), (x.mT, wanted.mT)):
            ends = torch.stack([picture[:, :2], picture[:, -2:]]).mean(2)
            pulls = torch.stack([want[:, :2, 1:-1], want[:, -2:, 1:-1]]).mean(2)
            sums.append((ends * torch.stack([pulls, ends])).mean((2, 3)))
        pull, energy = torch.stack(sums, 1).cpu().numpy()  # each is (axis, edge)
        # Both edges count alike, so that a square of slightly the wrong size moves nothing.
        steps, least = np.diff(pull / (energy + 1e-12))[:, 0] / 2, energy.min(1)
        # The picture can imitate a moved edge, unless noise or fine detail forbids it.
        stiffness = 1.2 * self.noise + operator.fine_power
        steps *= least / (least + _FAINT_EDGE**2) / (stiffness * len(misfit))
        before = self._edge_shift_px
        self._edge_shift_px = (before + steps).clip(-_MOST_EDGE_SHIFT_PX, _MOST_EDGE_SHIFT_PX)
        return np.asarray(self._edge_shift_px - before)


def _steps(slopes: Tensor, misfit: Tensor) -> np.ndarray:
    """Along each slope by itself, for each phase."""
    pulls, sizes = torch.linalg.vecdot(slopes, misfit), torch.linalg.vector_norm(slopes, dim=-1)
    return np.asarray((pulls / (sizes.square() + 1e-30)).cpu().numpy(), float)


def _white(picture: Tensor) -> float:
    """Nearly the brightest, once noise is averaged away. A lone point counts too."""
    smooth = functional.avg_pool2d(picture, 4).flatten()
    bright = smooth.kthvalue(math.ceil(0.99 * len(smooth))).values
    return max(float(bright.maximum(smooth.max() / 2)), 1e-30)
