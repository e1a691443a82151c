import ctypes
import shutil
import tomllib
from pathlib import Path

import libusb_package
import pytest

from tests.helpers import ROOT, profile
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.runs.plan import Plan
from unlensed.drivers.device import DeviceError


@pytest.fixture
def connect(tmp_path):
    description = shutil.copy(Path(__file__).with_name("led.yaml"), tmp_path)  # a fresh instrument
    light = {"driver": "scpi", "resource": "ASRL1::INSTR", "visa_library": f"{description}@sim"}
    return lambda **options: Bench(profile(light=light | options))


def query(bench, text):
    return bench.light.call(lambda light: light._instrument.query(text))


def test_connecting_sets_channel_and_level_but_does_not_switch(connect):
    with connect(channel=2, level="0,25") as bench:
        assert [query(bench, text) for text in ("INST:NSEL?", "SOUR:CURR?", "OUTP?")] == [
            "2",
            "0.25",
            "OFF",
        ]


def test_refusals_are_found(connect):
    with connect(max_level=5) as bench:
        with pytest.raises(DeviceError, match="Data out of range"):
            bench.set_light_level(2)
        with pytest.raises(DeviceError, match="max_level"):
            bench.set_light_level(6)
    with pytest.raises(DeviceError, match="Data out of range"):
        connect(channel=3)


def test_it_is_off_for_darks_and_between_time_points(connect, tmp_path):
    states = {}
    with connect() as bench:
        bench.switch_light(True)
        snap = bench.camera.snap
        bench.camera.snap = lambda *arguments: (
            states.update(dark=query(bench, "OUTP?")) or snap(*arguments)
        )
        bench.take_reference("dark")
        assert query(bench, "OUTP?") == "ON"
        bench.camera.snap = snap
        bench.switch_light(False)

        def note(progress):
            states.setdefault(progress.state, set()).add(query(bench, "OUTP?"))

        Acquisition(
            bench, Plan(heights=1, time_points=2, interval_s=2), tmp_path / "run", note
        ).run()
        assert query(bench, "OUTP?") == "OFF"
    assert (states["dark"], states["exposing"], states["waiting"]) == ("OFF", {"ON"}, {"OFF"})


def test_a_serial_light_takes_a_baud_rate(connect):
    for options, baud in (({}, 9600), ({"baud": 115200}, 115200)):
        with connect(**options) as bench:
            assert bench.light.call(lambda light: light._instrument.baud_rate) == baud


def test_a_usb_light_needs_nothing_more_installed():
    """pyvisa-py reaches USB through PyUSB, and looks for a libusb in this package."""
    libusb = ctypes.CDLL(str(libusb_package.get_library_path()))
    assert libusb.libusb_get_version
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert {"pyusb", "libusb-package"} <= {need.partition(">")[0].lower() for need in needs}
