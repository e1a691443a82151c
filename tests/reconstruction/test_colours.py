"""Light of one colour on a colour sensor, and the still part of a movie."""

import numpy as np
import pytest

from unlensed.reconstruction.core.colours import LitPixels
from unlensed.reconstruction.core.still_background import median_background

Y, X = np.mgrid[:64, :80]
FRINGES = 1000 + 300 * np.cos(0.5 * X + 0.3 * Y)
STRAY = 40 * np.random.default_rng(0).random(X.shape)
INSIDE = np.s_[4:-4, 4:-4]


@pytest.mark.parametrize(
    ("gains", "within"),
    [
        ([[0.05, 1], [1, 0.2]], 5),
        ([[1, 0.2], [0.05, 1]], 5),
        ([[0.1, 0.02], [1, 0.1]], 10),
        ([[0.05, 0.6], [0.6, 1]], 5),
        ([[0.6, 1], [1, 0.5]], 2),
    ],
)
def test_a_mosaic_gives_the_fringes_that_its_lit_pixels_see(gains, within):
    gains = np.tile(gains, (32, 40))
    mosaic = np.rint(FRINGES * gains + STRAY * (gains < 0.3) + 256).astype(np.uint16)
    dark = np.full_like(mosaic, 256)
    for lit in LitPixels.of(mosaic, black_level=256), LitPixels.of(mosaic, dark):
        assert np.abs(lit.merged(mosaic) - 256 - FRINGES)[INSIDE].max() < within
        assert lit.merged(dark) == pytest.approx(dark)


def test_an_rgb_frame_leaves_out_the_colours_that_see_nothing():
    frame = np.dstack([STRAY, FRINGES, 0.8 * FRINGES])
    assert LitPixels.of(frame).merged(frame) == pytest.approx(0.9 * FRINGES)


def test_one_colour_of_a_mosaic_can_be_chosen():
    mosaic = np.tile([[1, 2], [3, 1]], (8, 8)).astype(np.uint8)
    assert LitPixels.coloured("R", "GBRG").merged(mosaic) == pytest.approx(np.full((16, 16), 3))


@pytest.mark.parametrize("count", [3, 10, 100_000])
def test_the_median_leaves_out_what_moves_and_reads_few_frames(count):
    still, asked = FRINGES.astype(np.uint16), []

    def read(number):
        asked.append(number)
        return np.where(number * 10 // count == X // 8, 0, still).astype(np.uint16)

    np.testing.assert_array_equal(median_background(read, count), still)
    assert (asked[0], asked[-1]) == (0, count - 1)
    assert len(asked) < 64
