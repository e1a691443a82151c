"""White balance: the amplitude that each colour has where there is no sample."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from unlensed.reconstruction.holograms import Holograms

_BLOCK_PX, _MOST_BLOCKS = 4, 128  # each way
_BRIGHT_QUANTILE, _ALIKE, _STEPS = 0.93, 0.03, 8
# Of the background's amplitude. A slide and its cover glass reflect 8 to 16 % of the light.
_CLEAR_GLASS = 0.9


def clear_amplitudes(fields: Tensor, upsample: int = 1) -> np.ndarray:
    """Those of the brightest level that much of (2, colour, y, x) has in common."""
    block = min(_BLOCK_PX * upsample, *fields.shape[-2:])
    stride = max(block, max(fields.shape[-2:]) // _MOST_BLOCKS)
    rows = fields.unfold(2, block, stride).movedim(4, 0).square().sum((0, 1))
    blocks = rows.unfold(2, block, stride).sum(3) / block**2
    amplitudes = np.sqrt(blocks.flatten(1).cpu().numpy().clip(1e-12))
    brightness = np.log(amplitudes).mean(0)
    level = np.quantile(brightness, _BRIGHT_QUANTILE, method="nearest")
    # The very brightest places are ringing and noise, so this climbs to the nearest mode.
    for _ in range(_STEPS):
        alike = abs(brightness - level) < _ALIKE
        level = np.quantile(brightness[alike], 0.5, method="nearest")
    return np.asarray(np.median(amplitudes[:, alike], 1))


def background_share(holograms: Holograms) -> float | None:
    """The first frame's light over the background's, if there is a background."""
    if holograms.background is None:
        return None
    frame, background, *dark = (
        float(holograms.intensity(each).mean(dtype=np.float64))
        for each in (holograms.frames[0], holograms.background, holograms.dark)
        if each is not None
    )
    black = dark[0] if dark else holograms.black_level
    return (frame - black) / (background - black)


def white_of(clear: np.ndarray, by_background: Sequence[float]) -> tuple[np.ndarray, bool]:
    """Each colour's white, and whether it is the background's.

    The picture's own clear glass is trusted first, as lamps drift. Where even the clearest part is
    darker than the background, the sample fills the picture.
    """
    if len(by_background) and (clear < _CLEAR_GLASS * np.array(by_background)).any():
        return np.array(by_background), True
    return clear, False
