"""Tilted samples, against optics that send each strip of the sample over its own distance."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from tests.optics_reference import OPTICS, field_of, propagate, psnr, sample
from tests.pretend_gpu import PretendGpu
from tests.source_reference import on_pixels, tilted_wave
from unlensed.reconstruction import Holograms, Refocuser, Tilt, autofocus, reconstruct
from unlensed.reconstruction.following import following
from unlensed.reconstruction.holography import asm
from unlensed.reconstruction.holography.tiles import in_tiles
from unlensed.reconstruction.holography.tilt import Tilting
from unlensed.reconstruction.networks import weights
from unlensed.reconstruction.result import unwatched

SIDE, DISTANCES_UM, DEGREES = 288, (400, 430, 460), (4, -6)
TILT = Tilt(*np.tan(np.radians(DEGREES)))
REPORTED = "tilt_down_right_deg"


@cache
def specimen():
    return sample("dense", 384) ** 0.7


def counted(wave):
    waves = (propagate(wave, z - DISTANCES_UM[0], pitch_um=0.67) for z in DISTANCES_UM)
    rng = np.random.default_rng(0)
    frames = [rng.poisson(4000 * on_pixels(abs(each) ** 2, SIDE, 2)) for each in waves]
    return Holograms([frame.astype(np.uint16) for frame in frames], DISTANCES_UM, OPTICS)


@cache
def recorded(tilt=TILT):
    return counted(tilted_wave(specimen(), tilt, DISTANCES_UM[0], 0.532, 0.67))


def quality(result):
    return psnr(field_of(result), on_pixels(specimen(), SIDE, 2), 24)


def test_the_map_to_the_level_plane_is_true_and_keeps_the_light():
    window = np.outer(np.hanning(160), np.hanning(160))
    field = 1 + (on_pixels(specimen(), 160, 2) - 1) * window
    tilting = Tilting(TILT, (160, 160), (79.5, 79.5), OPTICS, torch.device("cpu"))
    level = tilting.levelled_(torch.from_numpy(field.astype(np.complex64)))

    def error(found, truth):
        return np.linalg.norm((found - truth)[20:-20, 20:-20]) / np.linalg.norm(field - 1)

    truth = tilted_wave(field, TILT, 0, 0.532, 1.34, layer_um=1)
    assert error(level.numpy(), truth) < 0.1 * error(field, truth)
    assert error(tilting.tilted_(level).numpy(), field) < 0.002


@pytest.mark.parametrize("method", ["multi-height", "istaholo", "compressive"])
def test_a_tilted_sample_comes_out_nearly_as_well_as_a_level_one(method):
    result, level = reconstruct(recorded(), method), reconstruct(recorded(Tilt(0, 0)), method)
    assert result.report[REPORTED] == pytest.approx(DEGREES, abs=1)
    assert "tilted by" in " ".join(result.advice)
    assert quality(result) > quality(level) - 1.5
    assert REPORTED not in level.report


def test_it_is_blurred_if_the_tilt_is_ignored():
    ignored = reconstruct(recorded(), "istaholo", tilt=False)
    assert REPORTED not in ignored.report
    assert quality(ignored) < quality(reconstruct(recorded(), "istaholo")) - 5


def test_asm_and_the_refocuser_give_the_sharp_picture_everywhere():
    frame, level = recorded().frames[0], reconstruct(recorded(Tilt(0, 0)), "asm")
    result, ignored = (reconstruct(recorded(), "asm", tilt=each) for each in (True, False))
    assert quality(result) > quality(level) - 0.1 > quality(ignored)
    stated = Refocuser(frame.shape, **dict(OPTICS), distance_um=400, tilt=TILT).amplitude(frame)
    assert abs(stated / frame.mean() - result.amplitude).mean() < 0.01


@pytest.mark.parametrize("stated_um", [380, 422])
def test_a_distance_that_was_found_in_a_corner_focuses_all_of_it(stated_um):
    result = reconstruct(recorded().only(0).focused_at(stated_um), "istaholo")
    assert Tilt.reported(result.report).offset_um == pytest.approx(400 - stated_um, abs=3)
    assert quality(result) > quality(reconstruct(recorded().only(0), "istaholo")) - 2
    assert result.reliable, result.advice


def test_autofocus_gives_the_distance_of_the_centre():
    assert autofocus(recorded().only(0)).distance_um == pytest.approx(400, abs=4)


def test_parts_and_tiles_follow_the_whole_frames_tilt():
    whole, corner = replace(recorded(), tilt=TILT), np.s_[:192, 96:]
    part = whole.cut(*corner)
    assert part.distances_um[0] == pytest.approx(400 + 48 * 1.34 * (TILT.right - TILT.down))
    truth = on_pixels(specimen(), SIDE, 2)[corner]
    assert psnr(field_of(reconstruct(part, "istaholo")), truth, 32) > 33
    wide = replace(recorded().only(0), distances_um=[420])
    tiled = in_tiles(lambda tile, _: reconstruct(tile, "asm"), wide, 4, unwatched)
    assert psnr(field_of(tiled), field_of(reconstruct(wide, "asm"))) > 35


@pytest.mark.parametrize("seed", range(4))
def test_objects_at_many_depths_are_no_tilt(seed):
    rng, (y, x) = np.random.default_rng(seed), np.ogrid[:400, :400]
    wave = np.ones((400, 400), complex)
    for down, right, z in rng.uniform([60, 60, 330], [340, 340, 480], (4 + 3 * seed, 3)):
        wave -= propagate(np.exp(-((y - down) ** 2 + (x - right) ** 2) / 3), z)
    frame = rng.poisson(20000 * abs(wave[40:-40, 40:-40]) ** 2)
    assert not reconstruct(Holograms([frame], [400], OPTICS), "asm").report


def test_a_live_view_looks_again_now_and_then():
    with following({}):
        reconstruct(recorded(Tilt(0, 0)), "asm")
        found = [REPORTED in reconstruct(recorded(), "asm").report for _ in range(17)]
    assert found == [False] * 15 + [True] * 2


def test_a_tilt_that_is_no_slope_is_refused():
    with pytest.raises(ValueError, match="pair of slopes"):
        replace(recorded(), tilt=Tilt(4, float("nan")))


@pytest.mark.parametrize("method", ["asm", "istaholo"])
def test_a_gpu_gives_what_the_cpu_does(monkeypatch, method):
    """A real one where there is one, and else one that keeps a GPU's rules."""
    expected = reconstruct(recorded().only(0), method, device="cpu")
    try:
        with torch.no_grad() if torch.cuda.is_available() else PretendGpu(monkeypatch, False):
            result = reconstruct(recorded().only(0), method)
            assert result.planes.device.type == "cuda"
            assert (result.planes.cpu() - expected.planes).norm() < 0.02 * expected.planes.norm()
    finally:
        weights._ready.cache_clear()
        asm._latest_refocuser.cache_clear()
    assert result.report[REPORTED] == pytest.approx(expected.report[REPORTED], abs=0.05)
