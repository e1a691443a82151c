"""Colour against independent optics."""

import numpy as np
import pytest
import torch

from tests import colour_reference as reference
from tests.colour_reference import CROSSTALK, LEVELS, error, holograms, mixed, mosaic, stained
from tests.optics_reference import field_of
from tests.pretend_gpu import PretendGpu
from unlensed.reconstruction import reconstruct
from unlensed.reconstruction.colour import one_height
from unlensed.reconstruction.colour.crosstalk import unmixed
from unlensed.reconstruction.core.saturation import saturated_share
from unlensed.reconstruction.holography import verdict
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.networks import weights
from unlensed.reconstruction.result import Reconstruction, unwatched

HEIGHTS_UM, ONE_UM = (300, 330, 380), (300,)
APART_PX = (1.6, -2.3), (0, 0), (-0.7, 3.2)


def test_each_colour_is_solved_at_its_wavelength_registered_and_white_balanced():
    frames, truth = stained(HEIGHTS_UM, offsets_px=APART_PX)
    result = reconstruct(holograms(frames, HEIGHTS_UM), device="cpu")
    assert result.amplitude.shape == (3, 96, 96)
    np.testing.assert_allclose(result.report["colour_offsets_down_right_px"], APART_PX, atol=0.1)
    assert error(result.amplitude, abs(truth)) < 0.02
    assert error(field_of(result), truth) < 0.05


@pytest.mark.parametrize(
    ("doubted", "reliable", "words"),
    [({0.638}, True, "check its wavelength"), ({0.638, 0.45}, False, "swapped with blue")],
)
def test_the_colours_vote_on_the_distance(monkeypatch, doubted, reliable, words):
    def other_focus_um(measurement):
        return 260.0 if measurement.optics.wavelength_um in doubted else None

    monkeypatch.setattr(verdict, "other_focus_um", other_focus_um)
    frames, _ = stained(HEIGHTS_UM, offsets_px=APART_PX)
    result = reconstruct(holograms(frames, HEIGHTS_UM), device="cpu")
    assert result.reliable == reliable
    assert any(line.startswith("In red") and words in line for line in result.advice)


def test_a_mosaics_crosstalk_is_removed():
    frames, truth = stained(HEIGHTS_UM, offsets_px=APART_PX)
    raw = [mosaic(mixed(frame), "GBRG") + 200 for frame in frames]
    sensor = {"bayer": "GBRG", "black_level": 200}
    removed, left = (
        reconstruct(holograms(raw, HEIGHTS_UM, crosstalk=each, **sensor), device="cpu").amplitude
        for each in (CROSSTALK, ())
    )
    assert error(removed, abs(truth)) < min(0.03, 0.7 * error(left, abs(truth)))


def test_unmixing_gives_each_light_back_and_keeps_saturation_visible():
    frame = stained(ONE_UM)[0][0]
    for colour in range(3):
        found = unmixed(mixed(frame) + 50, colour, None, CROSSTALK, 50)
        np.testing.assert_allclose(found, frame[..., colour], atol=1.5)
    clipped = mixed(frame).clip(max=np.quantile(mixed(frame)[..., 1], 0.97).astype("u2"))
    assert saturated_share(unmixed(clipped, 1, None, CROSSTALK, 0)) > 0.02


def test_a_background_gives_white_where_the_sample_leaves_no_clear_glass():
    frames, truth = stained(ONE_UM, wash=0.6)
    background = np.ones((96, 96, 1)) * LEVELS
    result = reconstruct(holograms(frames, ONE_UM, background=background), "istaholo", device="cpu")
    assert result.report["white_from"] == "background"
    assert result.amplitude.mean((1, 2)) == pytest.approx(abs(truth).mean((1, 2)), rel=0.02)


def test_colours_with_nothing_in_common_are_not_moved():
    frame = stained(ONE_UM)[0][0].copy()
    frame[..., 0] = np.random.default_rng(0).poisson(2000, (96, 96))
    report = reconstruct(holograms([frame], ONE_UM), "asm", device="cpu").report
    assert report["colour_offsets_down_right_px"][0] == [0, 0]


@pytest.mark.parametrize(("stain", "most", "share"), [(0.0, 0.02, 0.9), (1.0, 0.05, 0.8)])
def test_three_wavelengths_at_one_height_remove_the_twin(stain, most, share):
    frames, truth = stained(ONE_UM, offsets_px=APART_PX, stain=stain)
    colour = holograms(frames, ONE_UM)
    together = error(field_of(reconstruct(colour, device="cpu"))[1], truth[1])
    alone = field_of(reconstruct(colour.grey(), "multi-height", device="cpu"))
    alone *= abs(truth[1]).mean() / abs(alone).mean()
    assert together < min(most, share * error(alone, truth[1]))


def test_tiles_of_that_fit_leave_no_seam(monkeypatch):
    frames, truth = stained((100,), side=192)
    colour = holograms([frames[0][:64]], (100,))
    each = [Measurement.of(colour.in_light(k), torch.device("cpu")) for k in range(3)]
    start = Reconstruction.of(abs(truth), np.angle(truth)).planes[..., :64, :].float()
    monkeypatch.setattr(one_height, "_ROUNDS", (4, 4))
    whole = one_height.fitted_together(start, each, [(0, 0)] * 3, 0.005, unwatched)
    monkeypatch.setattr(one_height, "_TILE_PX", 96)
    tiled = one_height.fitted_together(start, each, [(0, 0)] * 3, 0.005, unwatched)
    assert 0 < error(tiled.numpy(), whole.numpy()) < 0.1 * error(start.numpy(), whole.numpy())


def test_a_binned_part_of_a_mosaic_keeps_its_colours():
    frame = stained(ONE_UM)[0][0]
    raw = holograms([mosaic(mixed(frame))], ONE_UM, bayer="RGGB", crosstalk=CROSSTALK)
    part = raw.cut(slice(16, 80), slice(0, 96), 4)
    expected = frame[16:80].reshape(16, 4, 24, 4, 3).mean((1, 3))
    assert error(*(np.moveaxis(x / LEVELS, -1, 0) for x in (part.frames[0], expected)), 1) < 0.04
    assert (part.optics.pitch_um, part.colours_um) == (4 * 1.34, reference.COLOURS_UM)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")
def test_colour_stays_on_the_device(monkeypatch):
    colour = holograms(stained(ONE_UM, offsets_px=APART_PX)[0], ONE_UM)
    monkeypatch.setattr(one_height, "_ROUNDS", (2, 2))
    expected = reconstruct(colour, device="cpu", iterations=4).planes
    try:
        with (gpu := PretendGpu(monkeypatch)):
            planes = reconstruct(colour, iterations=4).planes
            assert planes.device.type == "cuda"
    finally:
        weights._ready.cache_clear()
    assert max(gpu.downloads) < planes.numel() / 30
    assert one_height._descend_.__code__ not in set().union(*gpu.waits)
    assert (planes - expected).norm() < 0.02 * expected.norm()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("heights_um", [HEIGHTS_UM, ONE_UM])
def test_a_gpu_gives_the_same_colours(heights_um):
    colour = holograms(stained(heights_um, offsets_px=APART_PX)[0], heights_um)
    on_cpu, on_gpu = (reconstruct(colour, device=name).planes for name in ("cpu", "cuda"))
    assert on_gpu.is_cuda
    assert (on_gpu.cpu() - on_cpu).norm() < 0.02 * on_cpu.norm()
