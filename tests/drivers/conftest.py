import pytest


@pytest.fixture(autouse=True)
def _quick_boot(monkeypatch):
    """An emulator is up before its port opens, so there is no banner to wait for."""
    monkeypatch.setattr("unlensed.drivers.stage.grbl._BOOT_S", 0.25)
