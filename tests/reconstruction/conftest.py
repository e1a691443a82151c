import pytest

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.holography import asm


@pytest.fixture(params=["ducc0", "torch"])
def backend(request, monkeypatch):
    """torch alone is also the path that a GPU takes."""
    if request.param == "torch":
        monkeypatch.setattr(fft, "ducc", None)
    asm._latest_refocuser.cache_clear()
    yield
    asm._latest_refocuser.cache_clear()
