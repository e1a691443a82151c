"""Optical path in its own units, and the verdict on it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests import true_phase as bench
from tests.optics_reference import field_of, psnr, record
from tests.true_phase import counted, lights, path_errors, stack
from unlensed.reconstruction import reconstruct
from unlensed.reconstruction.phase import optical_path_nm

KINDS = "cells", "touching", "thick", "wide", "lone", "beads", "steps", "stained"
FAR_APART = 0, 15, 60, 250, 800, 2000


def assert_true(result, kind="cells", most_off=0.05, most_error=0.15):
    share, error = path_errors(result, kind)
    assert (share, error < most_error) == (pytest.approx(1, abs=most_off), True), error
    assert result.reliable, result.advice


def assert_doubted(result, words):
    assert not result.reliable and words in result.advice[0], result.advice


@cache
def clean():
    return reconstruct(stack("cells"))


@pytest.mark.parametrize("kind", KINDS)
def test_six_near_heights_give_the_true_path(kind):
    assert_true(reconstruct(stack(kind)), kind)


@pytest.mark.parametrize("kind", KINDS)
def test_so_does_one_frame_nearly(kind):
    assert_true(reconstruct(stack(kind).only(0), "istaholo"), kind, 0.1, 0.2)


def test_a_lone_weak_cell_keeps_its_stated_heights():
    result = reconstruct(stack("lone", FAR_APART))
    assert result.report["height_errors_um"] == [0] * 6
    assert_true(result, "lone")


def test_the_result_fits_the_frames_down_to_their_noise():
    noise = 0.5 / (4 * bench.CLEAR_COUNTS) ** 0.5
    assert clean().report["residual"] == pytest.approx(noise, rel=0.2)


@pytest.mark.parametrize("half_um", [8, 20])
def test_a_wide_opaque_shape_holds_no_twin(half_um):
    along, across = (
        abs(bench.AXIS_UM) < 5 * half_um,
        abs(abs(bench.AXIS_UM) - 2 * half_um) < half_um,
    )
    absorbance = 3.0 * np.outer(along, across)
    frames = [bench.light_of(absorbance, 0, bench.DISTANCE_UM + z) for z in bench.SIX]
    result, truth = reconstruct(counted(frames)), bench.on_sensor(np.exp(-absorbance))
    assert psnr(field_of(result), truth) > 30
    assert result.reliable, result.advice


@pytest.mark.parametrize("method", ["multi-height", "istaholo"])
def test_uneven_light_is_no_phase(method):
    y, x = np.ogrid[-1 : 1 : bench.SIDE * 1j, -1 : 1 : bench.SIDE * 1j]
    holograms = counted(lights("cells") * np.exp(-0.3 * ((y + 0.4) ** 2 + (x - 0.2) ** 2)))
    assert_true(reconstruct(holograms.only(0) if method == "istaholo" else holograms, method))


def test_a_black_level_is_taken_off():
    frames = [frame + 300 for frame in stack("cells").frames]
    assert_true(reconstruct(replace(stack("cells"), frames=frames, black_level=300)))


def test_a_pattern_of_gains_is_removed_wherever_it_starts():
    gains = np.tile([[0.93, 1.11], [1.03, 0.93]], (bench.SIDE // 2,) * 2)
    shifted = [np.roll(gains, (k // 2, k), (0, 1)) for k in range(6)]
    result = reconstruct(counted(lights("cells") * shifted))
    assert result.report["pixel_gains"] == pytest.approx([0.93, 1.11, 1.03, 0.93], abs=0.003)
    assert result.report["residual"] == pytest.approx(clean().report["residual"], rel=0.05)
    assert "pixel_gains" not in clean().report
    assert_true(result)


def test_the_zero_of_path_holds_when_cells_cover_most_of_the_field():
    truth = bench.on_sensor(bench.specimen("touching")[1])
    y, x = np.ogrid[: bench.SIDE, : bench.SIDE]
    noise = np.random.default_rng(0).normal(0, 0.01, truth.shape)
    wrapped = np.angle(np.exp(1j * (truth + noise + 2 + 0.02 * x - 0.01 * y)))
    assert (truth > 0).mean() > 0.7
    assert np.abs(optical_path_nm(wrapped, 2 * np.pi / 1000) - truth - noise).max() < 0.02


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize(("kind", "words"), [("lens", "too broad"), ("steep beads", "too steep")])
def test_phase_beyond_reach_is_named(kind, words, count):
    holograms = stack(kind) if count > 1 else stack(kind).only(0)
    result = reconstruct(holograms, "multi-height" if count > 1 else "istaholo")
    assert not result.reliable and words in " ".join(result.advice), result.advice


def test_a_few_cells_that_swim_are_noticed():
    cells = list(bench.cells())
    still, moving = sum(cells) - sum(cells[::4]), sum(cells[::4])
    frames = [
        bench.light_of(0, still + np.roll(moving, 2 * k, 1), bench.DISTANCE_UM + z)
        for k, z in enumerate(bench.SIX)
    ]
    assert_doubted(reconstruct(counted(frames)), "at rest")


@pytest.mark.parametrize("method", ["multi-height", "istaholo"])
@pytest.mark.parametrize("stated_um", [600, 900])
def test_a_wrong_distance_is_named_with_the_right_one(method, stated_um):
    holograms = stack("cells").focused_at(stated_um)
    result = reconstruct(holograms.only(0) if method == "istaholo" else holograms, method)
    assert_doubted(result, "The fringes put the sample near")
    assert float(result.advice[0].split()[6]) == pytest.approx(bench.DISTANCE_UM, rel=0.03)


def test_so_is_a_wrong_wavelength():
    optics = stack("cells").optics.in_light(0.45)
    assert_doubted(reconstruct(replace(stack("cells"), optics=optics)), "the wavelength")


@pytest.mark.parametrize("mosaic", [False, True])
def test_saturation_in_one_colour_is_seen_through_the_others(mosaic):
    frames = [
        np.dstack([each // 4, each.clip(0, 1100), each // 9]) for each in stack("cells").frames
    ]
    if mosaic:
        y, x = np.ogrid[: bench.SIDE, : bench.SIDE]
        frames = [frame[y, x, y % 2 + x % 2] for frame in frames]
    holograms = replace(stack("cells"), frames=frames, bayer="RGGB" if mosaic else None)
    assert_doubted(reconstruct(holograms.cut(slice(0, 200), slice(None))), "saturated")


def test_what_saturation_is_let_pass_is_harmless():
    top = int(np.quantile(stack("cells").frames, 0.996))
    frames = [frame.clip(0, top) for frame in stack("cells").frames]
    assert_true(reconstruct(replace(stack("cells"), frames=frames)))


@pytest.mark.parametrize("method", ["asm", "multi-height"])
@pytest.mark.parametrize("shift_px", [0, 37])
def test_a_background_with_the_sample_in_it_is_noticed(method, shift_px):
    background = np.roll(counted(lights("cells"), seed=1).frames[0], shift_px, 1)
    result = reconstruct(replace(stack("cells"), background=background), method)
    assert_doubted(result, "with the sample out")


def test_a_background_of_dust_on_the_sensor_is_not():
    specks = sum(bench.objects(100, 30, (6, 10), (1, 2), 0.2, seed=4))
    dust = bench.light_of(specks, 0, 400)
    background = counted([dust], [0], seed=1).frames[0]
    assert_true(reconstruct(counted(lights("cells") * dust, background=background)))


@pytest.mark.parametrize(
    ("method", "settings", "words"),
    [
        ("asm", {}, "twin"),
        ("compressive", {}, "flattened"),
        ("multi-height", {"solver": "classic"}, "flattened"),
    ],
)
def test_methods_that_lose_the_path_say_so(method, settings, words):
    result = reconstruct(stack("cells"), method, **settings)
    assert path_errors(result, "cells")[0] < 0.9
    assert_doubted(result, words)


@pytest.mark.parametrize("method", ["multi-height", "istaholo", "compressive"])
@pytest.mark.parametrize("kind", ["blank", "sparse", "cells"])
def test_no_false_alarm_on_small_or_empty_samples(kind, method):
    result = reconstruct(record(kind, (300, 310, 320), 160)[0], method)
    assert result.reliable, result.advice
