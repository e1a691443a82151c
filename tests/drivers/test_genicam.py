"""Against the two real GenTL producers that the GenICam makers ship, loaded by path."""

import os
import signal
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

genicam = pytest.importorskip("genicam")
from genicam import gentl  # noqa: E402
from harvesters.util.pfnc import dict_by_names  # noqa: E402

from tests.drivers.camera_makers import InThisProcess  # noqa: E402
from tests.helpers import profile, run_command, surroundings, wait_until  # noqa: E402
from unlensed.app.acquisition.engine import Acquisition  # noqa: E402
from unlensed.app.bench.bench import Bench  # noqa: E402
from unlensed.app.recording import Recording  # noqa: E402
from unlensed.app.runs.plan import Plan  # noqa: E402
from unlensed.drivers.camera.genicam import GenicamCamera  # noqa: E402
from unlensed.drivers.camera.gentl import find_cameras  # noqa: E402
from unlensed.drivers.camera.protocol import Capture, Region  # noqa: E402
from unlensed.drivers.device import DeviceError  # noqa: E402

VIKY = {"producer": str(Path(genicam.__file__).with_name("viky.cti")), "serial_number": "1"}


@pytest.fixture
def tlsimu():
    if not (path := os.environ.get("UNLENSED_TEST_TLSIMU")):
        pytest.skip("set UNLENSED_TEST_TLSIMU to TLSimu.cti, as .ci/run does")
    return {"producer": path, "serial_number": "SN_InterfaceA_0"}


@pytest.fixture
def within_reach(monkeypatch):
    """The producer in this process, so that its buffers can be doctored."""
    monkeypatch.setattr("unlensed.drivers.camera.genicam.Isolated", InThisProcess)


def connect(options, **capture):
    return Bench(profile(camera={"driver": "genicam", **options}, capture=capture))


def open_camera(options):
    return closing(GenicamCamera(GenicamCamera.Settings(**options), surroundings()))


def doctor(bench, change):
    """Passes each real buffer through `change(buffer, acquirer)`."""
    acquirer = bench.camera._owner.call(lambda camera: camera._device.held._acquirer)
    fetch = acquirer.try_fetch
    acquirer.try_fetch = lambda **options: (buffer := fetch(**options)) and change(buffer, acquirer)


class Doctored:
    def __init__(self, buffer, **changes):
        vars(self).update(changes, _buffer=buffer, parent=self)

    def __getattr__(self, name):
        return getattr(self._buffer, name)

    def queue_buffer(self, _):
        self._buffer.parent.queue_buffer(self._buffer)


@pytest.mark.parametrize(("name", "shape"), [("Mono8", (200, 300)), ("RGBa8", (200, 300, 3))])
def test_a_stack_from_viky(name, shape, tmp_path):
    with connect(VIKY, pixel_format=name, region="300x200+0+0") as bench:
        Acquisition(bench, Plan(heights=3), tmp_path / "run").run()
    frames = Recording(tmp_path / "run").holograms().frames
    assert [(frame.shape, frame.dtype) for frame in frames] == [(shape, np.uint8)] * 3
    assert all(np.ptp(frame) for frame in frames)


def test_frames_are_copies_and_read_only():
    with connect(VIKY, pixel_format="Mono8") as bench:
        bench.camera.set_live(True)
        wait_until(lambda: bench.camera.latest)
        frame = bench.camera.latest
        kept = frame.pixels.copy()
        wait_until(lambda: bench.camera.frame_count > 12)  # every buffer has been refilled
        assert np.array_equal(frame.pixels, kept)
        assert not np.array_equal(bench.camera.latest.pixels, kept)
        assert not frame.pixels.flags.writeable


def test_old_frames_are_dropped_by_a_restart(within_reach):
    with open_camera(VIKY) as camera:
        camera.configure(Capture(pixel_format="Mono8"))
        camera.set_feature("AcquisitionFrameRate", "2")
        camera.start(once=False)
        time.sleep(1.2)
        stream = camera._device.held._acquirer.data_streams[0]
        assert stream.num_awaiting_delivery >= 2
        camera.start(once=True)
        assert stream.num_awaiting_delivery <= 1


def test_a_software_trigger_gives_exactly_one_frame(tlsimu, within_reach, monkeypatch):
    monkeypatch.setattr("unlensed.drivers.camera.genicam_device._FIRE_AGAIN_S", 60)  # if busy
    with open_camera(tlsimu) as camera:
        camera.configure(Capture(region=Region(width=64, height=64)))
        camera.start(once=False)
        time.sleep(0.2)
        camera.start(once=True)
        assert camera.read(2).pixels.shape == (64, 64)
        assert camera.read(0.2) is None
        camera.start(once=False)
        numbers = [camera.read(2).number for _ in range(4)]
        assert np.diff(numbers).tolist() == [1, 1, 1]


def test_a_region_snaps_to_the_cameras_steps(tlsimu):
    with open_camera(tlsimu) as camera:
        region = Region.model_construct(x=0, y=0, width=np.int64(103), height=np.int64(50))
        assert str(camera.configure(Capture(region=region)).region) == "100x48+0+0"
        with pytest.raises(DeviceError, match="off the 4096x4096 sensor"):
            camera.configure(Capture(region="5000x100"))


def test_a_format_that_is_accepted_but_not_sent_is_never_misread(tlsimu):
    with connect(tlsimu, pixel_format="Mono12", region="64x64") as bench:
        try:
            frame = bench.camera.snap()
        except DeviceError as error:
            assert "fewer bytes" in str(error)
        else:
            assert (frame.pixels.dtype, frame.full_scale) == (np.uint8, 255)


def test_each_frames_own_format_and_padding_count(within_reach):
    truth = np.random.default_rng(0).integers(0, 4096, (6, 10), dtype=np.uint16)
    data = b"head" + np.pad(truth, ((0, 0), (0, 3))).tobytes()
    changes = {"raw_buffer": data, "size_filled": len(data), "image_offset": 4, "padding_x": 6}
    changes |= {"width": 10, "height": 6, "pixel_format": dict_by_names["BayerGR12"]}
    with connect(VIKY, pixel_format="Mono8") as bench:
        doctor(bench, lambda buffer, _: Doctored(buffer, **changes))
        frame = bench.camera.snap()
    assert np.array_equal(frame.pixels, truth)
    assert (frame.bayer, frame.full_scale) == ("GRBG", 4095)


def test_gige_frame_numbers_wrap_without_a_gap(within_reach, tmp_path):
    numbers = iter([65534, 65535, 1, 2])
    with connect(VIKY, pixel_format="Mono8") as bench:
        doctor(bench, lambda buffer, _: Doctored(buffer, frame_id=next(numbers)))
        frames = Acquisition(bench, Plan(burst=4), tmp_path / "run").run().frames
    assert [frame.camera_frame for frame in frames] == [65534, 65535, 65536, 65537]


def unplugged(buffer, acquirer):
    raise gentl.IoException("the device is gone")


def silent(buffer, acquirer):
    buffer.parent.queue_buffer(buffer)


def incomplete(buffer, acquirer):
    buffer.parent.queue_buffer(buffer)
    acquirer._emit_callbacks(acquirer.Events.INCOMPLETE_BUFFER)


@pytest.mark.parametrize(
    ("fault", "message"),
    [(unplugged, "is gone"), (silent, "no frames"), (incomplete, "incomplete")],
)
def test_a_camera_fault_in_mid_run(fault, message, within_reach, tmp_path):
    with connect(VIKY, pixel_format="Mono8") as bench:

        def break_it(progress):
            if (progress.state, progress.done) == ("exposing", 2):
                doctor(bench, fault)

        with pytest.raises(DeviceError, match=message):
            Acquisition(bench, Plan(), tmp_path / "run", break_it).run()
        bench.camera.set_live(True)
        wait_until(lambda: bench.camera.failure)
        assert message in str(bench.camera.failure)
    run = Recording(tmp_path / "run")
    assert (run.manifest.status, len(run.holograms().frames)) == ("failed", 2)
    with connect(VIKY) as bench:
        assert bench.camera.snap().pixels.size


def test_one_incomplete_frame_is_taken_again(within_reach):
    faults = [incomplete]
    with connect(VIKY, pixel_format="Mono8") as bench:
        doctor(bench, lambda buffer, acquirer: faults.pop()(buffer, acquirer) if faults else buffer)
        assert bench.camera.snap().pixels.size
    assert not faults


def test_ctrl_c_stays_ours_and_spares_the_producer():
    handler = signal.getsignal(signal.SIGINT)
    with open_camera(VIKY) as camera:
        assert signal.getsignal(signal.SIGINT) is handler
        if sys.platform != "win32":  # a terminal sends it to the whole group
            assert os.getpgid(camera._device._process.pid) != os.getpgid(0)


def test_a_search_spares_the_open_camera_and_a_closed_one_says_so():
    with open_camera(VIKY) as camera:
        assert find_cameras([Path(VIKY["producer"])])
        camera.configure(Capture())
        camera.start(once=True)
        assert camera.read(10).pixels.shape[1] == 800
    with pytest.raises(DeviceError, match="closed"):
        camera.features()


def test_cameras_are_found_by_the_environment_and_chosen_by_serial_number(monkeypatch, capsys):
    with pytest.raises(DeviceError, match="no GenTL producer"):
        connect({})
    assert run_command("devices") == 0
    assert "No GenTL producer" in capsys.readouterr().out
    monkeypatch.setenv(
        "GENICAM_GENTL64_PATH", os.pathsep.join(["absent", str(Path(VIKY["producer"]).parent)])
    )
    for options in ({}, {"serial_number": "77"}):
        with pytest.raises(DeviceError, match="one of 0, 1"):
            connect(options)
    with connect({"serial_number": 1}) as bench:
        assert bench.camera.info.name == "Viky 1"
    assert run_command("devices") == 0
    assert "Viky, serial number 1" in capsys.readouterr().out


def test_a_file_that_is_no_producer_is_named(tmp_path):
    (path := tmp_path / "broken.cti").write_text("not a library")
    with pytest.raises(DeviceError, match=r"cannot load .*broken\.cti"):
        connect({"producer": str(path)})


def test_features_are_listed_and_set():
    with connect(VIKY | {"features": {"BouncingBallSize": 7}}) as bench:
        bench.camera.set_live(True)
        assert bench.camera.set_feature("Width", "320").region.width == 320
        with pytest.raises(DeviceError, match="plain number"):
            bench.camera.set_feature("AcquisitionFrameRate", "1,30")
        with pytest.raises(DeviceError, match="no exposure control"):
            bench.camera.adjust(exposure_s=0.01)
        features = {feature.name: feature for feature in bench.camera.features()}
    assert (features["BouncingBallSize"].value, features["Width"].writable) == ("7", True)
    assert features["PixelFormat"].choices == ("RGBa8", "Mono8")
    assert features["FancyBallOperation"].kind == "command"


def test_a_description_of_the_producers_own_port_need_not_be_text(within_reach, monkeypatch):
    """As with Hikrobot's producer, where it fails before the camera is even open."""
    from harvesters import core

    find = core.Module._retrieve_file_path

    def garbled(*, port, **options):
        asker = sys._getframe(1).f_locals["self"]
        if isinstance(asker, core.Device):
            b"\xc0".decode()
        return find(port=port, **options)

    monkeypatch.setattr(core.Module, "_retrieve_file_path", staticmethod(garbled))
    with connect(VIKY) as bench:
        assert bench.camera.snap().pixels.size


def test_a_burst_has_the_cameras_own_times(within_reach, tmp_path):
    stamps_ns = iter([5_000_000_000, 5_004_000_000, 5_012_000_000])
    with connect(VIKY, pixel_format="Mono8") as bench:
        doctor(bench, lambda buffer, _: Doctored(buffer, timestamp_ns=next(stamps_ns)))
        frames = Acquisition(bench, Plan(burst=3), tmp_path / "run").run().frames
    times_s = [(frame.time - frames[0].time).total_seconds() for frame in frames]
    assert times_s == pytest.approx([0, 0.004, 0.012], abs=1e-5)
