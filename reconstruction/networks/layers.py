"""Parts that the networks share."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlensed.reconstruction.core.tiling import Span, spans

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


def activated(layer: nn.Conv2d, x: Tensor, bias: Tensor) -> Tensor:
    """ReLU(layer(x) + each sample's bias). A lone sample's joins the layer's own."""
    if len(x) > 1:
        return convolved(layer, x).add_(bias[..., None, None]).relu_()
    return convolved(layer, x, bias[0]).relu_()


def convolved(layer: nn.Conv2d, x: Tensor, more_bias: Tensor | float = 0) -> Tensor:
    """Channels that x lacks count as zeros, and cost nothing."""
    assert layer.bias is not None
    weight = layer.weight[:, : x.shape[1]]
    return functional.conv2d(x, weight, layer.bias + more_bias, padding=layer.padding)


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
    """A convolutional `function` of any size of (batch, channel, y, x), in bounded memory."""
    parts = tiles(x.shape[-2:], x.device, reach=reach, stride=stride, width=width)
    if len(parts) == 1:
        return on_whole_strides(function, x, stride)
    whole = None
    for down, across in parts:
        pause()
        part = on_whole_strides(function, x[..., down.seen, across.seen], stride)
        if whole is None:
            whole = part.new_empty(len(x), *x.shape[-2:], part.shape[1]).permute(0, 3, 1, 2)
        kept = down.within_seen(down.kept), across.within_seen(across.kept)
        whole[..., down.kept, across.kept] = part[..., *kept]
    assert whole is not None
    return whole


def tiles(
    shape: Sequence[int], device: torch.device, *, reach: int, stride: int, width: int
) -> list[tuple[Span, ...]]:
    """The rows and columns of each tile for a convolutional network; one tile for training.

    Each comes with all that its pixels can see, `reach`, and starts on a multiple of the coarsest
    level's `stride`, so the result is that of one call: there is no seam to blend. `width` is the
    channel count of the largest layer.
    """
    values = _TILE_VALUES.get(device.type, _DEVICE_TILE_VALUES)
    side = max(shape) if torch.is_grad_enabled() else max(int((values / width) ** 0.5), 4 * reach)
    margin = math.ceil(reach / stride) * stride
    return list(product(*(_spans(n, side, margin, stride) for n in shape)))


def on_whole_strides(function: Callable[[Tensor], Tensor], x: Tensor, stride: int) -> Tensor:
    """`function` of x, whose edges are repeated up to a multiple of `stride`."""
    height, length = x.shape[-2:]
    if height % stride or length % stride:
        x = functional.pad(x, (0, -length % stride, 0, -height % stride), "replicate")
    return function(x.contiguous(memory_format=torch.channels_last))[..., :height, :length]


def _spans(length: int, most: int, margin: int, stride: int) -> list[Span]:
    """Equal tiles of about `most` pixels, or one if it would be no larger than a tile's view."""
    count = 1 if length <= most + 2 * margin else math.ceil(length / most)
    step = math.ceil(length / (count * stride)) * stride
    return spans([*range(0, length, step), length], margin)
