import pytest

from tests.app.benches import bench, quick_bench  # noqa: F401


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")  # leaves the desktop's power settings alone
