"""The path that a CUDA card takes, on a pretend one."""

import numpy as np
import pytest
import torch

from tests.pretend_card import PretendCard
from tests.reconstruction.test_devices import CASES, frames_for
from unlensed.app.modalities.holography.viewport import viewport_of
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.worker.preview import PreviewJob
from unlensed.reconstruction import Refocuser, autofocus, reconstruct
from unlensed.reconstruction.fza import linear
from unlensed.reconstruction.holography import asm
from unlensed.reconstruction.networks import weights
from unlensed.reconstruction.result import unwatched

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real card")
WITHIN_AN_ITERATION = {
    "Consistency.pulled",
    "ForwardModel.descend_",
    "ForwardModel.project_",
    "Prior.denoised",
    "TotalVariation.apply_",
    "TrueOpticsNet.forward",
    "_step",
}


@pytest.fixture
def card(monkeypatch):
    yield PretendCard(monkeypatch)
    for clear in (weights._ready.cache_clear, asm._latest_refocuser.cache_clear):
        clear()
    linear._latest.clear()


def test_the_pretend_card_is_strict(card):
    with card:
        there = torch.ones(3, device="cuda")
        with pytest.raises(RuntimeError, match="two devices"):
            there[1:] + torch.ones(2)
        with pytest.raises(TypeError):
            (2 * there).numpy()
        assert (float(there.sum()), there.cpu().device.type) == (3, "cpu")
    assert (len(card.waits), card.downloads) == (2, [3])


@pytest.mark.parametrize(("method", "settings"), CASES)
def test_raw_integers_go_up_once_and_the_rest_stays_there(card, method, settings):
    frames = frames_for(method)
    expected = reconstruct(frames, method, device="cpu", **settings).planes
    with card:
        planes = reconstruct(frames, method, **settings).planes
        assert planes.device.type == "cuda"
    used = frames.frames[: len(card.uploads)]
    assert card.uploads == [(torch.uint16, frame.size) for frame in used] != []
    assert max(card.downloads, default=0) < 100
    assert not WITHIN_AN_ITERATION & set().union(*card.waits)
    assert (planes - expected).norm() < 0.02 * expected.norm()


@pytest.mark.parametrize(
    ("method", "key", "counts"),
    [
        ("compressive", "iterations", (1, 4)),
        ("multi-height", "iterations", (1, 4)),
        ("admm", "iterations", (4, 7)),
        ("mldm-ii", "levels", (2, 5)),
    ],
)
def test_more_iterations_bring_no_more_waits(card, method, key, counts):
    waits = []
    for count in (counts[0], *counts):  # the first loads any weights
        card.waits.clear()
        with card:
            reconstruct(frames_for(method), method, **{key: count})
        waits.append(len(card.waits))
    assert waits[1] == waits[2]


@pytest.mark.parametrize("shown", ["amplitude", "optical path", "all in focus"])
def test_the_live_view_brings_back_only_what_is_on_show(card, shown):
    holograms = frames_for("asm")
    viewport = viewport_of(holograms, (40, 50, 80, 70))
    part = holograms.cut(viewport.rows, viewport.columns)
    with card:
        picture = PreviewJob(part, viewport, Recipe(method="asm"), shown).run(unwatched)
    assert card.downloads == [picture.values.size] == [20 * 40]


@pytest.mark.parametrize(("method", "metric"), [("asm", "rings"), ("asm", "tog"), ("bp", "rings")])
def test_autofocus(card, method, metric):
    frames, range_um = frames_for(method), (100, 400) if method == "asm" else None
    expected = autofocus(frames, range_um, metric=metric, device="cpu")
    with card:
        found = autofocus(frames, range_um, metric=metric)
    assert found.distance_um == pytest.approx(expected.distance_um, rel=0.01)
    assert np.allclose(found.scores, expected.scores, rtol=0.01, atol=0.01)


def test_the_refocuser(card):
    frame = frames_for("asm").frames[0]
    optics = {"wavelength_um": 0.532, "pitch_um": 1.34, "distance_um": 200}
    expected = Refocuser(frame.shape, **optics, device="cpu").field(frame)
    with card:
        refocuser = Refocuser(frame.shape, **optics)
        field = refocuser.amplitude(frame) * np.exp(1j * refocuser.phase(frame))
    assert np.abs(field - expected).max() < 1e-4 * frame.max()
