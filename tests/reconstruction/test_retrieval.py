from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy import ndimage

from tests.optics_reference import OPTICS, field_of, psnr, record
from unlensed.reconstruction import Holograms, reconstruct
from unlensed.reconstruction.core import compute
from unlensed.reconstruction.core.defects import stuck_pixels
from unlensed.reconstruction.core.total_variation import TotalVariation
from unlensed.reconstruction.holography.forward_model import ForwardModel, layout
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.poses import found_poses
from unlensed.reconstruction.result import unwatched

HEIGHTS_UM = (400, 410, 420, 430, 440, 450)
CPU = torch.device("cpu")


@cache
def stack(kind="cells"):
    return record(kind, HEIGHTS_UM, side=192)


def score(holograms, kind="cells", method=None, **settings):
    return psnr(field_of(reconstruct(holograms, method, **settings)), stack(kind)[1])


@cache
def clean_score(kind="cells"):
    return score(stack(kind)[0], kind)


@pytest.mark.parametrize("kind", ["cells", "dense"])
def test_the_default_beats_classic_retrieval_which_beats_asm(kind):
    holograms = stack(kind)[0]
    classic = score(holograms, kind, solver="classic", align=False)
    assert clean_score(kind) > classic + 8
    assert classic > score(holograms, kind, "asm")


def test_compressive_forms_suppress_the_twin():
    holograms, truth = stack()
    asm = score(holograms, method="asm")
    linear = score(holograms, method="compressive", model="linear")
    assert score(holograms, method="compressive") > linear + 3 > asm + 4
    phase = reconstruct(holograms, "compressive").phase
    assert (
        np.corrcoef(phase[40:-40, 40:-40].ravel(), np.angle(truth)[40:-40, 40:-40].ravel())[0, 1]
        > 0.95
    )


def test_each_further_frame_improves_the_result():
    holograms, _ = stack("dense")
    scores = [
        score(
            replace(holograms, frames=holograms.frames[:n], distances_um=HEIGHTS_UM[:n]),
            "dense",
            "multi-height",
        )
        for n in (1, 2, 4)
    ]
    assert scores[0] < scores[1] < scores[2] < clean_score("dense")


def test_drift_heights_and_brightness_are_corrected_and_reported():
    errors_um = np.array([0, 2, -1.5, -2, 1, 2])
    shifts_px = np.array([[0, 0], [0.3, 0.2], [0.4, 0.9], [0.9, 0.8], [1.1, 1.3], [-4.2, 6.6]])
    gains = [1, 1.1, 0.8, 1, 1.3, 0.9]
    holograms, truth = record("cells", HEIGHTS_UM + errors_um, 192, shifts_px)
    frames = [frame * gain for frame, gain in zip(holograms.frames, gains, strict=True)]
    result = reconstruct(Holograms(frames, HEIGHTS_UM, OPTICS))
    assert psnr(field_of(result), truth) > clean_score() - 1
    assert np.array(result.report["drift_down_right_px"]) == pytest.approx(shifts_px, abs=0.1)
    assert result.report["height_errors_um"] == pytest.approx(errors_um, abs=1)
    assert result.report["brightness"] == pytest.approx(gains, abs=0.01)


@pytest.mark.parametrize("value", [0, 60_000])
def test_dead_and_hot_pixels_are_harmless(value):
    frames = np.array(stack()[0].frames)
    frames[:, 50:150:20, 50:150:20] = value
    result = reconstruct(Holograms(frames, HEIGHTS_UM, OPTICS))
    assert psnr(field_of(result), stack()[1]) > clean_score() - 1
    assert result.report["stuck_pixels"] == 25


def test_saturated_pixels_count_as_lower_bounds(monkeypatch):
    frames = np.minimum(stack()[0].frames, int(np.quantile(stack()[0].frames, 0.99)))
    result = reconstruct(clipped := Holograms(frames, HEIGHTS_UM, OPTICS))
    assert min(result.report["saturated_pixels"]) > 100
    monkeypatch.setattr(f"{Measurement.__module__}.saturated_pixels", lambda _: None)
    assert psnr(field_of(result), stack()[1]) > max(score(clipped) + 5, 40)


def test_frames_may_come_in_any_order_and_repeat_a_height():
    holograms, _ = stack()
    backwards = holograms.frames[::-1]
    assert score(Holograms(backwards, HEIGHTS_UM[::-1], OPTICS)) > clean_score() - 1
    mislabelled = reconstruct(Holograms(backwards, HEIGHTS_UM, OPTICS))
    assert psnr(field_of(mislabelled), stack()[1]) > clean_score() - 1
    assert "reverse order" in mislabelled.advice[0] and mislabelled.reliable
    assert score(record("cells", (400, 400, 420, 420, 450, 450), 192)[0]) > clean_score() - 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frames: frames[2].fill(0), "frame 3 is black"),
        (lambda frames: frames[2].__itruediv__(100), "frame 3 is nearly black"),
        (lambda frames: frames[1].put(7, np.nan), "frame 2 holds NaN"),
        (lambda frames: np.copyto(frames[4], frames[3]), "frames 4 and 5 are the same picture"),
        (lambda frames: frames[0].clip(0, 4000, out=frames[0]), "frame 1 is saturated"),
    ],
)
def test_spoiled_frames_are_named(spoil, message):
    spoil(frames := np.array(stack()[0].frames, np.float32))
    with pytest.raises(ValueError, match=message):
        reconstruct(Holograms(frames, HEIGHTS_UM, OPTICS))


def test_a_wrong_count_of_distances_is_refused():
    with pytest.raises(ValueError, match="5 distances for 6 frames"):
        Holograms(stack()[0].frames, HEIGHTS_UM[:5], OPTICS)


def test_advice_on_spacing_and_on_unrelated_frames():
    holograms, _ = stack()
    assert reconstruct(holograms, feature_size_um=8, align=False).advice == ()
    assert (
        "let them span 574 µm" in reconstruct(holograms, feature_size_um=40, align=False).advice[0]
    )
    other = record("cells", [410], 192, seed=5)[0].frames[0]
    unrelated = reconstruct(Holograms([holograms.frames[0], other], (400, 410), OPTICS))
    assert "no fringes in common" in " ".join(unrelated.advice) and not unrelated.reliable


def test_a_blank_field_stays_blank():
    result = reconstruct(record("blank", HEIGHTS_UM, 64)[0])
    assert np.abs(field_of(result) - 1).max() < 0.05


@pytest.mark.parametrize("settings", [{"align": False}, {"align": False, "solver": "classic"}])
def test_it_reports_progress_converges_and_can_be_cancelled(settings):
    steps = []
    result = reconstruct(
        stack()[0],
        monitor=lambda step: steps.append((step, step.so_far and step.so_far().phase.shape)),
        **settings,
    )
    fractions = [step.fraction for step, _ in steps]
    assert fractions == sorted(fractions)
    assert {shape for _, shape in steps} == {None, (192, 192)}
    assert steps[-1][0].residual == pytest.approx(result.report["residual"], abs=1e-6)
    assert result.report["iterations"] <= 30
    assert result.report["converged"] or "solver" in settings

    def cancel(step):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        reconstruct(stack()[0], monitor=cancel, **settings)


def test_blocks_leave_no_seams_and_the_backends_agree(backend, monkeypatch):
    holograms, _ = stack()
    whole = reconstruct(holograms, align=False)
    monkeypatch.setattr(compute, "_BLOCK_PIXELS", 9000)
    assert np.abs(field_of(reconstruct(holograms, align=False)) - field_of(whole)).max() < 1e-3
    assert psnr(field_of(whole), stack()[1]) > 35


def test_the_gradient_is_that_of_the_misfit():
    """By automatic differentiation of the formula, which also checks the adjoint."""
    measurement = Measurement.of(record("dense", (60, 90), 32)[0], CPU)
    model = ForwardModel(measurement, *layout(measurement))
    x = model.back_propagated()
    x += 0.1 * torch.randn(x.shape, generator=torch.Generator().manual_seed(0))
    variable = x.double().requires_grad_()
    spectrum = torch.fft.fft2(torch.complex(*variable))
    misfits = [
        (torch.fft.ifft2(spectrum * transfer)[:32, :32].abs() - plane.amplitude).square().sum() / 2
        for plane, transfer in zip(measurement.planes, model.transfers, strict=True)
    ]
    (sum(misfits) / 2).backward()
    model.descend_(x)
    assert torch.allclose(x.double(), variable - variable.grad, atol=1e-5)


def test_total_variation_reaches_the_huber_minimum():
    noisy = torch.randn((2, 12, 15), generator=torch.Generator().manual_seed(0)) * 0.1
    regulariser = TotalVariation(noisy, weight := 0.05)
    for _ in range(100):
        regulariser.apply_(x := noisy.clone())
    x = x.double().requires_grad_()
    down, across = (x.diff(dim=axis, append=x.narrow(axis, -1, 1)) for axis in (1, 2))
    length = (down.square().sum(0) + across.square().sum(0) + 1e-30).sqrt()
    huber = torch.nn.functional.smooth_l1_loss(
        length, 0 * length.detach(), reduction="sum", beta=1.5 * weight
    )
    ((x - noisy).square().sum() / 2 + weight * huber).backward()
    assert x.grad.abs().max() < 0.2 * weight


@pytest.mark.parametrize("kind", ["cells", "dense", "tissue"])
@pytest.mark.parametrize(
    ("given_um", "true_um"),
    [((300, 360), (300, 372)), ((500, 520, 540, 560), (500, 524, 548, 572))],
    ids=["two heights", "a wrong step"],
)
def test_poses_are_found_in_weak_and_strong_samples(kind, given_um, true_um):
    shifts_px = np.array([[0, 0], [5.5, -2.4], [3.2, 0.5], [-9.7, 1.1]])[: len(given_um)]
    holograms, _ = record(kind, true_um, 256, shifts_px)
    poses = found_poses(Measurement.of(replace(holograms, distances_um=given_um), CPU), unwatched)
    assert poses[:, 0] == pytest.approx(true_um, abs=OPTICS.depth_of_field_um / 3)
    assert poses[:, 1:] / OPTICS.pitch_um == pytest.approx(shifts_px, abs=0.1)


def test_stuck_pixels_are_those_outside_all_eight_neighbours(monkeypatch):
    monkeypatch.setattr(compute, "_BLOCK_PIXELS", 300)
    rng, ring = np.random.default_rng(0), np.arange(9).reshape(3, 3) != 4
    image = rng.choice([1, 100, 110, 500], (40, 50), p=[0.05, 0.45, 0.45, 0.05]).astype("f4")
    dead = image < ndimage.minimum_filter(image, footprint=ring) / 10
    hot = image > ndimage.maximum_filter(image, footprint=ring) * 1.8
    found = np.zeros(image.shape, bool)
    found.flat[stuck_pixels(*[torch.from_numpy(image)] * 2)] = True
    assert np.array_equal(found[1:-1, 1:-1], (dead | hot)[1:-1, 1:-1])
    assert found.sum() > 50
