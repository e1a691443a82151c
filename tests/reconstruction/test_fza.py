from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import signal

from tests.fza_reference import BIN, OBJECT_PX, PITCH_UM, PLATE, SIDE_PX, psnr, scene, shoot
from unlensed.drivers.simulated.zone_plates import Mask
from unlensed.reconstruction import Plate, Shadows, autofocus, reconstruct
from unlensed.reconstruction.fza.calibration import find_plates
from unlensed.reconstruction.fza.frames import binned_frames
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.priors import Prior, load_prior
from unlensed.reconstruction.networks.denoiser import Denoiser

CPU = torch.device("cpu")


def score(shadows, method="admm", **settings):
    return psnr(reconstruct(shadows, method, **settings).pixels)


@pytest.fixture(scope="module")
def classical():
    return score(shoot())


@pytest.mark.parametrize("shape", [(96, 96), (71, 90)])
def test_the_adjoint_is_the_adjoint(backend, shape):
    shadows = Shadows([np.zeros((*shape, 3))] * 2, 14, PLATE, centres_px=[(0.3, -1), (2, 0.5)])
    operator, generator = Operator(shadows, CPU), torch.Generator().manual_seed(0)
    x, y = (
        torch.randn(size, generator=generator) for size in ((3, *operator.support), (2, 3, *shape))
    )
    forward = operator.weighted_(operator.cast(operator.spectrum(x)), 2)
    assert float((forward * y).sum()) == pytest.approx(
        float((x * operator.adjoint(y)).sum()), rel=1e-3
    )


def test_the_model_explains_a_plate_diffracted_in_two_dimensions():
    shadows = shoot(electrons=1e9)
    operator = Operator(shadows, CPU)
    truth = scene().reshape(3, OBJECT_PX // BIN, BIN, -1, BIN).mean((2, 4))
    model = operator.weighted_(
        operator.cast(operator.spectrum(torch.tensor(truth).float().flip(1, 2)))
    )
    frames = operator.weighted_(binned_frames(shadows, CPU)[0])
    assert np.corrcoef(model.flatten(), frames.flatten())[0, 1] > 0.999


def test_an_ideal_plate_with_unknown_gains_is_inverted_almost_exactly():
    truth, side = scene()[:, ::2, ::2], 128
    places = (np.arange(2 * side) - side) * 14.0
    padded, frames = np.pad(truth[:, ::-1, ::-1], ((0, 0), (28, 28), (28, 28))), []
    for phase, gain in ((0, 1.0), (np.pi / 2, 1.6)):
        plate = 0.5 + 0.5 * np.cos(
            np.pi * (places[:, None] ** 2 + places**2) / (160 * 1.01) ** 2 + phase
        )
        shadow = signal.fftconvolve(padded, plate[None], axes=(1, 2))[
            :, side : 2 * side, side : 2 * side
        ]
        frames.append(gain * (shadow - shadow.min((1, 2), keepdims=True)).transpose(1, 2, 0))
    plate = Plate(
        r1_um=160,
        gap_um=3000,
        distance_um=3e5,
        phases_deg=(0, 90),
        object_size_um=100_800,
        plate="ideal",
    )
    result = reconstruct(Shadows(frames, 14, plate), "admm")
    assert psnr(result.pixels, truth) > 45
    assert result.report["gains"][1] / result.report["gains"][0] == pytest.approx(1.6, rel=0.01)


def test_the_methods_rank_as_they_should(classical):
    linear, per_colour = score(shoot(), "bp"), score(shoot(), "cs")
    assert 17 < linear < per_colour < classical
    for method in ("mldm-i", "mldm-ii"):
        assert score(shoot(), method) > classical + 0.7
    assert score(shoot(), "lsgm") > score(shoot().only(0)) + 0.5


@pytest.mark.parametrize("phases", [(90,), (0, 180), (0, 120, 240), (0, 90, 180, 270)])
def test_any_count_of_phases(phases, classical):
    shadows = shoot(phases)
    assert score(shadows, "mldm-ii", levels=6) > score(shadows) > classical - 3 * (len(phases) < 3)


def test_mono_frames_of_an_odd_size(classical):
    shadows = shoot()
    frames = [frame.mean(2)[7:-7, 1:-1] for frame in shadows.frames]
    result = reconstruct(replace(shadows, frames=frames), "mldm-i", levels=6)
    assert result.pixels.shape == (1, 121, 127)
    assert np.isfinite(result.pixels).all()
    frames = [frame.mean(2)[8:-8] for frame in shadows.frames]
    assert score(replace(shadows, frames=frames), "mldm-i", levels=6) > classical


def test_gains_offsets_centres_r1_and_noise_are_found(classical):
    shifts = [(1.0, -0.5), (-0.6, 1.1)]
    shadows = shoot(shifts_px=shifts, r1_um=251.5)
    shadows = replace(shadows, frames=[shadows.frames[0] + 500, 1.3 * shadows.frames[1]])
    result = reconstruct(shadows, "admm")
    report = result.report
    assert report["centre_errors_down_right_px"] == pytest.approx(np.array(shifts), abs=0.2)
    assert report["r1_error"] == pytest.approx(0.006, abs=0.0005)
    assert report["gains"][1] / report["gains"][0] == pytest.approx(1.3, rel=0.01)
    assert np.subtract(*report["offsets_counts"]) == pytest.approx(500, abs=150)
    shot_noise = np.sqrt(shadows.frames[1].mean() / 1.3) / BIN * report["gains"][0] ** -1
    assert report["noise_counts"] == pytest.approx(shot_noise, rel=0.2)
    assert psnr(result.pixels) > classical - 0.3 > score(shadows, refit=False) + 2


def test_the_sampler_is_seeded_and_counts_its_calls(monkeypatch):
    calls, call = [], Denoiser.with_features
    monkeypatch.setattr(Denoiser, "with_features", lambda *given: calls.append(1) or call(*given))
    first = reconstruct(shoot(), "mldm-ii")
    assert len(calls) == first.report["network_calls"] <= 60
    same, again, other = (
        reconstruct(shoot(), "mldm-i", levels=3, seed=seed).pixels for seed in (1, 1, 2)
    )
    assert np.array_equal(same, again)
    assert not np.array_equal(same, other)


@pytest.mark.parametrize("method", ["lsgm", "mldm-i", "mldm-ii"])
def test_the_published_schedule_finds_the_picture_from_noise(method):
    assert score(shoot(), method, schedule="published", levels=40) > 18


def test_a_long_published_schedule_does_not_pile_up_the_noise():
    dim = shoot(electrons=3000)
    assert score(dim, "mldm-i", schedule="published", levels=200) > score(dim) - 2.5


def test_three_channels_stand_for_six():
    """For Gaussian pixels the ideal denoiser of two copies is known."""
    prior = Prior(lambda x, sigma: x / (1 + sigma**2), 3, {})
    copies = torch.randn(2, 3, 16, 20, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(
        prior.denoised(copies, 0.7, 13), (copies.sum(0) / (2 + 0.7**2)).expand_as(copies), atol=1e-6
    )


def test_an_ncsn_folder_is_loaded_through_diffusers(tmp_path):
    UNet2DModel = pytest.importorskip("diffusers").UNet2DModel

    torch.manual_seed(0)
    model = UNet2DModel(
        block_out_channels=(16, 16),
        layers_per_block=1,
        down_block_types=("SkipDownBlock2D",) * 2,
        up_block_types=("SkipUpBlock2D",) * 2,
        time_embedding_type="fourier",
        norm_num_groups=None,
        center_input_sample=True,
        add_attention=False,
    ).eval()
    model.save_pretrained(tmp_path / "pipeline" / "unet")
    x, sigma = torch.rand(1, 3, 16, 16), torch.tensor([0.2])
    with torch.no_grad():
        assert torch.allclose(
            load_prior(tmp_path / "pipeline", CPU).network(x, sigma),
            x + 0.04 * model(x, sigma).sample,
            atol=1e-5,
        )
    result = reconstruct(shoot(), "mldm-ii", weights=tmp_path / "pipeline" / "unet", levels=2)
    assert "ncsnpp" in result.report["weights"]
    model.save_pretrained(tmp_path / "pickled", safe_serialization=False)
    with pytest.raises(ValueError, match="as safetensors"):
        load_prior(tmp_path / "pickled", CPU)


@pytest.mark.parametrize("distance_um", [60_000, 200_000])
def test_autofocus(distance_um):
    found = autofocus(shoot(distance_um=distance_um).focused_at(1e6))
    assert PLATE.gap_um / found.distance_um == pytest.approx(PLATE.gap_um / distance_um, abs=8e-4)


@pytest.mark.parametrize("phases", [(0,), (0, 180), (0, 90, 180, 270)])
def test_autofocus_on_other_phases_off_centre(phases):
    shifts_px = [(5.5, -3), (-4, 2.5), (0, 6), (1, 1)][: len(phases)]
    shadows = replace(shoot(phases, shifts_px=shifts_px), centres_px=shifts_px)
    found = autofocus(shadows.focused_at(1e6))
    assert PLATE.gap_um / found.distance_um == pytest.approx(0.01, abs=2e-3)


@pytest.mark.parametrize("range_um", [(10e3, 20e3), (25e3, 50e3), (80e3, 1e6)])
def test_autofocus_finds_nothing_in_a_range_without_the_object(range_um):
    found = autofocus(shoot(distance_um=60_000), range_um)
    assert found.distance_um is None
    assert "range" in found.reason


def shoot_target(draw):
    y, x = np.mgrid[-1 : 1 : OBJECT_PX * 1j, -1 : 1 : OBJECT_PX * 1j]
    middle, rng = (SIDE_PX - 1) / 2, np.random.default_rng(0)
    masks = (
        Mask(SIDE_PX, PITCH_UM, [(middle, middle, phase)], 250, 2600, 2000, 2e5)
        for phase in (0, 90)
    )
    light = np.array([mask.light(draw(y, x).astype(float), 0.54) for mask in masks])
    frames = rng.poisson(15_000 * light.clip(0) / light.max()).astype(np.float32)
    return Shadows(list(frames), PITCH_UM, PLATE, BIN).focused_at(1e6)


@pytest.mark.parametrize(
    "draw",
    [
        lambda y, x: np.hypot(y, x) < 0.02,
        lambda y, x: np.hypot(y, x) < 0.15,
        lambda y, x: np.sin(20 * x) > 0,
    ],
    ids=["point", "disc", "bars"],
)
def test_autofocus_on_test_targets(draw):
    assert autofocus(shoot_target(draw)).distance_um == pytest.approx(200_000, rel=0.04)


def test_autofocus_finds_nothing_without_detail():
    found = autofocus(shoot_target(lambda y, x: np.exp(-6 * (y * y + x * x))))
    assert found.distance_um is None


@pytest.mark.parametrize("wrong", [{"phases_deg": (0, 180)}, {"aperture_um": 900}])
def test_autofocus_finds_nothing_through_the_wrong_plate(wrong):
    found = autofocus(replace(shoot(), plate=PLATE.model_copy(update=wrong)))
    assert found.distance_um is None
    assert "plate" in found.reason or "aperture" in found.reason


def test_autofocus_finds_nothing_in_noise():
    frames = list(np.random.default_rng(0).poisson(1000, (2, 256, 256)))
    assert autofocus(replace(shoot(), frames=frames)).distance_um is None


def test_a_point_source_gives_centres_phases_and_r1():
    plates = [(150.3, 200.6, 90), (470.9, 420.2, 0)]
    light = Mask(640, PITCH_UM, plates, 263, 2000, 2000, 2e5).light(np.ones((1, 1)), 0.54)
    found = sorted(
        find_plates(np.random.default_rng(0).poisson(200 * light), 250 / PITCH_UM, 128),
        key=lambda each: each.x_px,
    )
    assert [(each.x_px, each.y_px, each.phase_deg) for each in found] == pytest.approx(
        np.array(plates), abs=0.1
    )
    assert [each.shadow_r1_px * PITCH_UM for each in found] == pytest.approx(
        [263 * 1.01] * 2, rel=1e-3
    )
    with pytest.raises(ValueError, match="no zone plate"):
        find_plates(np.random.default_rng(0).poisson(200, (300, 300)), 35, 128)


def test_measured_psfs_replace_the_model(classical):
    side = 2 * SIDE_PX
    masks = (
        Mask(side, PITCH_UM, [((side - 1) / 2,) * 2 + (phase,)], 250, 2600, 2000, 2e5)
        for phase in (0, 90)
    )
    psfs = [30 + 1000 * mask.light(np.ones((1, 1)), 0.54) for mask in masks]
    assert score(replace(shoot(), psfs=psfs)) > classical - 0.7
    assert score(Shadows(shoot().frames, bin=BIN, psfs=psfs)) > classical - 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: {"frames": s.frames[:1]}, "count of phases is 2, but that of frames is 1"),
        (
            lambda s: {"frames": [each.clip(max=np.quantile(each, 0.9)) for each in s.frames]},
            "of frame 1 is saturated",
        ),
        (lambda s: {"bin": 12}, "cannot resolve the innermost zones"),
        (lambda s: {"frames": [s.frames[0], 0 * s.frames[1]]}, "frame 2 is blank"),
        (lambda s: {"frames": [s.frames[0], np.nan * s.frames[1]]}, "frame 2 holds NaN"),
        (lambda s: {"frames": [s.frames[0], s.frames[1][1:]]}, "frame 2 has the shape"),
        (lambda s: {"plate": None}, "need a plate and a pitch"),
    ],
)
def test_bad_frames_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        reconstruct(replace(shoot(), **change(shoot())), "bp")


def test_a_method_of_the_other_mode_is_refused():
    with pytest.raises(ValueError, match="asm is not for FZA frames"):
        reconstruct(shoot(), "asm")


def test_binning_on_the_device_takes_any_layout():
    planar = np.random.default_rng(0).integers(0, 4096, (3, 101, 98), np.uint16)
    shadows = Shadows([np.moveaxis(planar, 0, 2)], psfs=[planar[0]], bin=3)
    expected = planar[:, 1:-1, 1:-1].reshape(3, 33, 3, 32, 3).mean((2, 4))
    assert binned_frames(shadows, CPU)[0][0].numpy() == pytest.approx(expected, rel=1e-5)
