"""What the FZA priors learn: to take noise off pictures, and to find them from simulated frames."""

import math
from collections import deque
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unlensed.reconstruction.core.compute import upload
from unlensed.reconstruction.fza import unrolled
from unlensed.reconstruction.networks.denoiser import error_scale
from unlensed.reconstruction.networks.recurrent_denoiser import STEPS, RecurrentDenoiser
from unlensed.reconstruction.training.photographs import PATCH_PX, Photographs
from unlensed.reconstruction.training.plates import Camera

_SIGMAS = 0.004, 1.0
_CAMERAS = 200
_GREY_SHARE, _SECOND_PASS_SHARE = 0.06, 0.3
_STEP_WEIGHTS = 0, 0, 0.03, 0.07, 0.2, 0.7
_USUAL_SQUARED_ERROR, _LEAST_SQUARED_ERROR = 1e-3, 3e-6


class PriorData:
    def __init__(self, photographs: Photographs, channels: int, seed: int) -> None:
        self._photographs, self._copies = photographs, channels // 3
        self._camera = cache(
            lambda number, device: Camera.drawn(np.random.default_rng((seed, number, 0)), device)
        )
        self.coverage = {"sigma": _SIGMAS}
        self.provenance: dict[str, Any] = {
            "data": f"{photographs.count} pictures, dead leaves and charts"
        }

    def loss(
        self, network: nn.Module, count: int, rng: np.random.Generator, device: torch.device
    ) -> Tensor:
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**32)))
        if isinstance(network, RecurrentDenoiser):
            return self._pass_loss(network, count, rng, generator)
        return self._score_loss(network, count, rng, generator)

    def _score_loss(
        self, network: nn.Module, count: int, rng: np.random.Generator, generator: torch.Generator
    ) -> Tensor:
        """Denoising score matching: E ‖(Den(x + σn, σ) − x) / c(σ)‖², which for small σ is the
        variance-exploding loss E ‖σ s + n‖². Six channels are two copies with their own noise."""
        device = generator.device
        clean = self._photographs.patches(count, PATCH_PX, rng, device)[:, None]
        sigma = np.exp(rng.normal(math.log(0.06), 0.9, count)).clip(*_SIGMAS).astype(np.float32)
        shape = count, self._copies, *clean.shape[2:]
        noise = torch.randn(shape, generator=generator, device=device)
        # A mono picture comes as three equal channels, so all its noise lies along grey.
        grey = upload(rng.random(count) < _GREY_SHARE, device)[:, None, None, None, None]
        target = torch.where(grey, clean.mean(2, keepdim=True), clean).expand(shape).flatten(1, 2)
        noise = torch.where(grey, noise[:, :, :1] / math.sqrt(3), noise).flatten(1, 2)
        level = upload(sigma, device)
        spread = level[:, None, None, None]
        error: Tensor = (network(target + spread * noise, level) - target) / error_scale(spread)
        return error.square().mean()

    def _pass_loss(
        self,
        network: RecurrentDenoiser,
        count: int,
        rng: np.random.Generator,
        generator: torch.Generator,
    ) -> Tensor:
        """The error after the short schedule's later steps. Its root is taken twice, so that
        clean frames teach about as much as noisy ones."""
        device = generator.device
        with torch.autocast(device.type, enabled=False):
            camera = self._camera(int(rng.integers(_CAMERAS)), device)
            clean = self._photographs.patches(count, camera.operator.support[0], rng, device)
            clean = clean if camera.colours == 3 else clean.mean(1, keepdim=True)
            problem = camera.problem(clean, rng, generator)
            start = camera.inverse(problem.frames)
        if rng.random() < _SECOND_PASS_SHARE:  # it must also improve on a good picture
            with torch.no_grad():
                first = unrolled.steps(network, problem, start, int(rng.integers(16)))
                (start,) = deque(islice(first, int(rng.integers(2, STEPS + 1))), 1)
            torch.clear_autocast_cache()  # weights that it cast just now have no gradient
        pictures = unrolled.steps(network, problem, start, 8 * int(rng.integers(2)))
        errors = (
            weight * (((x - clean).square().mean((1, 2, 3)) + _LEAST_SQUARED_ERROR) ** 0.25).mean()
            for weight, x in zip(_STEP_WEIGHTS, pictures, strict=True)
            if weight
        )
        return torch.stack(list(errors)).sum().div(_USUAL_SQUARED_ERROR**0.25)
