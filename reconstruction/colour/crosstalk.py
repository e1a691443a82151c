"""What a colour sensor's pixels see of the other two lights, and taking that out."""

from collections.abc import Sequence

import cv2
import numpy as np

from unlensed.reconstruction.core.colours import LitPixels

# Unmixing raises the noise by about the matrix's condition number.
_WORST_CONDITION = 10
_LEAST_SATURATED_PIXELS = 8


def crosstalk_matrix(numbers: Sequence[float]) -> np.ndarray:
    """From nine numbers, a row for each filter and a column for each light. Its diagonal is 1."""
    if len(numbers) != 9:
        raise ValueError(
            f"crosstalk is nine numbers, not {len(numbers)}: what red pixels read in red, green "
            "and blue light, then the same for green and for blue pixels"
        )
    matrix = np.reshape(np.array(numbers, float), (3, 3))
    if not is_separable(matrix):
        raise ValueError(
            "with that crosstalk the three lights cannot be told apart; each must be brightest in "
            "its own pixels, with the rows and the columns in the order red, green, blue"
        )
    return matrix / matrix.diagonal()


def is_separable(matrix: np.ndarray) -> bool:
    own = matrix.diagonal()
    if not ((own > 0).all() and (matrix.argmax(0) == np.arange(3)).all()):
        return False
    return bool(np.linalg.cond(matrix / own) < _WORST_CONDITION)


def own_plane(pixels: np.ndarray, colour: int) -> np.ndarray:
    """One colour of an RGB frame. A grey frame holds no other."""
    return np.ascontiguousarray(pixels[..., colour]) if pixels.ndim == 3 else pixels


def measured_crosstalk(
    lit: Sequence[np.ndarray], bayer: str | None, dark: np.ndarray | float
) -> tuple[float, ...]:
    """From RGB frames or mosaics under red, green and blue light alone."""
    is_frame = isinstance(dark, np.ndarray) and dark.ndim == lit[0].ndim
    black = _colour_levels(np.asarray(dark), bayer) if is_frame else np.mean(dark)
    matrix = np.transpose([_colour_levels(image, bayer) - black for image in lit])
    if not is_separable(matrix):
        raise ValueError(
            "each light must be brightest in the pixels of its own colour; check the order of the "
            "lights, and the Bayer pattern"
        )
    return tuple((matrix / matrix.diagonal()).round(4).ravel().tolist())


def _colour_levels(image: np.ndarray, bayer: str | None) -> np.ndarray:
    """The mean of the red, the green and the blue pixels."""
    if not bayer:
        return np.asarray(image.mean((0, 1), np.float64))
    return np.array([image[_sites(image.shape, bayer, c)].mean(dtype=np.float64) for c in range(3)])


def unmixed(
    image: np.ndarray,
    colour: int,
    bayer: str | None,
    crosstalk: Sequence[float],
    dark: np.ndarray | float,
) -> np.ndarray:
    """What one light gave above the dark, as float32 (y, x), from an RGB frame or a mosaic.

    Of a mosaic, only that colour's own pixels are kept, and the others are zero.
    """
    shares = np.linalg.inv(crosstalk_matrix(crosstalk))[colour] if crosstalk else np.eye(3)[colour]
    above = image.astype(np.float32)
    above -= np.atleast_3d(dark) if image.ndim == 3 else dark
    if bayer:
        own, raw = _sites(image.shape, bayer, colour), image
        light = above * np.float32(shares[colour])
        for other in (other for other in range(3) if other != colour and shares[other]):
            between = LitPixels.coloured("RGB"[other], bayer).merged(above)
            cv2.scaleAdd(between, shares[other], light, light)
        light *= own
    else:
        light = np.asarray(cv2.transform(above, shares[None]), np.float32)
        own, raw = np.array(True), image[..., colour]
    # Saturation is known by its flat top, which the subtractions have roughened.
    at_peak = own & (raw == raw.max(where=own, initial=raw.min()))
    top = None
    if np.count_nonzero(at_peak) > _LEAST_SATURATED_PIXELS:
        top = light[at_peak] = np.float32(np.median(light[at_peak]))
    return light.clip(0, top, out=light)


def _sites(shape: tuple[int, ...], bayer: str, colour: int) -> np.ndarray:
    cell = np.reshape([letter == "RGB"[colour] for letter in bayer], (2, 2))
    return np.tile(cell, (shape[0] // 2 + 1, shape[1] // 2 + 1))[: shape[0], : shape[1]]
