import pytest

from tests.app.benches import bench, quick_bench  # noqa: F401


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
