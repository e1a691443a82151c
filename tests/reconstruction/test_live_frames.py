"""`istaholo` on live frames: quick while nothing changes, and never a ghost."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from tests.optics_reference import OPTICS, propagate
from tests.pretend_gpu import PretendGpu
from unlensed.reconstruction import Holograms, reconstruct
from unlensed.reconstruction.following import following
from unlensed.reconstruction.holography import istaholo_live
from unlensed.reconstruction.holography.istaholo_live import (
    FRAMES_A_SOLVE,
)
from unlensed.reconstruction.holography.retrieval import load_networks
from unlensed.reconstruction.holography.stillness import is_noise, white_noise
from unlensed.reconstruction.networks import weights

SIDE, DISTANCE_UM, ELECTRONS = 128, 300.0, 4000
Y, X = np.mgrid[-64 : SIDE + 64, -64 : SIDE + 64]


def lens(y, x, radius, radians):
    return np.exp(1j * radians * (1 - ((Y - y) ** 2 + (X - x) ** 2) / radius**2).clip(0))


def cells(down=0.0):
    return lens(30 + down, 40, 7, 1) * lens(90 + down, 30, 6, 1) * lens(70 + down, 100, 8, 1.2)


def speck(y, x):
    """Its fringes are under half of the noise."""
    return lens(y, x, 1.3, 0.14)


def texture(seed):
    grain = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(Y.shape), 0.5)
    return np.exp(0.1j * grain)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)

    def taken(field, z_um=DISTANCE_UM, light=1, stated_um=DISTANCE_UM, optics=OPTICS):
        intensity = (light * abs(propagate(field, z_um)) ** 2)[64:-64, 64:-64]
        return Holograms(
            [rng.poisson(ELECTRONS * intensity).astype(np.uint16)], [stated_um], optics
        )

    return taken


def followed(frames):
    with following({}):
        return [reconstruct(each, "istaholo") for each in frames]


def ages(results):
    return [each.report.get("still_frames", 0) for each in results]


def off(result, other):
    return float((result.planes - other.planes).square().mean().sqrt())


def test_a_still_scene_is_solved_only_now_and_then_and_as_well(frame):
    frames = [frame(cells()) for _ in range(FRAMES_A_SOLVE + 2)]
    results = followed(frames)
    assert ages(results) == [*range(FRAMES_A_SOLVE), 0, 1]
    fresh = reconstruct(frames[3], "istaholo")
    assert off(results[3], fresh) <= off(results[0], fresh) < 0.01
    assert (results[3].reliable, results[3].advice) == (fresh.reliable, fresh.advice)


def test_the_speck_is_hidden_on_the_sensor(frame):
    """Or the next test would not need the difference to be focused."""
    before, after = (frame(each).frames[0] ** 0.5 for each in (cells(), cells() * speck(60, 60)))
    difference = torch.from_numpy(after / after.mean() - before / before.mean())
    assert is_noise(difference[None], white_noise(difference))


CHANGES = {
    "a speck appears": ({"field": cells()}, {"field": cells() * speck(60, 60)}),
    "a speck leaves": ({"field": cells() * speck(105, 71)}, {"field": cells()}),
    "a speck moves": ({"field": cells() * speck(60, 60)}, {"field": cells() * speck(60, 64)}),
    "a grey speck leaves": ({"field": speck(33, 80) ** 1j}, {"field": X * 0 + 1}),
    "a fine texture moves": ({"field": texture(1)}, {"field": texture(2)}),
    "the focus changes": ({"field": cells()}, {"field": cells(), "z_um": 310}),
    "the light dims": ({"field": cells()}, {"field": cells(), "light": 0.8}),
    "the light leans": ({"field": cells()}, {"field": cells(), "light": 1 + (X - 64) * 1e-4}),
    "the distance is set": ({"field": cells()}, {"field": cells(), "stated_um": 302}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_gives_what_a_fresh_solve_gives(frame, change):
    before, after = CHANGES[change]
    results = followed([frame(**before), frame(**before), last := frame(**after)])
    assert ages(results) == [0, 1, 0]
    assert off(results[-1], reconstruct(last, "istaholo")) < 1e-5


def test_slow_drift_adds_up(frame):
    step_px = 0.02
    assert ages(followed([frame(cells()), frame(cells(step_px))])) == [0, 1]
    results = followed([frame(cells(step_px * count)) for count in range(8)])
    assert 0 < max(ages(results)) * step_px < 0.1


def test_a_wrong_distance_is_noticed_and_forgotten_within_so_many_frames(frame, monkeypatch):
    monkeypatch.setattr(istaholo_live, "FRAMES_A_FOCUS", 3)
    monkeypatch.setattr(istaholo_live, "FRAMES_A_DOUBTED_FOCUS", 4)
    dust = lens(40, 40, 3, 3j) * lens(80, 90, 2, 3j) * lens(100, 30, 3, 3j)
    right, wrong = frame(dust), frame(dust, z_um=400)
    results = followed([right, *[wrong] * 3, *[right] * 4])
    doubted = [number for number, each in enumerate(results) if "other_focus_um" in each.report]
    assert doubted == [3, 4, 5, 6]
    assert not any(results[number].reliable for number in doubted)
    assert results[-1].reliable


def test_a_cancelled_frame_leaves_no_ghost(frame):
    def cancel(step):
        if step.fraction > 0.7:
            raise InterruptedError

    with following({}):
        reconstruct(frame(cells()), "istaholo")
        with pytest.raises(InterruptedError):
            reconstruct(frame(cells(5)), "istaholo", monitor=cancel)
        result = reconstruct(last := frame(cells(5)), "istaholo")
    assert off(result, reconstruct(last, "istaholo")) < 1e-5


def test_frames_under_an_led_are_followed(frame):
    led = OPTICS.model_copy(update={"source_distance_um": 5e4, "source_size_um": 300.0})
    frames = [frame(each, optics=led) for each in (cells(), cells(), cells(2), cells(2))]
    results = followed(frames)
    assert ages(results) == [0, 1, 0, 1]
    assert off(results[2], reconstruct(frames[2], "istaholo")) < 1e-5


def test_still_frames_stay_on_the_gpu(frame, monkeypatch, request):
    frames = [frame(cells()) for _ in range(2)]
    with following({}):
        expected = [reconstruct(each, "istaholo", device="cpu") for each in frames][-1]
    if torch.cuda.is_available():
        result = followed(frames)[-1]
    else:
        request.addfinalizer(weights._ready.cache_clear)
        with PretendGpu(monkeypatch) as gpu:
            result = followed(frames)[-1]
        assert max(gpu.downloads, default=0) < 100
    assert result.report["still_frames"] == 1
    assert (result.planes.cpu() - expected.planes).abs().max() < 0.01


def test_a_stack_finds_its_networks_ready_once_they_are_loaded(frame, monkeypatch):
    weights._ready.cache_clear()
    load_networks("auto")
    monkeypatch.delattr(weights, "read_network")
    frames = [frame(cells(), z_um).frames[0] for z_um in (300, 330)]
    assert reconstruct(Holograms(frames, [300, 330], OPTICS), "multi-height").reliable
