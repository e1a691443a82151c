from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from tests.optics_reference import OPTICS, field_of, propagate, record
from unlensed.reconstruction import Holograms, reconstruct
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.holography.depth import all_in_focus, depth_stack
from unlensed.reconstruction.phase import line_profile, optical_path_nm
from unlensed.reconstruction.result import Reconstruction

Y, X = np.ogrid[:200, :300]


def as_result(field):
    return Reconstruction(torch.tensor(np.stack([field.real, field.imag]), dtype=torch.float32))


def test_optical_path_of_a_thick_cell_on_a_tilted_background():
    path_nm = 1200 * (1 - ((Y - 80) ** 2 + (X - 90) ** 2) / 60**2).clip(0) ** 2
    phase = 2 * np.pi * path_nm / 532 + 0.05 * X - 0.03 * Y + 1
    assert optical_path_nm(np.angle(np.exp(1j * phase)).astype("f4"), 0.532) == pytest.approx(
        path_nm, abs=0.5
    )


def test_a_line_profile_samples_between_pixels():
    places, values = line_profile((2.0 * X + 10 * Y), (10, 20), (40, 60))
    assert (places[-1], len(places)) == (50, 51)
    assert values == pytest.approx(np.linspace(220, 680, 51))


def test_two_depths_come_into_focus_in_one_image():
    near, far = (1.0 - ((Y - 100) ** 2 + (X - x) ** 2 < 25) for x in (80, 220))
    field = propagate(propagate(far, 120) * near, -60)
    layers = [layer.amplitude for layer in depth_stack(as_result(field), OPTICS, [-60, 60])]
    assert layers[0][90:110, 70:90] == pytest.approx(near[90:110, 70:90], abs=0.1)
    assert layers[1][90:110, 210:230] == pytest.approx(far[90:110, 210:230], abs=0.1)
    sharp, depth_um = all_in_focus(as_result(field), OPTICS, [-120, -60, 0, 60, 120])
    assert (depth_um[100, 80], depth_um[100, 220]) == (-60, 60)
    assert np.abs(sharp.amplitude - near * far)[90:110, np.r_[70:90, 210:230]].max() < 0.1


def test_dark_and_background_are_taken_out():
    holograms, _ = record("cells", [200], side=96)
    rng = np.random.default_rng(0)
    light, dark = rng.uniform(0.5, 1.5, (96, 96)), rng.uniform(100, 300, (96, 96))
    spoiled = replace(
        holograms,
        frames=[holograms.frames[0] * light + dark],
        dark=dark,
        background=900 * light + dark,
    )
    assert field_of(reconstruct(spoiled)) == pytest.approx(
        field_of(reconstruct(holograms)), abs=1e-4
    )


def test_an_unlit_corner_of_the_background_does_not_blow_up():
    background = np.ones((64, 64))
    background[:8, :8] = 0
    result = reconstruct(Holograms([background * 7], [100], OPTICS, background=background))
    assert result.amplitude == pytest.approx(np.ones((64, 64)), abs=1e-4)


@pytest.mark.parametrize("pattern", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_a_mosaic_is_reduced_as_opencv_would_demosaic_it(pattern):
    mosaic = np.random.default_rng(0).integers(0, 60_000, (20, 24), np.uint16)
    expected = cv2.cvtColor(mosaic, getattr(cv2, f"COLOR_Bayer{pattern}2RGB")).mean(2)
    assert one_channel(mosaic, pattern)[1:-1, 1:-1] == pytest.approx(expected[1:-1, 1:-1], abs=1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("method", ["asm", "multi-height", "compressive"])
def test_the_gpu_agrees_with_the_cpu(method):
    holograms, _ = record("cells", [400, 420, 440])
    on_gpu, on_cpu = (
        field_of(reconstruct(holograms, method, device=name)) for name in ("cuda", "cpu")
    )
    assert np.abs(on_gpu - on_cpu).mean() < 1e-3
