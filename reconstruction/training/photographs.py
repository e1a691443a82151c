"""Patches of photographs, dead-leaves pictures and charts, cut on the device."""

import math
import string
from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core.compute import upload

PATCH_PX, _CHART_PX, _LEAVES_PX = 64, 192, 256
_SHORT_SIDES_PX = 420, 300, 220, 170, 130, 100  # an FZA picture holds a whole scene in few pixels
_MOST_DRAWN, _LEAF_SHARE, _CHART_SHARE = 96, 0.06, 0.16
_POINTS_SHARE = 0.3  # of the charts
_LINEAR_SHARE, _SURROUND_SHARE = 0.2, 0.1
_MOST_BYTES = 4_000_000_000


class Photographs:
    def __init__(self, pictures: Iterable[np.ndarray], seed: int) -> None:
        """`pictures` are 8-bit RGB."""
        scaled, size = list[np.ndarray](), 0
        self.count = 0
        for picture in pictures:
            scales = _scales(picture)
            scaled += scales
            self.count += bool(scales)
            size += sum(each.nbytes for each in scales)
            if size > _MOST_BYTES:
                raise ValueError(
                    f"the pictures fill over {_MOST_BYTES / 1e9:g} GB; use {self.count - 1}"
                )
        if not self.count:
            raise ValueError(f"there is no picture of at least {PATCH_PX} pixels each way")
        rng, drawn = np.random.default_rng(seed), range(min(_MOST_DRAWN, self.count))
        kinds = scaled, [dead_leaves(scaled, rng) for _ in drawn], [chart(rng) for _ in drawn]
        shares = 1 - _LEAF_SHARE - _CHART_SHARE, _LEAF_SHARE, _CHART_SHARE
        self._chances = np.concatenate(
            [
                np.full(len(kind), share / len(kind))
                for kind, share in zip(kinds, shares, strict=True)
            ]
        )
        every = [picture for kind in kinds for picture in kind]
        self._shapes = np.array([picture.shape[:2] for picture in every])
        self._starts = np.cumsum([0, *self._shapes.prod(1)[:-1]])
        pixels = np.concatenate([picture.reshape(-1, 3) for picture in every])
        self._pixels = cache(torch.from_numpy(pixels).to)

    def patches(
        self, count: int, side: int, rng: np.random.Generator, device: torch.device
    ) -> Tensor:
        """(count, colour, y, x), varied in tone and colour, and scaled so that white is about 1."""

        def each(values: np.ndarray) -> Tensor:
            return upload(values.astype(np.float32), device).view(count, -1, 1, 1)

        # The busier of two, as blank sky teaches little.
        first, second = self._crops(2 * count, side, rng, device).chunk(2)
        busy = [x.diff(dim=2).abs().mean((1, 2, 3), keepdim=True) for x in (first, second)]
        x = torch.where(busy[0] > busy[1], first, second)
        linear = np.where(rng.random(count) < _LINEAR_SHARE, 2.2, 1)
        x = x ** each(linear * rng.lognormal(0, 0.15, count))
        x = torch.lerp(x.mean(1, keepdim=True), x, each(rng.uniform(0.5, 1.1, count))).clamp(min=0)
        x = x * each(rng.lognormal(0, 0.06, (count, 3)))
        # Without the object's size, the picture holds a dark surround.
        margins = rng.integers(0, side // 3, (count, 4)) * (
            rng.random((count, 1)) < _SURROUND_SHARE
        )
        top, bottom, left, right = each(margins).split(1, 1)
        place = torch.arange(side, device=device)
        x = x * ((left <= place) & (place < side - right))
        x = x * ((top <= place) & (place < side - bottom)).mT
        smooth = functional.avg_pool2d(x, 4).flatten(1)
        white = smooth.topk(smooth.shape[1] // 100).values[:, -1].maximum(smooth.amax(1) / 2)
        return torch.div(x * each(rng.uniform(0.7, 1.08, count)), white.view(-1, 1, 1, 1) + 0.02)

    def _crops(
        self, count: int, side: int, rng: np.random.Generator, device: torch.device
    ) -> Tensor:
        """Mirrored and transposed at random. A small picture is mirrored at its edge."""
        chosen = rng.choice(len(self._chances), count, p=self._chances)
        shapes = self._shapes[chosen][..., None]
        places = rng.integers((shapes - side).clip(0) + 1) + np.arange(side)
        places = np.minimum(places, 2 * shapes - 1 - places)
        places = np.where(rng.random((count, 2, 1)) < 0.5, places, places[..., ::-1])
        places[:, 0] = self._starts[chosen, None] + places[:, 0] * shapes[:, 1]
        places = np.where(rng.random((count, 1, 1)) < 0.25, places[:, ::-1], places)
        colours = np.tile(np.arange(3), (count, 1))
        colours = np.where(rng.random((count, 1)) < 0.15, rng.permuted(colours, axis=1), colours)
        rows, columns = upload(places, device)[:, :, None, None].unbind(1)
        order = upload(colours, device)[..., None, None]
        return self._pixels(device)[rows.mT + columns, order] / 255


def chart(rng: np.random.Generator) -> np.ndarray:
    """Lettering, bars, patches and points on a plain ground, as test targets have them."""
    fine, plain = 4 * _CHART_PX, rng.random() < 0.6
    ground = rng.choice((0, 0, 255)) if plain else rng.integers(256, size=3)
    canvas = np.full((fine, fine, 3), ground, np.uint8)
    kinds, count = rng.choice(4, rng.integers(1, 4)), rng.integers(20, 90)
    only_points = rng.random() < _POINTS_SHARE
    if only_points:
        canvas[:], ground, plain, kinds, count = 0, 0, True, np.array([3]), rng.integers(6, 60)
    for kind in rng.choice(kinds, count):
        ink = (np.full(3, 255 - ground) if plain else rng.integers(256, size=3)).tolist()
        corner, width = (
            rng.integers(-30, fine, 2),
            int(4 + rng.exponential(2 if only_points else 8)),
        )
        if kind == 0:
            word = "".join(rng.choice(list(string.ascii_letters + string.digits), 5))
            font, size = int(rng.integers(5)), width / 4
            cv2.putText(canvas, word, corner.tolist(), font, size, ink, width // 2 + 1)
        elif kind == 1:
            across = rng.permutation(2)
            for bar in range(3):
                near = corner + 2 * bar * width * across
                far = near + width * (5 - 4 * across) - 1
                cv2.rectangle(canvas, near.tolist(), far.tolist(), ink, cv2.FILLED)
        elif kind == 2:
            far = corner + rng.integers(20, 160, 2)
            cv2.rectangle(canvas, corner.tolist(), far.tolist(), ink, cv2.FILLED)
        else:
            cv2.circle(canvas, corner.tolist(), width - 2, ink, cv2.FILLED)
    return cv2.resize(canvas, (_CHART_PX, _CHART_PX), interpolation=cv2.INTER_AREA)


def dead_leaves(palettes: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Shapes that hide each other, with the r⁻³ sizes that make a picture scale-free.

    Their colours and a faint texture come from `palettes`.
    """
    side, fine = _LEAVES_PX, 3 * _LEAVES_PX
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
