"""A pytest plug-in that runs every test on the pretend GPU, with only what `.ci/gpu` asks for."""

import sys

import pytest

import unlensed.reconstruction  # noqa: F401  before torch

import torch  # isort: skip

from tests.pretend_gpu import PretendGpu  # isort: skip

for absent in ("diffusers", "distributed", "harvesters", "serial"):
    sys.modules[absent] = None

torch.cuda.is_available = lambda: True  # for the marks that skip, as tests are collected


@pytest.fixture(autouse=True, scope="session")
def _on_the_pretend_card():
    with pytest.MonkeyPatch.context() as patch, PretendGpu(patch, counting=False):
        yield
