"""GPUs that are unusable or full, in the words that torch has for them."""

import logging

import pytest
import torch

from tests.pretend_gpu import PretendGpu
from tests.reconstruction.test_devices import frames_for
from unlensed.reconstruction import Refocuser, autofocus, reconstruct
from unlensed.reconstruction.core import compute
from unlensed.reconstruction.fza import linear
from unlensed.reconstruction.holography import asm

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nCompile with…"
BUSY = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
FULL = [
    (torch.OutOfMemoryError, "CUDA out of memory. Tried to allocate 2.00 GiB", "out of memory"),
    (RuntimeError, "CUDA error: out of memory", "out of memory"),
    (RuntimeError, "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling", "out of memory"),
    (RuntimeError, "cuFFT error: CUFFT_INTERNAL_ERROR", "CUFFT_INTERNAL_ERROR"),
    (RuntimeError, "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED", "CUDNN_STATUS_NOT_INITIALIZED"),
    (RuntimeError, "GET was unable to find an engine to execute this computation", "an engine"),
]


class FaultyCard(PretendGpu):
    """Fails in the functions whose names hold `failing`."""

    failing, kind, text = "no function", RuntimeError, ""

    def _check(self, name, arguments, tensors):
        if self.failing in name:
            raise self.kind(self.text)
        super()._check(name, arguments, tensors)


@pytest.fixture
def gpu(monkeypatch):
    caches = compute._try_out, compute._warn_once, compute._driver_advice, asm._latest_refocuser
    for each in caches:
        each.cache_clear()
    yield FaultyCard(monkeypatch)
    for each in caches:
        each.cache_clear()
    linear._latest.clear()


@pytest.mark.parametrize("device", ["auto", "cuda:0"])
@pytest.mark.parametrize(("text", "words"), [(NO_KERNELS, "no kernels"), (BUSY, "busy")])
def test_an_unusable_gpu_gives_way_to_the_cpu_everywhere(gpu, device, text, words, caplog):
    gpu.failing, gpu.text, holograms = "", text, frames_for("asm")
    with gpu, caplog.at_level(logging.WARNING):
        results = [reconstruct(frames_for(name), name, device=device) for name in ("asm", "bp")]
        focus = autofocus(holograms, device=device)
        refocuser = Refocuser((8, 8), **dict(holograms.optics), distance_um=9, device=device)
        assert all(name.startswith("CPU") for name in compute.available_devices().values())
        assert {refocuser.device.type, *(each.planes.device.type for each in results)} == {"cpu"}
    assert focus.distance_um == pytest.approx(autofocus(holograms, device="cpu").distance_um)
    for told in (*(each.advice[-1] for each in (*results, focus)), caplog.text):
        assert words in told and "the CPU was used" in told


@pytest.mark.parametrize("method", ["asm", "bp"])
@pytest.mark.parametrize(("kind", "text", "words"), FULL)
def test_a_full_gpu_gives_way_to_the_cpu(gpu, method, kind, text, words):
    gpu.failing, gpu.kind, gpu.text, frames = "fft", kind, text, frames_for(method)
    with gpu:
        result = reconstruct(frames, method)
    assert torch.equal(result.planes, reconstruct(frames, method, device="cpu").planes)
    assert words in result.advice[-1] and "on the CPU" in result.advice[-1]


@pytest.mark.parametrize("method", ["asm", "bp"])
@pytest.mark.parametrize(("kind", "text", "words"), [FULL[0], FULL[3]])
def test_in_autofocus_too(gpu, method, kind, text, words):
    gpu.failing, gpu.kind, gpu.text, frames = "fft", kind, text, frames_for(method)
    with gpu:
        focus = autofocus(frames)
    assert focus.distance_um == pytest.approx(autofocus(frames, device="cpu").distance_um)
    assert words in focus.advice[-1] and "on the CPU" in focus.advice[-1]


def test_a_gpu_that_was_full_is_used_again(gpu):
    gpu.failing, gpu.text = "", "CUDA error: out of memory"
    with gpu:
        assert "out of memory" in reconstruct(frames_for("asm"), "asm").advice[-1]
        gpu.failing = "no function"
        assert reconstruct(frames_for("asm"), "asm").planes.device.type == "cuda"


def test_a_bug_is_not_taken_for_a_failed_gpu(gpu):
    gpu.failing, gpu.text = "fft", "Expected all tensors on one device, but found cuda:0 and cpu"
    with gpu, pytest.raises(RuntimeError, match="Expected all"):
        reconstruct(frames_for("asm"), "asm")


def test_a_driver_that_is_too_old_is_mentioned(gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(compute, "unused_gpu_advice", lambda: None)
    monkeypatch.setattr("shutil.which", lambda name: name == "nvidia-smi")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert "must support CUDA 13.0" in reconstruct(frames_for("asm"), "asm").advice[-1]


def test_convolutions_keep_single_precision(gpu):
    torch.backends.cudnn.allow_tf32 = True  # torch's default
    with gpu:
        reconstruct(frames_for("asm"), "asm")
    assert not torch.backends.cudnn.allow_tf32
