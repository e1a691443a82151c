"""Parts that the networks share."""

from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

_TILE_VALUES = {"cpu": 8_000_000}  # in the widest layer
_DEVICE_TILE_VALUES = 400_000_000


def convolution(before: int, after: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(before, after, 3, stride, padding=1)


def zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """For the end of a residual branch, so that training starts from the identity."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def keep_signal(*chains: nn.Module) -> None:
    """He's starting weights. torch's default fades the signal in a deep chain of ReLUs."""
    for layer in (layer for chain in chains for layer in chain.modules()):
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")


def double_convolution(before: int, after: int) -> nn.Sequential:
    return nn.Sequential(
        convolution(before, after), nn.ReLU(True), convolution(after, after), nn.ReLU(True)
    )


def up_and_add(layer: nn.ConvTranspose2d, x: Tensor, skip: Tensor) -> Tensor:
    """skip + layer(x), for a 2 × 2 layer of stride 2. It may overwrite `skip`.

    As one matrix product, that is several times faster on a CPU.
    """
    if torch.is_grad_enabled():
        return torch.add(layer(x), skip)
    assert layer.bias is not None
    batch, _, height, width = x.shape
    matrix = layer.weight.permute(2, 3, 1, 0).flatten(0, 2)
    cells = functional.linear(x.permute(0, 2, 3, 1), matrix, layer.bias.repeat(4))
    pixels = skip.permute(0, 2, 3, 1).contiguous()
    pixels.view(batch, height, 2, width, -1).add_(
        cells.view(batch, height, width, 2, -1).transpose(2, 3)
    )
    return pixels.permute(0, 3, 1, 2)


def soft_threshold(x: Tensor, threshold: Tensor) -> Tensor:
    return x.sign() * (x.abs() - threshold).relu()


def by_tiles(
    function: Callable[[Tensor], Tensor],
    x: Tensor,
    *,
    reach: int,
    stride: int,
    width: int,
    pause: Callable[[], None] = lambda: None,
) -> Tensor:
    """A convolutional `function` of any size of (batch, channel, y, x), in bounded memory.

    Each tile comes with all that its pixels can see, `reach`, and starts on a multiple of the
    coarsest level's `stride`, so the result is that of one call: there is no seam to blend.
    `width` is the channel count of the largest layer.
    """
    values = _TILE_VALUES.get(x.device.type, _DEVICE_TILE_VALUES)
    side = max(int((values / width) ** 0.5), 4 * reach)
    spans = [_spans(n, side, -(-reach // stride) * stride, stride) for n in x.shape[-2:]]

    def applied(tile: Tensor) -> Tensor:
        height, length = tile.shape[-2:]
        if height % stride or length % stride:
            tile = functional.pad(tile, (0, -length % stride, 0, -height % stride), "replicate")
        return function(tile.contiguous(memory_format=torch.channels_last))[..., :height, :length]

    if torch.is_grad_enabled() or len(spans[0]) == len(spans[1]) == 1:
        return applied(x)
    whole = None
    for (rows, seen_rows, kept_rows), (columns, seen_columns, kept_columns) in product(*spans):
        pause()
        part = applied(x[..., seen_rows, seen_columns])
        if whole is None:
            whole = part.new_empty(len(x), *x.shape[-2:], part.shape[1]).permute(0, 3, 1, 2)
        whole[..., rows, columns] = part[..., kept_rows, kept_columns]
    assert whole is not None
    return whole


def _spans(length: int, most: int, halo: int, stride: int) -> list[tuple[slice, slice, slice]]:
    """Equal runs: each one, what it sees, and where it lies in that."""
    count = -(-length // (most + 2 * halo * (length <= most + 2 * halo)))
    step = -(-length // (count * stride)) * stride
    spans = []
    for start in range(0, length, step):
        stop, first = min(start + step, length), max(start - halo, 0)
        spans.append(
            (slice(start, stop), slice(first, stop + halo), slice(start - first, stop - first))
        )
    return spans
