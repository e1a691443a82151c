"""Point sources, against optics that light the sample with a true spherical wave."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy import ndimage

from tests import source_reference as reference
from tests.optics_reference import field_of, psnr, sample
from tests.pretend_gpu import PretendGpu
from unlensed.reconstruction import Holograms, Optics, Refocuser, autofocus, reconstruct
from unlensed.reconstruction.holography import asm
from unlensed.reconstruction.holography.depth import all_in_focus, depth_stack
from unlensed.reconstruction.holography.detail_focus import sharpest_detail
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.tiles import in_tiles
from unlensed.reconstruction.networks import weights
from unlensed.reconstruction.result import unwatched

CPU, SIDE = torch.device("cpu"), 192
BENCHES = {
    "narrow": ({"source_distance_um": 3000, "axis_x_um": 60}, (300, 360, 420)),
    "sensor moves": ({"source_distance_um": 3000, "moves": "sensor"}, (300, 360, 420)),
    "slanted": ({"source_distance_um": 1500, "axis_y_um": -90}, (300, 330, 360)),
    "wide": ({"source_distance_um": 800, "axis_x_um": 30}, (300, 320, 340)),
}


def lit(pitch_um=1.34, **light):
    return Optics(wavelength_um=0.532, pitch_um=pitch_um, **light)


@cache
def recorded(bench):
    """A stack, and the true field on the first frame's pixels."""
    light, distances_um = BENCHES[bench]
    optics, rng = lit(**light), np.random.default_rng(0)
    field = ndimage.gaussian_filter(sample("dense", 320) ** 0.6, 0.8)
    fine = ndimage.zoom(field, 1.5, order=1, grid_mode=True, mode="nearest")
    lights = reference.under_source(fine, optics, SIDE, distances_um, 3)
    frames = [rng.poisson(8000 * each).astype(np.uint16) for each in lights]
    truth = reference.shadow_of(fine, optics, SIDE, distances_um[0], 3)
    return Holograms(frames, distances_um, optics), truth


def quality(result, truth):
    return psnr(field_of(result), truth, 32)


@pytest.mark.parametrize("bench", BENCHES)
def test_a_stack_gives_the_sample_at_its_own_scale(bench):
    holograms, truth = recorded(bench)
    result, source_um = reconstruct(holograms), holograms.optics.source_distance_um
    assert result.pitch_um == pytest.approx(1.34 * (source_um - 300) / source_um)
    assert result.report["distances_um"] == pytest.approx(holograms.distances_um, rel=0.005)
    assert quality(result, truth) > 30
    assert result.reliable, result.advice


@pytest.mark.parametrize("bench", ["narrow", "wide"])
@pytest.mark.parametrize(("method", "least"), [("istaholo", 26), ("compressive", 20), ("asm", 14)])
def test_so_does_every_other_method(bench, method, least):
    holograms, truth = recorded(bench)
    result = reconstruct(holograms, method)
    assert result.pitch_um == pytest.approx(holograms.sample_pitch_um)
    assert quality(result, truth) > least


@pytest.mark.parametrize("bench", ["narrow", "wide"])
def test_a_part_is_that_part_of_the_whole(bench):
    holograms, truth = recorded(bench)
    part = np.s_[:160, 32:]
    assert quality(reconstruct(holograms.cut(*part)), truth[part]) > 28


def test_tiles_join_at_the_samples_scale():
    holograms = Holograms(
        [np.tile(recorded("wide")[0].frames[0], (1, 4))], [100], lit(source_distance_um=1500)
    )
    whole = reconstruct(holograms, "asm")
    tiled = in_tiles(lambda tile, _: reconstruct(tile, "asm"), holograms, 4, unwatched)
    assert tiled.pitch_um == whole.pitch_um
    assert quality(tiled, field_of(whole)) > 32


@pytest.mark.parametrize("bench", ["narrow", "wide"])
def test_a_reversed_stack_is_put_right(bench):
    holograms, truth = recorded(bench)
    backwards = replace(holograms, distances_um=holograms.distances_um[::-1])
    result = reconstruct(backwards)
    assert result.pitch_um == pytest.approx(holograms.sample_pitch_um)
    assert quality(result, truth) > 30


@pytest.mark.parametrize("bench", BENCHES)
@pytest.mark.parametrize("count", [1, 3])
def test_autofocus_gives_the_true_distance(bench, count):
    holograms = recorded(bench)[0].focused_at(0)
    focus = autofocus(holograms.only(0) if count == 1 else holograms)
    assert focus.distance_um == pytest.approx(300, rel=0.015) and not focus.reversed
    assert max(focus.distances_um) < holograms.optics.source_distance_um


def test_autofocus_takes_a_range_that_reaches_past_the_source():
    holograms = recorded("wide")[0].only(0)
    assert autofocus(holograms, (200, 5000)).distance_um == pytest.approx(300, rel=0.015)
    assert "near 30" in autofocus(holograms, (100, 240)).reason
    with pytest.raises(ValueError, match="not in front of a source"):
        autofocus(holograms, (900, 5000))


def test_a_wrong_distance_is_named_in_true_distances():
    advice = reconstruct(recorded("narrow")[0].only(0).focused_at(380), "istaholo").advice[0]
    assert float(advice.split()[6]) == pytest.approx(300, rel=0.02) and "380 µm given" in advice


@pytest.mark.parametrize(
    ("light", "distance_um", "pixel"),
    [
        ({"pitch_um": 6, "source_distance_um": 1400}, 1300, (140, 110)),  # a cone of NA 0.48
        ({"pitch_um": 3, "source_distance_um": 1500}, 750, (40, 35)),
        ({"source_distance_um": 1000, "axis_x_um": 300}, 150, (60, 50)),  # 22° off the axis
    ],
)
def test_a_wide_cone_agrees_with_the_kirchhoff_helmholtz_integral(light, distance_um, pixel):
    optics, shape = lit(**light), (256, 243)
    around = np.add(pixel, [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (2, 2), (-2, 1)])
    places_um = [reference.place_um(optics, shape, distance_um, *each) for each in around]
    frame = reference.specks(optics, shape, distance_um, places_um[:1], 0.3)
    exact = [reference.kirchhoff_helmholtz(optics, frame, distance_um, at) for at in places_um]

    def error(refocuser):
        found = refocuser.field(frame)[*around.T] - 1
        return np.linalg.norm(found - exact) / np.linalg.norm(exact)

    refocuser = Refocuser(shape, **dict(optics), distance_um=10)
    refocuser.amplitude(frame)
    refocuser.distance_um = distance_um
    assert error(refocuser) < 0.05
    assert np.allclose(refocuser.amplitude(frame), abs(refocuser.field(frame)), atol=1e-5)
    plain_um = distance_um / optics.magnification(distance_um)
    assert (
        error(Refocuser(shape, **dict(optics.at_sample(distance_um)), distance_um=plain_um)) > 0.4
    )


def test_other_depths_have_their_true_distance_and_scale():
    optics, shape = lit(4, source_distance_um=4000, axis_x_um=80), (192, 192)
    point_um = reference.place_um(optics, shape, 2300, 60, 70)
    frame = reference.specks(optics, shape, 2300, [point_um], 2)
    result = reconstruct(Holograms([frame], [2000], optics), "asm")
    there, offsets_um = optics.on_result(2000, result.pitch_um), [200, 260, 300, 340, 400]
    layers = np.array([each.amplitude for each in depth_stack(result, there, offsets_um)])
    layer, *pixel = np.unravel_index(layers.argmin(), layers.shape)
    assert offsets_um[layer] == 300
    assert reference.place_um(optics, shape, 2000, *pixel) == pytest.approx(point_um, abs=1.5)
    assert all_in_focus(result, there, [*offsets_um, 2500])[1][60, 70] == 300
    with pytest.raises(ValueError, match="past the source"):
        next(depth_stack(result, there, [2500]))


def test_an_object_far_smaller_than_its_fringes_is_focused_on_whole_pixels():
    optics, shape = lit(6, source_distance_um=2700), (512, 512)
    points_um = np.random.default_rng(0).uniform(-8, 8, (12, 2))
    frame = np.random.default_rng(0).poisson(
        5000 * reference.specks(optics, shape, 2500, points_um, 0.5)
    )
    measurement = Measurement.of(Holograms([frame], [2480], optics), CPU)
    depth_of_field_um = 0.532 / 0.49**2
    assert abs(sharpest_detail(measurement, unwatched)[1] - 2500) < 0.75 * depth_of_field_um


def test_a_beam_that_is_brighter_in_the_middle_is_no_phase():
    holograms, truth = recorded("narrow")
    y, x = np.ogrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    beam = np.exp(-0.4 * (y**2 + x**2))
    result = reconstruct(replace(holograms, frames=[each * beam for each in holograms.frames]))
    assert quality(result, truth * beam**0.5) > 29


def test_a_resampled_frame_keeps_its_own_pixels():
    holograms = recorded("narrow")[0]
    plane = Measurement.of(holograms, CPU).cut(slice(20, 120), slice(40, 150)).planes[2]
    native, places = plane.native, np.mgrid[:100, :110]
    own = (places - np.array(native.first_px)[:, None, None]) / native.step_px
    again = ndimage.map_coordinates(native.amplitude.numpy() ** 2, own, order=5) ** 0.5
    assert native.step_px == pytest.approx((3000 - 420) / (3000 - 300))
    assert abs(again - plane.amplitude.numpy()).mean() < 0.01


@pytest.mark.parametrize("bench", ["slanted", "wide"])
@pytest.mark.parametrize("method", ["asm", "multi-height"])
def test_a_gpu_gives_what_the_cpu_does(monkeypatch, bench, method):
    """A real one where there is one, and else one that keeps a GPU's rules."""
    holograms = recorded(bench)[0].cut(slice(0, 128), slice(64, None))
    expected = reconstruct(holograms, method, device="cpu").planes
    try:
        with torch.no_grad() if torch.cuda.is_available() else PretendGpu(monkeypatch, False):
            planes = reconstruct(holograms, method).planes
            assert planes.device.type == "cuda"
            assert (planes.cpu() - expected).norm() < 0.02 * expected.norm()
    finally:
        weights._ready.cache_clear()
        asm._latest_refocuser.cache_clear()
