import os
import signal
from importlib.util import find_spec

import pytest
from hypothesis import settings

from unlensed.reconstruction.core.host import tune_process

tune_process()  # before torch loads
if "PYTEST_XDIST_WORKER" in os.environ:  # the other processes need the other cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores Ctrl-C
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    """No test sees the user's profile, GenTL producers or serial ports."""
    monkeypatch.setenv("UNLENSED_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.delenv("GENICAM_GENTL64_PATH", raising=False)
    monkeypatch.setenv("PYVISA_LIBRARY", "@py")
    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")  # leaves the desktop's power settings alone
    if find_spec("serial"):  # a machine that only reconstructs may lack it
        monkeypatch.setattr("serial.tools.list_ports.comports", list)


@pytest.fixture(scope="session", autouse=True)
def _shared_light():
    from tests.shared_light import sharing_light  # loads NumPy, so after the threads are set

    with sharing_light():
        yield
