"""Every method on a GPU, what can be checked of that without one, and running out of memory."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.fza_reference import shoot
from tests.optics_reference import field_of, psnr, record
from unlensed.reconstruction import autofocus, memory, reconstruct
from unlensed.reconstruction.core import compute, gpus
from unlensed.reconstruction.holography import retrieval
from unlensed.reconstruction.methods import methods
from unlensed.reconstruction.networks.metadata import Architecture
from unlensed.reconstruction.networks.weights import build
from unlensed.reconstruction.training.varied import VariedSimulations

CASES = [
    (name, {"levels": 3} if "levels" in each.settings.model_fields else {})
    for name, each in methods().items()
] + [
    ("multi-height", {"solver": "classic", "iterations": 5}),
    ("multi-height", {"upsample": 2, "iterations": 4}),
    ("compressive", {"model": "linear", "iterations": 5}),
    ("mldm-ii", {"schedule": "published", "levels": 3}),
]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def frames_for(method):
    if methods()[method].mode == "fza":
        shadows = shoot()
        return replace(shadows, frames=[frame.astype(np.uint16) for frame in shadows.frames])
    return record("dense", [200, 240], 128)[0]


@pytest.mark.parametrize("backend", ["torch"], indirect=True)
@pytest.mark.parametrize(("method", "settings"), CASES)
def test_no_tensor_is_made_on_the_default_device(backend, method, settings):
    """With `meta` as the default, one that names no device cannot be mixed with the CPU's."""
    frames = frames_for(method)
    expected = reconstruct(frames, method, device="cpu", **settings).planes
    with torch.device("meta"):
        assert torch.equal(reconstruct(frames, method, device="cpu", **settings).planes, expected)


@pytest.mark.parametrize("backend", ["torch"], indirect=True)
@pytest.mark.parametrize("method", ["asm", "bp"])
def test_nor_by_autofocus(backend, method):
    with torch.device("meta"):
        assert autofocus(frames_for(method), device="cpu").distance_um


def test_a_training_step_stays_on_its_device():
    network = build(Architecture()).to(meta := torch.device("meta"))
    loss = VariedSimulations().loss(network, 2, np.random.default_rng(0), meta)
    loss.backward()
    assert {each.grad.device for each in network.parameters() if each.grad is not None} == {meta}


@needs_gpu
@pytest.mark.parametrize(
    ("method", "settings"), [case for case in CASES if "schedule" not in case[1]]
)
def test_the_gpu_agrees_with_the_cpu(method, settings, monkeypatch):
    draws = {}

    def same_noise(like, generator):  # one seed gives other numbers on a GPU
        on_host = draws.setdefault(generator, torch.Generator().manual_seed(0))
        return torch.randn(like.shape, generator=on_host).to(like.device)

    monkeypatch.setattr("unlensed.reconstruction.fza.sampler._normal", same_noise)
    on_cpu, on_gpu = (
        reconstruct(frames_for(method), method, device=name, **settings).planes
        for name in ("cpu", "cuda")
    )
    assert on_gpu.is_cuda
    assert (on_gpu.cpu() - on_cpu).norm() < 0.02 * on_cpu.norm()


@needs_gpu
@pytest.mark.parametrize("method", ["asm", "bp"])
def test_so_does_its_autofocus(method):
    on_cpu, on_gpu = (autofocus(frames_for(method), device=name) for name in ("cpu", "cuda"))
    assert on_gpu.distance_um == pytest.approx(on_cpu.distance_um, rel=0.01)
    assert not on_gpu.advice


@pytest.mark.parametrize("method", ["asm", "compressive", "istaholo"])
def test_a_frame_too_large_for_memory_is_tiled(method, monkeypatch):
    holograms, _ = record("cells", [100], 320)
    holograms.frames[0][:] = holograms.frames[0] * np.linspace(0.7, 1.3, 320)
    whole = reconstruct(holograms, method, device="cpu")
    needed = 320**2 * (methods()[method].bytes_a_pixel + 14)
    monkeypatch.setattr(memory, "_PROGRAM_BYTES", 0)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=1.3 * needed))
    tiled = reconstruct(holograms, method, device="cpu")
    assert (tiled.report["tiles"], "in tiles" in tiled.advice[-1]) == (4, True)
    assert psnr(field_of(tiled), field_of(whole)) > 40
    assert tiled.amplitude.mean() == pytest.approx(whole.amplitude.mean(), rel=0.01)


@pytest.mark.parametrize(("fits_px", "words"), [(300, "in tiles"), (0, "on the CPU")])
def test_a_full_gpu_falls_back_and_says_so(fits_px, words, monkeypatch):
    solve = retrieval.compressive

    def cramped(holograms, settings, device, monitor):
        if device.type != "cpu" and max(holograms.shape) > fits_px:
            raise torch.OutOfMemoryError
        return solve(holograms, settings, torch.device("cpu"), monitor)

    monkeypatch.setattr(retrieval, "compressive", cramped)
    holograms, _ = record("cells", [100], 320)
    result = reconstruct(holograms, "compressive", device="meta")
    assert words in result.advice[-1]
    whole = reconstruct(holograms, "compressive", device="cpu")
    assert np.abs(field_of(result) - field_of(whole)).std() < 0.03


def test_a_card_that_torch_cannot_use_is_mentioned(monkeypatch):
    assert gpus._has_cuda(Path(torch.__file__).parent) == (torch.version.cuda is not None)
    monkeypatch.setattr(gpus, "_has_cuda", lambda package: False)
    monkeypatch.setattr("shutil.which", lambda name: name == "nvidia-smi")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(compute, "unused_gpu_advice", gpus.unused_gpu_advice.__wrapped__)
    assert "no CUDA" in reconstruct(frames_for("asm"), "asm").advice[-1]
    assert "CUDA" not in " ".join(reconstruct(frames_for("asm"), "asm", device="cpu").advice)
