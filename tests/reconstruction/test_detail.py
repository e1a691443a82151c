"""Finer pixels, mosaics, wide sources and several wavelengths, against optics of their own."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy import ndimage, signal

from tests.fine_reference import (
    FINE,
    HEIGHTS_UM,
    OPTICS,
    PITCH_UM,
    SIDE,
    WAVELENGTH_UM,
    cells,
    chart,
    counted,
    finest_bars_px,
    light_of,
    on_pixels,
    path_errors,
)
from tests.optics_reference import field_of, propagate, psnr, record
from tests.pretend_gpu import PretendGpu
from tests.source_reference import shadow_of, under_source
from unlensed.reconstruction import Optics, reconstruct
from unlensed.reconstruction.core.memory_limit import limited_to
from unlensed.reconstruction.holography import detail_tiles, stack_fit
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.tiles import in_tiles
from unlensed.reconstruction.networks import weights
from unlensed.reconstruction.result import unwatched

CPU = torch.device("cpu")
SHIFTS_PX = np.array([(0, 0), (0.3, -0.45), (-0.35, 0.2), (0.55, 0.6), (0.1, 1.3), (-0.8, -0.2)])


@cache
def lights(kind):
    field = chart() if kind == "chart" else np.exp(1j * cells())
    return [light_of(field, z, shift) for z, shift in zip(HEIGHTS_UM, SHIFTS_PX, strict=True)]


def stack(kind):
    return counted(map(on_pixels, lights(kind)), HEIGHTS_UM)


def solved(holograms, **settings):
    return reconstruct(holograms, "multi-height", device="cpu", **settings)


@pytest.mark.parametrize("upsample", [2, 3])
def test_heights_alone_resolve_bars_finer_than_a_pixel(upsample):
    holograms = counted([on_pixels(light_of(chart(), z)) for z in HEIGHTS_UM], HEIGHTS_UM)
    result = solved(holograms, upsample=upsample)
    assert (result.shape, result.reliable) == ((SIDE * upsample,) * 2, True)
    assert result.pitch_um == pytest.approx(PITCH_UM / upsample)
    assert finest_bars_px(solved(holograms)) >= 1
    assert finest_bars_px(result) == 0.67
    assert 0.55 < result.report["resolution_um"] / PITCH_UM < 0.8
    assert "confirm detail down to" in result.advice[-1]


def test_so_do_sideways_shifts_at_one_height_which_are_found():
    frames = [on_pixels(light_of(chart(), 200, shift)) for shift in SHIFTS_PX]
    result = solved(counted(frames, [200] * 6), upsample=2)
    assert finest_bars_px(result) <= 0.8
    assert np.abs(result.report["drift_down_right_px"] - SHIFTS_PX).max() < 0.04


def test_heights_and_shifts_are_refined_on_the_finer_pixels():
    given_um = np.add(HEIGHTS_UM, [0, 5, -6, 4, -3, 6])
    result = solved(replace(stack("chart"), distances_um=given_um.tolist()), upsample=2)
    assert np.abs(np.subtract(result.report["distances_um"], HEIGHTS_UM)).max() < 1
    assert np.abs(result.report["drift_down_right_px"] - SHIFTS_PX).max() < 0.03
    assert finest_bars_px(result) == 0.67


def test_a_distance_that_is_good_enough_for_whole_pixels_is_refined():
    result = solved(stack("chart").focused_at(HEIGHTS_UM[0] + 4), upsample=2)
    assert result.report["distances_um"][0] == pytest.approx(HEIGHTS_UM[0], abs=0.7)
    assert result.report["height_errors_um"][0] == pytest.approx(-4, abs=0.7)


@pytest.mark.parametrize("count", [1, 4])
def test_repeats_of_one_frame_confirm_nothing_finer_than_a_pixel(count):
    result = solved(counted([on_pixels(lights("chart")[0])] * count, [200] * count), upsample=2)
    assert (result.report["resolution_um"] or np.inf) > PITCH_UM
    assert "only enlarge" in result.advice[-1]


def test_smooth_cells_keep_their_phase_and_are_said_to_be_only_enlarged():
    result = solved(stack("cells"), upsample=2)
    share, error = path_errors(result, cells())
    assert (share, result.reliable) == (pytest.approx(1, abs=0.03), True)
    assert error < 0.08
    assert "only enlarge" in result.advice[-1]


def test_cells_that_focus_near_the_sensor_do_not_shorten_the_stack():
    result = solved(stack("cells"))
    assert np.abs(result.report["height_errors_um"]).max() < 2
    assert path_errors(result, cells())[0] == pytest.approx(1, abs=0.03)


def test_the_shortcut_of_large_stacks_loses_nothing(monkeypatch):
    usual = solved(stack("cells"))
    monkeypatch.setattr(stack_fit, "_COSTLY_PIXELS", 0)
    quick = solved(stack("cells"))
    assert quick.reliable
    assert not torch.equal(quick.planes, usual.planes)
    assert path_errors(quick, cells()) == pytest.approx(path_errors(usual, cells()), abs=0.01)


def test_finer_pixels_do_not_explain_a_moving_sample_away():
    frames = [on_pixels(light.T if k % 2 else light) for k, light in enumerate(lights("cells"))]
    result = solved(counted(frames, HEIGHTS_UM), upsample=2, iterations=4)
    assert not result.reliable
    assert "No one sample" in " ".join(result.advice)


def test_a_small_active_area_is_modelled():
    frames = [on_pixels(light, active=np.s_[1:3]) for light in lights("chart")]
    truth, errors = on_pixels(chart(), 2), []
    for fill_factor in (0.25, 1):
        optics = OPTICS.model_copy(update={"fill_factor": fill_factor})
        result = solved(counted(frames, HEIGHTS_UM, optics), upsample=2)
        errors.append((result.amplitude - truth)[30:-30, 30:-30].std())
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize(
    ("gains", "gain_db"), [([[1, 0.1], [0.1, 0.02]], 5), ([[0.1, 1], [1, 0.15]], 1)]
)
def test_a_mosaic_counts_as_samples_with_gaps(gains, gain_db):
    heights_um = [150, 162, 171, 186, 195, 210]
    holograms, truth = record("dense", heights_um, 96, SHIFTS_PX)
    frames = [(frame * np.tile(gains, (48, 48))).astype(np.uint16) for frame in holograms.frames]
    mosaic = replace(holograms, frames=frames, bayer="RGGB")
    result = solved(mosaic)
    interpolated = solved(mosaic.in_one_channel())
    assert psnr(field_of(result), truth, 20) > psnr(field_of(interpolated), truth, 20) + gain_db
    assert np.abs(result.report["drift_down_right_px"] - SHIFTS_PX).max() < 0.08


def test_tiles_leave_no_seam(monkeypatch):
    holograms, _ = record("dense", [60, 75, 90], 256, SHIFTS_PX[:3])
    whole = solved(holograms, upsample=2, iterations=6)
    monkeypatch.setattr(detail_tiles, "_MOST_TILE_BYTES", 1e6)
    tiled = solved(holograms, upsample=2, iterations=6)
    assert (whole.report["detail_tiles"], tiled.report["detail_tiles"]) == (1, 4)
    apart = abs(field_of(tiled) - field_of(whole))[40:-40, 40:-40]
    assert max(apart.mean(0).max(), apart.mean(1).max()) < 0.005


def test_a_frame_that_is_tiled_for_memory_keeps_its_finer_grid():
    def method(tile, monitor):
        return solved(tile, upsample=2, iterations=1)

    holograms, truth = record("dense", [40, 55], 256)
    result = in_tiles(method, holograms, 4, unwatched)
    assert (result.shape, result.pitch_um) == ((512, 512), 0.67)
    assert result.origin_um == pytest.approx((-0.335, -0.335))
    assert psnr(field_of(result).reshape(256, 2, 256, 2).mean((1, 3)), truth) > 22


def test_what_cannot_be_upsampled_is_refused():
    with pytest.raises(ValueError, match="classic solver cannot upsample"):
        solved(stack("chart"), upsample=2, solver="classic")
    for method in ("asm", "compressive", "istaholo"):
        with pytest.raises(ValueError, match="upsample"):
            reconstruct(stack("chart"), method, upsample=2)
    with limited_to(10**6), pytest.raises(ValueError, match="take a region, or upsample less"):
        solved(stack("chart"), upsample=4)


def modelled(holograms, field, upsample):
    """The first frame's intensity, for a field that fills a periodic grid with a rim of 16 px."""
    measurement = Measurement.of(holograms, CPU)
    grid = (len(field),) * 2
    model = ForwardModel(measurement, grid, (16 * upsample,) * 2, upsample=upsample, raw=True)
    spectrum = model.spectrum_of(torch.tensor(np.stack([field.real, field.imag])).float())
    return (model.excess(0, spectrum).T + measurement.planes[0].amplitude).square().numpy()


@pytest.mark.parametrize(("size_um", "bandwidth_um"), [(4e5, 0), (0, 0.06)])
def test_an_led_is_modelled_as_the_sum_of_its_points_and_colours(size_um, bandwidth_um):
    """The source is so far that it magnifies nothing, but 0.02 rad wide."""
    far_um, z_um, rng = 2e7, 300, np.random.default_rng(0)
    grain = ndimage.gaussian_filter(rng.normal(size=(256, 256)), 2, mode="wrap")
    field, step_um = 1 + 0.02 * grain / grain.std() + 0j, PITCH_UM / 2
    if size_um:  # points of a sunflower cover a disc evenly
        turns = np.arange(0.5, 40)
        places = np.sqrt(turns / 40) * np.exp(2.39996j * turns) * size_um / 2 * z_um / far_um
        parts = [(1, WAVELENGTH_UM, (at.real / step_um, at.imag / step_um)) for at in places]
    else:
        aside = np.linspace(-1.25, 1.25, 21)
        parts = [(16 ** -(at**2), WAVELENGTH_UM + at * bandwidth_um, (0, 0)) for at in aside]

    def frame(parts):
        light = sum(w * abs(propagate(field, z_um, each, step_um, s)) ** 2 for w, each, s in parts)
        return light[32:-32, 32:-32].reshape(96, 2, 96, 2).mean((1, 3)) / sum(p[0] for p in parts)

    source = {"source_size_um": size_um, "bandwidth_um": bandwidth_um}
    optics = Optics(**dict(OPTICS) | source | {"source_distance_um": far_um})
    truth, sharp = frame(parts), frame([(1, WAVELENGTH_UM, (0, 0))])
    found = modelled(counted([truth], [z_um], optics), field, 2)
    assert (found - truth).std() < 0.2 * (sharp - truth).std()


@pytest.mark.parametrize("upsample", [1, 2])
def test_an_leds_blur_does_not_cost_the_phase(upsample):
    far_um, size_um, frames = 2e7, 5.5e5, []
    for light, z_um in zip(lights("cells"), HEIGHTS_UM, strict=True):
        radius = size_um / 2 * z_um / far_um / PITCH_UM * FINE
        disc = (radius + 0.5 - np.hypot(*np.ogrid[-16:17, -16:17])).clip(0, 1)
        frames.append(on_pixels(signal.fftconvolve(light, disc / disc.sum(), "same")))
    led = OPTICS.model_copy(update={"source_distance_um": far_um, "source_size_um": size_um})
    share, error = path_errors(solved(counted(frames, HEIGHTS_UM, led), upsample=upsample), cells())
    assert share == pytest.approx(1, abs=0.05)
    assert error < min(0.12, path_errors(solved(counted(frames, HEIGHTS_UM)), cells())[1] / 2)


def test_frames_of_a_point_source_count_on_their_own_pixels():
    """Resampling them to one magnification would mix up the aliases."""
    optics = OPTICS.model_copy(update={"source_distance_um": 8000})
    frames = under_source(chart(), optics, SIDE, HEIGHTS_UM, FINE)
    result = solved(counted(frames, HEIGHTS_UM, optics), upsample=2)
    assert result.pitch_um == pytest.approx(PITCH_UM / 2 * (1 - 200 / 8000))
    truth = shadow_of(chart(), optics.model_copy(update={"pitch_um": PITCH_UM / 2}), 2 * SIDE, 200)
    beyond_pixels = abs(np.fft.fftfreq(2 * SIDE)) > 0.27
    found, true = (np.fft.fft(each[40:-40])[:, beyond_pixels] for each in (result.amplitude, truth))
    assert np.vdot(found, true).real > 0.8 * np.linalg.norm(found) * np.linalg.norm(true)


@pytest.mark.parametrize("shown_um", [0.6, 0.55])
def test_three_wavelengths_at_one_height_remove_the_twin(shown_um):
    """From a texture with no clear background, of which one frame says too little."""
    rng, wavelengths_um = np.random.default_rng(1), [0.6, 0.45, 0.72]
    grains = [ndimage.gaussian_filter(rng.normal(size=chart().shape), 4) for _ in range(2)]
    absorbance, phase = (
        size * each / each.std() for size, each in zip((0.1, 0.2), grains, strict=True)
    )
    frames = [
        on_pixels(light_of(np.exp(-absorbance + 0.6j * phase / each), 300, shift, each))
        for each, shift in zip(wavelengths_um, SHIFTS_PX[:3], strict=True)
    ]
    optics = OPTICS.model_copy(update={"wavelength_um": shown_um})
    three = solved(counted(frames, [300] * 3, optics, wavelengths_um=wavelengths_um))
    one = solved(counted(frames[:1], [300]))
    truth = on_pixels(np.exp(-absorbance + 0.6j * phase / shown_um))
    assert psnr(field_of(three), truth, 24) > psnr(field_of(one), truth, 24) + 3
    assert np.abs(three.report["drift_down_right_px"] - SHIFTS_PX[:3]).max() < 0.1


def test_phase_of_over_a_turn_scales_with_the_wavelength():
    phase, wavelengths_um = cells(18, 7), [0.6, 0.5, 0.68]
    frames = [
        on_pixels(light_of(np.exp(0.6j * phase / w), 300, wavelength_um=w)) for w in wavelengths_um
    ]
    measurement = Measurement.of(counted(frames, [300] * 3, wavelengths_um=wavelengths_um), CPU)
    model = ForwardModel(measurement, phase.shape, (16 * FINE,) * 2, upsample=FINE)
    x = torch.tensor(np.stack([np.cos(phase), np.sin(phase)])).float()
    assert model.descend_(x) < 0.01  # the noise is 0.007


def test_a_stain_that_absorbs_one_wavelength_is_not_passed_as_reliable():
    stains = {0.6: 0, 0.52: 1, 0.45: 0.2}
    frames = [
        on_pixels(light_of(np.exp((0.3j / each - stain) * cells()), 300, wavelength_um=each))
        for each, stain in stains.items()
    ]
    result = solved(counted(frames, [300] * 3, wavelengths_um=list(stains)))
    assert (result.reliable, "all the wavelengths" in result.advice[0]) == (False, True)


def test_the_gradient_is_that_of_the_misfit():
    """With everything at once: finer pixels, gaps, blur, magnification and wavelengths."""
    rng = np.random.default_rng(0)
    source = {"source_distance_um": 3000, "source_size_um": 100, "fill_factor": 0.5}
    frames = rng.uniform(0.8, 1.2, (2, 32, 32)) * np.tile([[0.1, 1], [1, 0.1]], (16, 16))
    holograms = counted(
        frames, [60, 150], OPTICS.model_copy(update=source), bayer="RGGB", wavelengths_um=[0.6, 0.5]
    )
    model = ForwardModel(Measurement.of(holograms, CPU), (192, 192), (48, 48), upsample=3, raw=True)
    x = torch.tensor(ndimage.gaussian_filter(rng.normal(size=(2, 192, 192)), (0, 2, 2))).float()
    x[0] += 1
    gradient = model.to_field_(model.gradient(model.spectrum_of(x))[0]).clone()
    change = 0.01 * torch.stack([gradient.real, gradient.imag])
    after, before = (model.gradient(model.spectrum_of(x + sign * change))[1] for sign in (1, -1))
    slope = (after**2 - before**2) / 4 * frames.size * 3**2
    assert float(slope) == pytest.approx(float(change.square().sum()) / 0.01, rel=0.05)


def test_a_gpu_agrees_with_the_cpu_on_a_mosaic_under_leds(monkeypatch):
    """On a pretend GPU, if there is no real one."""
    source = {"source_distance_um": 8000, "source_size_um": 60, "bandwidth_um": 0.01}
    frames = [
        on_pixels(light) * np.tile([[0.1, 1], [1, 0.1]], (48, 48)) for light in lights("cells")
    ]
    optics, colours_um = OPTICS.model_copy(update=source), [0.6, 0.59, 0.6]
    holograms = counted(frames[:3], HEIGHTS_UM[:3], optics, bayer="RGGB", wavelengths_um=colours_um)
    expected = solved(holograms, upsample=2, iterations=4).planes
    with nullcontext() if torch.cuda.is_available() else PretendGpu(monkeypatch):
        planes = reconstruct(holograms, device="cuda", upsample=2, iterations=4).planes
        assert planes.is_cuda
        planes = planes.cpu()
    weights._ready.cache_clear()
    assert (planes - expected).norm() < 0.02 * expected.norm()
