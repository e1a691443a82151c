"""The path that a CUDA GPU takes, on a pretend one."""

import inspect
import sys

import numpy as np
import pytest
import torch

from tests.pretend_gpu import PretendGpu
from tests.reconstruction.test_devices import CASES, frames_for
from unlensed.app.modalities.holography.viewport import viewport_of
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.worker.preview import PreviewJob
from unlensed.reconstruction import Refocuser, autofocus, reconstruct
from unlensed.reconstruction.core.total_variation import TotalVariation
from unlensed.reconstruction.fza import linear, unrolled
from unlensed.reconstruction.fza.consistency import Consistency
from unlensed.reconstruction.fza.priors import Prior
from unlensed.reconstruction.holography import asm, poses
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.networks import weights
from unlensed.reconstruction.networks.true_optics import TrueOpticsNet
from unlensed.reconstruction.result import unwatched

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")
WITHIN_AN_ITERATION = {
    inspect.unwrap(function).__code__
    for function in (
        Consistency.pulled,
        ForwardModel.descend_,
        ForwardModel.project_,
        Prior.denoised,
        TotalVariation.apply_,
        TrueOpticsNet.forward,
        poses._step,
        unrolled.steps,
    )
}


@pytest.fixture
def gpu(monkeypatch):
    yield PretendGpu(monkeypatch)
    for clear in (weights._ready.cache_clear, asm._latest_refocuser.cache_clear):
        clear()
    linear._latest.clear()


def test_the_pretend_gpu_is_strict(gpu):
    with gpu:
        there = torch.ones(3, device="cuda")
        with pytest.raises(RuntimeError, match="two devices"):
            there[1:] + torch.ones(2)
        with pytest.raises(TypeError):
            (2 * there).numpy()
        assert (float(there.sum()), there.cpu().device.type) == (3, "cpu")
    assert (len(gpu.waits), gpu.downloads) == (2, [3])


@pytest.mark.parametrize(("method", "settings"), CASES)
def test_raw_integers_go_up_once_and_the_rest_stays_there(gpu, method, settings):
    frames = frames_for(method)
    expected = reconstruct(frames, method, device="cpu", **settings).planes
    with gpu:
        planes = reconstruct(frames, method, **settings).planes
        assert planes.device.type == "cuda"
    used = frames.frames[: len(gpu.uploads)]
    assert gpu.uploads == [(torch.uint16, frame.size) for frame in used] != []
    assert max(gpu.downloads, default=0) < 100
    assert not WITHIN_AN_ITERATION & set().union(*gpu.waits)
    assert (planes - expected).norm() < 0.02 * expected.norm()


def test_the_functions_that_must_not_wait_are_all_run():
    """Or the test above would pass without looking at them."""
    called = set()
    sys.setprofile(lambda frame, event, argument: called.add(frame.f_code))
    try:
        for method, settings in CASES:
            reconstruct(frames_for(method), method, device="cpu", **settings)
    finally:
        sys.setprofile(None)
    assert not WITHIN_AN_ITERATION - called


@pytest.mark.parametrize(
    ("method", "key", "counts"),
    [
        ("compressive", "iterations", (1, 4)),
        ("multi-height", "iterations", (1, 4)),
        ("admm", "iterations", (4, 7)),
        ("mldm-ii", "levels", (2, 5)),
    ],
)
def test_more_iterations_bring_no_more_waits(gpu, method, key, counts):
    waits = []
    for count in (counts[0], *counts):  # the first loads any weights
        gpu.waits.clear()
        with gpu:
            reconstruct(frames_for(method), method, **{key: count})
        waits.append(len(gpu.waits))
    assert waits[1] == waits[2]


@pytest.mark.parametrize("shown", ["amplitude", "optical path", "all in focus"])
def test_the_live_view_brings_back_only_what_is_on_show(gpu, shown):
    holograms = frames_for("asm")
    viewport = viewport_of(holograms, (40, 50, 80, 70))
    part = holograms.cut(viewport.rows, viewport.columns)
    with gpu:
        picture = PreviewJob(part, viewport, Recipe(method="asm"), shown).run(unwatched)
    assert gpu.downloads == [picture.values.size] == [20 * 40]


@pytest.mark.parametrize(("method", "metric"), [("asm", "rings"), ("asm", "tog"), ("bp", "rings")])
def test_autofocus(gpu, method, metric):
    frames, range_um = frames_for(method), (100, 400) if method == "asm" else None
    expected = autofocus(frames, range_um, metric=metric, device="cpu")
    with gpu:
        found = autofocus(frames, range_um, metric=metric)
    assert found.distance_um == pytest.approx(expected.distance_um, rel=0.01)
    assert np.allclose(found.scores, expected.scores, rtol=0.01, atol=0.01)


def test_the_refocuser(gpu):
    frame = frames_for("asm").frames[0]
    optics = {"wavelength_um": 0.532, "pitch_um": 1.34, "distance_um": 200}
    expected = Refocuser(frame.shape, **optics, device="cpu").field(frame)
    with gpu:
        refocuser = Refocuser(frame.shape, **optics)
        field = refocuser.amplitude(frame) * np.exp(1j * refocuser.phase(frame))
    assert np.abs(field - expected).max() < 1e-4 * frame.max()
