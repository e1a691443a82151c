"""Total variation: its proximal step, and the gradient of its smoothed form."""

import math

import torch

from unlensed.reconstruction.core.compute import row_blocks, zeros

_DUAL_STEP = 0.2
_DUAL_DAMPING = 1.3
_STEPS = 2


class TotalVariation:
    """Moves v towards argmin ½‖x − v‖² + τ Σ |∇x|, with one length over all planes and axes.

    Each call takes two dual steps from where the last call ended. An inexact step of this kind
    makes momentum diverge, so the dual is damped, which rounds |∇x| off below 1.5 τ (Huber).
    """

    def __init__(self, like: torch.Tensor, weight: float, damping: float = _DUAL_DAMPING) -> None:
        planes, height, width = like.shape
        self.weight, self._damping = weight, damping
        # Each with a zero line at both ends, as nothing flows through the border.
        self._down = zeros((planes, height + 1, width), like.device)
        self._across = zeros((planes, height, width + 1), like.device)

    def apply_(self, image: torch.Tensor) -> None:
        if not self.weight:
            return
        height = image.shape[1]
        for _ in range(_STEPS):
            carried = None
            for rows in row_blocks(image):
                # One row more, before this block's update changes it.
                more = slice(rows.start, min(rows.stop + 1, height))
                x = self._with_divergence(image[:, more], more)
                if carried is not None:
                    x[:, 0] = carried
                carried = x[:, -1]
                self._ascend(x, rows)
        for rows in row_blocks(image):
            self._with_divergence(part := image[:, rows], rows, out=part)

    def _with_divergence(
        self, x: torch.Tensor, rows: slice, out: torch.Tensor | None = None
    ) -> torch.Tensor:
        x = torch.add(x, self._down[:, rows.start + 1 : rows.stop + 1], out=out)
        x -= self._down[:, rows]
        x += self._across[:, rows, 1:]
        x -= self._across[:, rows, :-1]
        return x

    def _ascend(self, x: torch.Tensor, rows: slice) -> None:
        down, across = self._down[:, rows.start + 1 : rows.stop + 1], self._across[:, rows, 1:]
        count = rows.stop - rows.start
        down[:, : x.shape[1] - 1].add_(x[:, 1:] - x[:, :-1], alpha=_DUAL_STEP)
        across[..., :-1].add_(x[:, :count, 1:] - x[:, :count, :-1], alpha=_DUAL_STEP)
        squared = down[0] * down[0]
        for part in (*down[1:], *across):
            squared.addcmul_(part, part)
        scale = squared.clamp_(min=(self._damping * self.weight) ** 2).rsqrt_().mul_(self.weight)
        down *= scale
        across *= scale


class SmoothVariation:
    """Σ √(|∇x|² + δ²), with one length over all planes and axes.

    Its curvature is at most `laplacian_response` / δ.
    """

    def __init__(self, shape: tuple[int, int, int], delta: float, device: torch.device) -> None:
        planes, height, width = shape
        self._delta, self._image = delta, zeros(shape, device)
        # Each with a zero line at both ends, as nothing flows through the border.
        self._down = zeros((planes, height + 1, width), device)
        self._across = zeros((planes, height, width + 1), device)

    def gradient(self, image: torch.Tensor) -> torch.Tensor:
        """It holds until the next call."""
        x, down, across = self._image.copy_(image), self._down[:, 1:], self._across[..., 1:]
        torch.sub(x[:, 1:], x[:, :-1], out=down[:, :-1])
        torch.sub(x[..., 1:], x[..., :-1], out=across[..., :-1])
        scale = x[0].fill_(self._delta**2)
        for part in (*down, *across):
            scale.addcmul_(part, part)
        down *= scale.rsqrt_()
        across *= scale
        return torch.sub(self._down[:, :-1], down, out=x).add_(self._across[..., :-1]).sub_(across)


def laplacian_response(shape: tuple[int, int], device: torch.device) -> torch.Tensor:
    """Of the differences between neighbours and then their adjoint, at each frequency."""
    down, across = (
        (torch.fft.fftfreq(n, device=device) * math.pi).sin_().square_().mul_(4) for n in shape
    )
    return torch.add(down[:, None], across)
