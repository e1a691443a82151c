"""A maker's library that crashes or hangs takes only its own process with it."""

import ctypes
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.helpers import ROOT, profile, run_command, wait_until
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.recording import Recording
from unlensed.app.runs.plan import Plan
from unlensed.drivers.camera.isolated import Isolated
from unlensed.drivers.device import DeviceError

VIKY = Path(pytest.importorskip("genicam").__file__).with_name("viky.cti")
CAMERA = {"driver": "genicam", "producer": str(VIKY), "serial_number": "1"}


class Library:
    def __init__(self, mark=None):
        self._mark = mark

    def count(self, length):
        os.write(1, b"libraries print\n")
        return np.arange(length), np.ones(3, np.uint8)

    def hang(self):
        ctypes.PyDLL(None).sleep(1000)  # with the interpreter's lock held

    def close(self):
        if self._mark:
            Path(self._mark).touch()


@pytest.fixture
def crashing_producer(tmp_path):
    if sys.platform == "win32" or not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    source = "__attribute__((constructor)) void load(void) { *(volatile int *)0 = 0; }"
    path = tmp_path / "faulty.cti"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def test_a_producer_that_crashes_is_named_and_hides_no_other(
    crashing_producer, monkeypatch, capsys
):
    with pytest.raises(DeviceError, match=r"faulty\.cti crashed"):
        Bench(profile(camera={"driver": "genicam", "producer": str(crashing_producer)}))
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(crashing_producer.parent))
    with pytest.raises(DeviceError, match=r"no GenICam camera.*faulty\.cti crashed"):
        Bench(profile(camera={"driver": "genicam"}))
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(VIKY.parent), prepend=os.pathsep)
    assert run_command("devices") == 0
    listed = capsys.readouterr().out
    assert "faulty.cti crashed" in listed
    assert "Viky, serial number 1" in listed
    with Bench(profile(camera={"driver": "genicam", "serial_number": "1"})) as bench:
        assert bench.camera.snap().pixels.size


def test_a_crash_in_mid_run_keeps_the_frames_and_the_program(tmp_path):
    with Bench(profile(camera=CAMERA)) as bench:
        process = bench.camera._owner.call(lambda camera: camera._device._process)

        def crash(progress):
            if (progress.state, progress.done) == ("exposing", 2):
                process.kill()

        with pytest.raises(DeviceError, match=r"viky\.cti crashed"):
            Acquisition(bench, Plan(), tmp_path / "run", crash).run()
    run = Recording(tmp_path / "run")
    assert (run.manifest.status, len(run.manifest.frames)) == ("failed", 2)
    with Bench(profile(camera=CAMERA)) as bench:
        assert bench.camera.snap().pixels.size


@pytest.mark.skipif(sys.platform == "win32", reason="sleeps in the C library")
def test_a_call_that_hangs_is_ended(monkeypatch):
    with closing(Isolated("the library", Library)) as library:
        monkeypatch.setattr("unlensed.drivers.camera.isolated._CALL_S", 0.5)
        with pytest.raises(DeviceError, match="the library did not answer"):
            library.call("hang")


def test_arrays_of_changing_size_cross_whole():
    with closing(Isolated("the library", Library)) as library:
        for length in (5, 2_000_000, 0, 70):
            counted, ones = library.call("count", length)
            assert np.array_equal(counted, np.arange(length))
            assert ones.tolist() == [1, 1, 1]


def test_a_killed_program_still_closes_its_camera(tmp_path):
    script = (
        "import os, sys; from tests.drivers.test_producer_crashes import Isolated, Library\n"
        "print(Isolated('it', Library, sys.argv[1])._process.pid, flush=True); os._exit(1)"
    )
    command = [sys.executable, "-c", script, tmp_path / "closed"]
    pid = int(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False).stdout)
    wait_until((tmp_path / "closed").exists)

    def ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(ended)
