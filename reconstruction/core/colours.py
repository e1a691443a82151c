"""The intensity of light of one colour, from the pixels of a colour sensor that see it."""

from dataclasses import dataclass

import cv2
import numpy as np

from unlensed.reconstruction.core.pixels import mosaic_site

# A pixel with less of the brightest one's light is mostly noise, stray light and errors of the
# black level. At this share, its shot noise is 1.6 times as large once its gain is made up.
_LIT_SHARE = 0.4
_SAMPLED_ROWS = 128
_DIAGONALS = (0, 3), (1, 2)
# Cubic interpolation half way between samples, which keeps fine fringes that linear would blur.
_CUBIC = np.array([-1, 0, 9, 16, 9, 0, -1], np.float32) / 16
_CHECKERED = np.zeros((7, 7), np.float32)
for _u, _v in np.ndindex(4, 4):  # the same, on the diagonal lattice of a chessboard's white squares
    _CHECKERED[_u + _v, _u - _v + 3] = _CUBIC[2 * _u] * _CUBIC[2 * _v]
_CHECKERED[3, 3] = 1


@dataclass(frozen=True)
class LitPixels:
    """How to merge the colours of one set of frames, its dark and background included."""

    weights: tuple[float, ...]
    """Of red, green and blue, or of a mosaic's four sites. Zero for those that see too little."""
    black_level: float = 0.0

    @classmethod
    def of(
        cls, frame: np.ndarray, dark: np.ndarray | None = None, black_level: float = 0.0
    ) -> "LitPixels":
        """Judged by one RGB frame or mosaic."""
        levels = _levels(frame)
        if dark is not None:
            black_level = float(np.mean(_levels(dark)))
        levels = levels - black_level
        if not levels.max() > 0:
            levels = np.ones_like(levels)
        lit = levels >= _LIT_SHARE * levels.max()
        if frame.ndim == 3:
            return cls(tuple((lit / lit.sum()).tolist()))
        if not any(lit[list(pair)].all() for pair in _DIAGONALS):
            lit = np.arange(4) == levels.argmax()
        gains = np.divide(levels.max(), levels, out=np.zeros(4), where=lit)
        return cls(tuple(gains.tolist()), black_level)

    @classmethod
    def coloured(cls, colour: str, bayer: str) -> "LitPixels":
        """The sites of a mosaic that are behind one filter: R, G or B."""
        return cls(tuple(float(site == colour) for site in bayer))

    def merged(self, pixels: np.ndarray) -> np.ndarray:
        """As float32 (y, x). A grey image that goes with RGB frames stays as it is."""
        if len(self.weights) == 3:
            if pixels.ndim == 2:
                return pixels
            return cv2.transform(pixels.astype(np.float32, copy=False), np.array([self.weights]))
        image: np.ndarray = np.zeros(pixels.shape, np.float32)
        lit = [site for site, weight in enumerate(self.weights) if weight]
        for site in lit:
            image[mosaic_site(site)] = pixels[mosaic_site(site)]
            image[mosaic_site(site)] -= self.black_level
            image[mosaic_site(site)] *= self.weights[site]
        if len(lit) == 1:
            image = cv2.sepFilter2D(image, -1, _CUBIC, _CUBIC)
        elif len(lit) == 2:
            image = cv2.filter2D(image, -1, _CHECKERED)
        elif len(lit) == 3:  # the kernel meets only the whole diagonal there
            gap = mosaic_site(self.weights.index(0))
            image[gap] = cv2.filter2D(image, -1, _CHECKERED)[gap]
        image += self.black_level
        return image


def _levels(image: np.ndarray) -> np.ndarray:
    """The mean of each colour, or of each of a mosaic's sites, from a sample of the rows."""
    step = max(len(image) // _SAMPLED_ROWS, 1)
    if image.ndim == 3:
        return np.asarray(image[::step].mean((0, 1), np.float64))
    sites = (image[mosaic_site(number)][::step] for number in range(4))
    return np.array([each.mean(dtype=np.float64) if each.size else 0.0 for each in sites])
