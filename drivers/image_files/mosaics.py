"""Bayer patterns, and frames that are not the plain grey pictures their files call them."""

import numpy as np

PATTERNS = "RGGB", "GRBG", "GBRG", "BGGR"
_SAMPLED_ROWS, _LEAST_SIDE_PX, _BANDS = 64, 16, 4
# A grey sensor's four readout chains differ by a few per cent, as do a colour sensor's two greens.
_ALIKE, _COLOURED = 0.12, 0.2
_NOISIER = 3.0  # the low byte of 10 to 16 bits changes at least this much more than the high one


def shifted(bayer: str, top: int, left: int) -> str:
    """The pattern of a part that begins at this pixel."""
    return "".join(bayer[(k // 2 + top) % 2 * 2 + (k + left) % 2] for k in range(4))


def apparent_mosaic(frame: np.ndarray, black_level: float = 0.0) -> str | None:
    """RGGB or GRBG if this grey frame is a colour sensor's. Red and blue may be swapped.

    All over such a frame, the two greens of each four pixels are alike, and another pixel differs.
    """
    if frame.ndim != 2 or min(frame.shape) < _LEAST_SIDE_PX:
        return None
    cells = _sampled_cells(frame)
    bands = np.array([each.mean((0, 2)).ravel() for each in np.array_split(cells, _BANDS)])
    bands = np.maximum(bands - black_level, 0)
    brightest = bands.max(1)
    if np.count_nonzero(np.ptp(bands, axis=1) > _COLOURED * brightest) < _BANDS - 1:
        return None
    levels = bands.mean(0) / brightest.mean()
    greens = {"RGGB": levels[[1, 2]], "GRBG": levels[[0, 3]]}
    alike = [name for name, pair in greens.items() if np.ptp(pair) < _ALIKE]
    return max(alike, key=lambda name: greens[name].mean(), default=None)


def apparent_packing(frame: np.ndarray) -> str | None:
    """Pixel formats to suggest, if this 8-bit frame is the bytes of deeper pixels.

    One column in every 2, 3 or 5 then holds the low bits, and so is far noisier in every row.
    """
    if frame.ndim != 2 or frame.dtype != np.uint8 or min(frame.shape) < _LEAST_SIDE_PX:
        return None
    top = (len(frame) // 2 - _SAMPLED_ROWS // 2) if len(frame) > _SAMPLED_ROWS else 0
    rows = frame[top : top + _SAMPLED_ROWS].astype(np.int16)
    changes = np.abs(rows[2:] - rows[:-2])
    by_column = np.array([changes[parity::2].mean(0) for parity in range(2)])
    names = {2: "Mono16 or SRGGB12", 3: "Mono12p or SRGGB12_CSI2P", 5: "Mono10p or SRGGB10_CSI2P"}
    for period, suggestion in names.items():
        phases = np.array([by_column[:, k::period].mean(1) for k in range(period)])
        noisiest, calmest = phases[phases.sum(1).argmax()], phases[phases.sum(1).argmin()]
        if (noisiest > _NOISIER * calmest + 2).all():
            return None if period == 2 and apparent_mosaic(frame) else suggestion
    return None


def _sampled_cells(frame: np.ndarray) -> np.ndarray:
    """As (row of cells, 2, column of cells, 2)."""
    height, width = (side // 2 for side in frame.shape)
    pairs = frame[: 2 * height].reshape(height, 2, -1)[:: max(height // _SAMPLED_ROWS, 1)]
    return pairs[..., : 2 * width].reshape(len(pairs), 2, width, 2).astype(np.float32)
