"""Total variation on the physical operator, by ADMM."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.fza.consistency import Consistency
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.variation import ColourVariation

_WEIGHT, _PENALTY = 1.15, 2.3  # times σ^1.5 and σ^0.5
_RELAXATION = 1.6
_ITERATIONS_A_ROUND, _MOST_ROUNDS = 4, 20
_SETTLED = 0.012  # root-mean-square change of the picture in an iteration, over σ
Watch = Callable[[Tensor, float], None]
"""Called with the picture so far and the share of the work that is done."""


def solve(
    fit: Fit,
    strength: float,
    most: int,
    watch: Watch,
    *,
    coupled: bool = True,
    refit: bool = True,
    sparsity: Callable[[Tensor], Tensor] | None = None,
) -> tuple[Tensor, dict[str, object]]:
    """Minimise ½‖A x − y‖² + τ TV(x) over x ≥ 0, with τ from the noise.

    The fit is refined every few iterations, until it has settled. `sparsity` gives each pixel's
    cost for a unit of light, from the picture so far.
    """
    z = fit.first_picture
    consistency = Consistency(fit.operator, fit.frames, z)
    dual = torch.zeros_like(z)
    variation, fitted = ColourVariation(z, coupled=coupled), not refit
    for count in range(1, most + 1):
        weight, mu = strength * _WEIGHT * fit.noise**1.5, _PENALTY * fit.noise**0.5
        target = torch.lerp(z, consistency.pulled(z - dual, mu, 1), _RELAXATION).add_(dual)
        z, before = variation(target, weight / mu), z
        z = (z.sub_(sparsity(before), alpha=1 / mu) if sparsity else z).clamp_(min=0)
        dual = target.sub_(z)
        if count % _ITERATIONS_A_ROUND:
            continue
        change = float((z - before).square().mean().sqrt()) / max(fit.noise, 0.01)
        watch(z, max(count / most, min(_SETTLED / (change + 1e-12), 1) * count / (count + 8)))
        if not fitted:
            noise = fit.noise
            shift_px, settled = fit.refine(z)
            fitted = settled and math.isclose(noise, fit.noise, rel_tol=0.05)
            fitted = fitted or count >= _ITERATIONS_A_ROUND * _MOST_ROUNDS
            z, x = _moved(torch.stack([z, consistency.x]), shift_px)
            consistency = Consistency(fit.operator, fit.frames, x)
        elif change < _SETTLED:
            break
    return z, {"weight": round(weight, 7), "iterations": count, "converged": count < most}


def _moved(x: Tensor, shift_px: np.ndarray) -> Tensor:
    down, right = torch.gradient(x, dim=(-2, -1))
    return x.sub(down, alpha=float(shift_px[0])).sub_(right, alpha=float(shift_px[1]))
