"""Varied FZA cameras, and noisy frames from them, for a prior to learn from."""

import copy
import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core.compute import upload
from unlensed.reconstruction.fza.linear import LinearInverse
from unlensed.reconstruction.fza.noise import colour_noise
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.unrolled import Problem

_NOISES, _USUAL_MEAN = (5e-4, 0.4), 0.42
_PITCH_UM, _DISTANCE_OVER_GAP = 14.0, 100
_SIDES_PX = {(160, 86): 0.5, (160, 94): 0.25, (128, 86): 0.12, (86, 86): 0.13}  # sensor, object
_PHASES = {(0, 90): 0.7, (0,): 0.13, (0, 90, 180, 270): 0.09, (0, 180): 0.04, (0, 120, 240): 0.04}
_MONO_SHARE, _IDEAL_SHARE, _DIFFUSER_SHARE = 0.08, 0.05, 0.04
# Cameras scatter about the MLDM paper's: the finest detail whose zones reach the sensor, in cycles
# a pixel, and the gap.
_DETAIL, _GAP_UM = 0.155, 3000.0


@dataclass(frozen=True)
class Camera:
    """Its operator and linear inverse take a batch of pictures."""

    operator: Operator
    inverse: LinearInverse
    colours: int

    @classmethod
    def drawn(cls, rng: np.random.Generator, device: torch.device) -> "Camera":
        shadows = _bench(rng)
        inverse = LinearInverse(Operator(shadows, device))
        inverse.operator = operator = copy.copy(inverse.operator)
        operator.transfer = operator.transfer[:, None]
        return cls(operator, inverse, shadows.colours)

    def problem(
        self, pictures: Tensor, rng: np.random.Generator, generator: torch.Generator
    ) -> Problem:
        """The frames of these pictures, whose noise is known about as well as a fit knows it."""
        frames, count = self.operator.forward(pictures), len(pictures)

        def each(values: np.ndarray) -> Tensor:
            return upload(values.astype(np.float32), frames.device)[:, None, None, None]

        def sometimes(chance: float, most: float) -> Tensor:
            return each((rng.random(count) < chance) * rng.uniform(0, most, count))

        def normal(*shape: int) -> Tensor:
            return torch.randn(
                len(frames), count, *shape, generator=generator, device=frames.device
            )

        colours, height, width = frames.shape[2:]
        brightness = pictures.mean((2, 3), keepdim=True) + 0.03
        error = normal(colours, height, width) * (brightness / brightness.mean(1, True)).sqrt()
        error += sometimes(0.15, 1.2) * (error - error.mean(2, True))  # as unmixed colours have
        pattern = normal(1, height, width) + sometimes(0.4, 0.4) * normal(1, 1, width)
        error += sometimes(0.3, 2) ** 2 * pattern + sometimes(0.1, 0.3) * normal(colours, height, 1)
        # What a model gets slightly wrong: each shadow's place, across the sensor.
        across = torch.linspace(-1, 1, width, device=frames.device)
        moved = frames.diff(dim=-1, append=frames[..., -1:]) * (normal(1, 1, 1) * across)
        error += sometimes(0.25, 1) * moved / _rms(moved)
        usual = rng.lognormal(math.log(0.055), 0.8, count)
        any_noise = np.exp(rng.uniform(math.log(_NOISES[0]), math.log(_NOISES[1]), count))
        level = each(np.where(rng.random(count) < 0.85, usual, any_noise))
        level *= (
            pictures.mean((1, 2, 3), True) / _USUAL_MEAN
        ) ** 0.5  # less light, less shot noise
        error *= level.clamp(*_NOISES) / _rms(error)
        noise = colour_noise(error) * each(rng.lognormal(0, 0.07, count)).view(-1, 1)
        return Problem(self.operator, frames + error, noise)


def _rms(frames: Tensor) -> Tensor:
    return frames.square().mean((0, 2, 3, 4), keepdim=True).sqrt() + 1e-9


def _bench(rng: np.random.Generator) -> Shadows:
    (side, lit), phases = (
        list(choices)[rng.choice(len(choices), p=list(choices.values()))]
        for choices in (_SIDES_PX, _PHASES)
    )
    scatter, ideal = rng.choice((0.15, 0.5)), rng.random() < _IDEAL_SHARE
    detail = min(_DETAIL * rng.lognormal(0, scatter) * (2.5 if ideal else 1), 0.5)
    gap_um = _GAP_UM * rng.lognormal(0, scatter)
    plate = Plate(
        r1_um=_PITCH_UM * math.sqrt(side / 2 / detail),
        gap_um=gap_um,
        distance_um=_DISTANCE_OVER_GAP * gap_um,
        phases_deg=phases,
        aperture_um=None if rng.random() < 0.15 else _PITCH_UM * side * rng.uniform(1, 1.7),
        object_size_um=_DISTANCE_OVER_GAP * _PITCH_UM * lit,
        plate="ideal" if ideal else "binary",
    )
    frame = np.zeros((side, side) if rng.random() < _MONO_SHARE else (side, side, 3), np.float32)
    psfs = [_caustics(side, rng) for _ in phases] if rng.random() < _DIFFUSER_SHARE else None
    return Shadows([frame] * len(phases), _PITCH_UM, plate, psfs=psfs)


def _caustics(side: int, rng: np.random.Generator) -> np.ndarray:
    """The PSF of a diffuser: thin bright lines within an aperture."""
    field = cv2.GaussianBlur(rng.standard_normal((side, side)), (0, 0), rng.uniform(2, 5))
    lines = np.exp(-((8 * field / field.std()) ** 2)) * rng.random((side, side)) ** 4
    lines = np.pad(lines[: side // 2, : side // 2], side // 4)
    return cv2.GaussianBlur(lines, (0, 0), rng.uniform(0.5, 1.2)).astype(np.float32)
