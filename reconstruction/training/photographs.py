"""Training data for the FZA prior: to take noise off photographs and dead-leaves pictures."""

import math
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from unlensed.reconstruction.networks.denoiser import error_scale

PATCH_PX = 64
SIGMAS = 0.004, 1.0
_SHORT_SIDES_PX = 720, 480, 320, 210, 140  # an FZA picture holds a whole scene in few pixels
_LEAF_PICTURES, _LEAF_SHARE, _GREY_SHARE = 48, 0.2, 0.06
_MOST_BYTES = 4_000_000_000


class Photographs:
    """Denoising score matching: E ‖(Den(x + σn, σ) − x) / c(σ)‖², which for small σ is the
    variance-exploding loss E ‖σ s + n‖²."""

    def __init__(self, pictures: Iterable[np.ndarray], channels: int, seed: int) -> None:
        """`pictures` are 8-bit RGB. With six channels, each is two copies with their own noise."""
        self._copies = channels // 3
        self._pictures = list[np.ndarray]()
        count = 0
        size = 0
        for picture in pictures:
            scales = _scales(picture)
            self._pictures += scales
            count = count + bool(scales)
            size = size + sum(each.nbytes for each in scales)
            if size > _MOST_BYTES:
                raise ValueError(
                    f"the pictures fill over {_MOST_BYTES / 1e9:g} GB; use {count - 1}"
                )
        if not count:
            raise ValueError(f"there is no picture of at least {PATCH_PX} pixels each way")
        rng = np.random.default_rng(seed)
        leaves = range(min(_LEAF_PICTURES, 2 * count))
        self._leaves = [dead_leaves(self._pictures, rng) for _ in leaves]
        self.coverage = {"sigma": SIGMAS}
        self.provenance: dict[str, Any] = {"data": f"{count} pictures, and dead leaves"}

    def loss(
        self, network: nn.Module, count: int, rng: np.random.Generator, device: torch.device
    ) -> Tensor:
        clean = np.stack([self._patch(rng) for _ in range(count)])
        sigma = np.exp(rng.normal(math.log(0.06), 0.9, count)).clip(*SIGMAS).astype(np.float32)
        noise = rng.standard_normal((count, self._copies, 3, PATCH_PX, PATCH_PX), np.float32)
        # A mono picture comes as three equal channels, so all its noise lies along grey.
        grey = rng.random(count) < _GREY_SHARE
        clean[grey] = clean[grey].mean(1, keepdims=True)
        noise[grey] = noise[grey][:, :, :1] / math.sqrt(3)
        target = torch.from_numpy(clean).repeat(1, self._copies, 1, 1).to(device)
        level = torch.from_numpy(sigma).to(device)
        spread = level[:, None, None, None]
        estimate = network(
            target + spread * torch.from_numpy(noise).flatten(1, 2).to(device), level
        )
        error: Tensor = (estimate - target) / error_scale(spread)
        return error.square().mean()

    def _patch(self, rng: np.random.Generator) -> np.ndarray:
        pool = self._leaves if rng.random() < _LEAF_SHARE else self._pictures
        # The busier of two, as blank sky teaches little.
        crops = (_crop(pool[rng.integers(len(pool))], PATCH_PX, rng) for _ in range(2))
        crop = max(crops, key=lambda each: cv2.norm(each[1:], each[:-1], cv2.NORM_L1))
        patch = np.rot90(crop, int(rng.integers(4)))[:, :: rng.choice((1, -1))].transpose(2, 0, 1)
        patch = patch[rng.permutation(3) if rng.random() < 0.25 else slice(None)] / np.float32(255)
        patch **= np.float32(rng.lognormal(0, 0.2))
        grey = patch.mean(0)
        patch = grey + (patch - grey) * np.float32(rng.uniform(0.4, 1.1))
        tinted = patch * rng.uniform(0.6, 1.15) * rng.lognormal(0, 0.06, (3, 1, 1))
        return np.asarray(tinted.clip(0, 1), np.float32)


def dead_leaves(
    palettes: list[np.ndarray], rng: np.random.Generator, side: int = 256
) -> np.ndarray:
    """Shapes that hide each other, with the r⁻³ sizes that make a picture scale-free.

    Their colours and a faint texture come from `palettes`.
    """
    fine = 3 * side
    canvas = np.zeros((fine, fine, 3), np.uint8)
    colours = palettes[rng.integers(len(palettes))].reshape(-1, 3)
    canvas[:], smallest = colours[0], rng.uniform(5, 24)
    count = int(1.2 * fine**2 / (2 * math.pi * smallest**2 * math.log(fine / smallest)) * 3)
    for radius in (smallest / np.sqrt(rng.random(count))).clip(max=fine / 4):
        colour = colours[rng.integers(len(colours))].tolist()
        centre = rng.uniform(0, fine, 2)
        stretch = rng.lognormal(0, 0.6)
        box = tuple(centre), (2 * radius * stretch, 2 * radius / stretch), rng.uniform(0, 180)
        if rng.random() < 0.5:
            cv2.ellipse(canvas, box, colour, cv2.FILLED)
        else:
            upright = box[0], box[1], box[2] * (rng.random() < 0.5)
            cv2.fillConvexPoly(canvas, cv2.boxPoints(upright).astype(np.int32), colour)
    leaves = cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA)
    texture = cv2.resize(
        palettes[rng.integers(len(palettes))], (side, side), None, 0, 0, cv2.INTER_AREA
    )
    share = rng.uniform(0.05, 0.4)
    return cv2.addWeighted(leaves, 1 - share, texture, share, 0)


def _scales(picture: np.ndarray) -> list[np.ndarray]:
    height, width = picture.shape[:2]
    short = min(height, width)
    sides = {min(side, short) for side in _SHORT_SIDES_PX} if short >= PATCH_PX else set()
    sizes = [(round(width * side / short), round(height * side / short)) for side in sorted(sides)]
    return [cv2.resize(picture, size, interpolation=cv2.INTER_AREA) for size in sizes]


def _crop(picture: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    top, left = (rng.integers(n - side + 1) for n in picture.shape[:2])
    return picture[top : top + side, left : left + side]
