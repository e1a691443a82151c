"""The GenICam driver against models of five makers' cameras."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("genicam")

from tests.drivers import camera_makers as makers
from tests.helpers import profile, wait_until
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.runs.plan import Plan
from unlensed.drivers.device import DeviceError

MAKERS = makers.hikrobot, makers.ids, makers.basler, makers.older_basler, makers.flir, makers.daheng
DOCUMENTED = {
    "exposure": "10ms", "gain": "0dB", "pixel_format": "Mono12", "binning": 1, "region": "2048x2048"
}  # fmt: skip
HARDWARE_TRIGGER = {"TriggerMode": "On", "TriggerSource": "Line1"}


@pytest.fixture
def connect(monkeypatch):
    monkeypatch.setattr("unlensed.drivers.camera.genicam.Isolated", makers.InThisProcess)

    def connect(camera, features=None, **capture):
        monkeypatch.setattr("harvesters.core.Harvester", lambda: camera)
        table = {"driver": "genicam", "producer": "maker.cti", "features": features or {}}
        return Bench(profile(camera=table, capture={"region": "64x64"} | capture))

    return connect


def true_gain_db(camera):
    if raw := camera["GainRaw"]:
        return 20 * math.log10(raw / 32)
    if factors := camera.each("GainSelector", "Gain"):
        return 20 * math.log10(factors["AnalogAll"][0] * factors["DigitalAll"][0])
    return camera["Gain"]


def true_exposure_s(camera):
    return (camera["ExposureTime"] or camera["ExposureTimeAbs"]) / 1e6


@pytest.mark.parametrize("maker", MAKERS)
def test_the_documented_profile_records_true_values(maker, connect, tmp_path):
    with connect(camera := maker(), **DOCUMENTED) as bench:
        (frame, _) = Acquisition(bench, Plan(heights=2), tmp_path / "run").run().frames
        assert frame.exposure_s == true_exposure_s(camera) == 0.01
        assert frame.gain_db == pytest.approx(true_gain_db(camera))
        assert frame.gain_db == pytest.approx(1.02 if camera["GainRaw"] else 0, abs=0.01)
        for gain_db in (6, 22):
            taken = bench.camera.adjust(gain_db=gain_db).gain_db
            assert taken == pytest.approx(true_gain_db(camera))
            assert taken == pytest.approx(gain_db, abs=0.1)
        assert bench.camera.adjust(binning=2).binning == 2
        assert bench.camera.snap().pixels.shape == (1024, 1024)


@pytest.mark.parametrize("maker", MAKERS)
def test_a_gain_that_is_left_alone_is_recorded_truly(maker, connect):
    with connect(camera := maker()) as bench:
        assert bench.camera.snap().capture.gain_db == pytest.approx(true_gain_db(camera))


@pytest.mark.parametrize(
    ("model", "least", "raw"),
    [("acA1920-40gm", 0, 120), ("acA2500-20gm", 136, 512), ("acA1300-30gm", 300, 334)],
)
def test_each_basler_sensor_has_its_own_raw_gain(model, least, raw, connect):
    gain_db = 12 if raw < 512 else 11.514
    with connect(camera := makers.older_basler(model, least), gain=f"{gain_db}dB"):
        assert camera["GainRaw"] == raw


def test_a_raw_gain_of_unknown_size_is_never_passed_off_as_decibels(connect):
    with connect(camera := makers.older_basler("acA2500-14gm", 0), gain="0dB") as bench:
        assert (camera["GainRaw"], bench.camera.snap().capture.gain_db) == (0, None)
        with pytest.raises(DeviceError, match="set GainRaw under"):
            bench.camera.adjust(gain_db=6)


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("triggered", [False, True])
def test_a_camera_is_left_as_it_was_found(maker, triggered, connect):
    camera = maker()
    for selector in camera.each("TriggerSelector") if triggered else ():
        camera["TriggerSelector"], camera["TriggerMode"] = selector, "On"
    found = camera.state()
    with connect(camera, {"Gamma": 1.5}, **DOCUMENTED) as bench:
        bench.camera.adjust(exposure_s=0.2, gain_db=20, binning=2, region="32x32+900+900")
        bench.camera.set_live(True)
        wait_until(lambda: bench.camera.latest)
        bench.camera.set_live(False)
        bench.camera.snap()
    assert camera.state() == found
    with pytest.raises(DeviceError, match="no writable feature"):
        connect(camera, {"Gamma": 2, "Misspelt": 1})
    assert camera.state() == found


@pytest.mark.parametrize("maker", [makers.ids, makers.flir, makers.daheng])
def test_the_frame_rate_gives_way_to_the_exposure(maker, connect):
    with connect(camera := maker(), exposure="1.5s") as bench:
        assert bench.camera.capture.exposure_s == true_exposure_s(camera) == 1.5
        bench.camera.adjust(exposure_s=0.01)
        assert camera["AcquisitionFrameRate"] == 25
        assert camera["AcquisitionFrameRateEnable"] is not False
        assert bench.camera.info.exposure_range_s[1] > 1.5  # for automatic exposure


def test_a_frame_rate_in_the_profile_is_kept_and_named(connect):
    with connect(camera := makers.flir(), {"AcquisitionFrameRate": 10}) as bench:
        with pytest.raises(DeviceError, match="AcquisitionFrameRate of 10 Hz"):
            bench.camera.adjust(exposure_s=0.5)
        assert (camera["AcquisitionFrameRate"], camera["AcquisitionFrameRateEnable"]) == (10, True)


def test_a_trigger_that_was_ignored_is_fired_again(connect):
    camera = makers.flir()
    camera.deaf_s = 1.0
    with connect(camera) as bench:
        assert bench.camera.snap().pixels.size
        assert camera["TriggerSource"] == "Software"


@pytest.mark.parametrize("maker", [makers.hikrobot, makers.ids, makers.flir])
@pytest.mark.parametrize("in_profile", [True, False])
def test_a_hardware_trigger_is_honoured(maker, in_profile, connect, monkeypatch):
    monkeypatch.setattr("unlensed.app.bench.camera_thread._EXPLAIN_AFTER_S", 0.3)
    camera = maker()
    with ThreadPoolExecutor(1) as thread, connect(camera, in_profile and HARDWARE_TRIGGER) as bench:
        if not in_profile:
            bench.camera.snap()
            for name, value in reversed(HARDWARE_TRIGGER.items()):
                bench.camera.set_feature(name, value)
        assert bench.camera.info.patience_s == math.inf
        snap = thread.submit(bench.camera.snap)
        wait_until(lambda: bench.camera.waiting or snap.done())
        assert "trigger on Line1" in bench.camera.waiting
        camera.pulses.append("Line1")
        assert snap.result(30).pixels.size
        frames = []
        burst = thread.submit(bench.camera.burst, 2, frames.append, threading.Event())
        wait_until(lambda: bench.camera.waiting or frames)
        assert not frames
        camera.pulses.extend(["Line1"] * 2)
        burst.result(30)


def test_an_exposure_that_the_trigger_times_is_recorded_as_unknown(connect):
    with connect(makers.basler(), HARDWARE_TRIGGER | {"ExposureMode": "TriggerWidth"}) as bench:
        assert bench.camera.capture.exposure_s is None


def gige(packet_bytes):
    camera = makers.basler()
    camera.add(makers.integer("GevSCPSPacketSize", packet_bytes, 220, 9000, 4))
    return camera


@pytest.mark.parametrize("reports_damage", [True, False])
def test_packets_that_the_network_drops_are_made_smaller(reports_damage, connect):
    camera = gige(8192)
    camera.largest_packet, camera.reports_damage = 1500, reports_damage
    with connect(camera) as bench:
        assert bench.camera.snap().pixels.size
    assert camera["GevSCPSPacketSize"] == 8192


@pytest.mark.parametrize(
    ("found", "features", "used"),
    [(576, {}, 1400), (8192, {}, 8192), (1500, {"GevSCPSPacketSize": 576}, 576)],
)
def test_a_packet_size_that_works_or_is_chosen_stays(found, features, used, connect):
    with connect(camera := gige(found), features) as bench:
        bench.camera.snap()
        assert camera["GevSCPSPacketSize"] == used


def test_a_producer_that_can_negotiate_the_packet_size_does(connect):
    from genicam import genapi

    camera, name = gige(1500), "DeviceStreamChannelNegotiatePacketSize"
    camera.data_streams[0].node_map = stream = makers.node_map(makers.command(name))

    def negotiate(_):
        camera["GevSCPSPacketSize"] = 8164
        if stream.get_node(f"{name}Index").value:
            stream.get_node(f"{name}Index").value = 0

    genapi.register(stream.get_node(name).node, negotiate)
    with connect(camera):
        assert camera["GevSCPSPacketSize"] == 8164
    assert camera["GevSCPSPacketSize"] == 1500


@pytest.mark.parametrize(
    ("maker", "capture", "level"),
    [
        (makers.flir, {"pixel_format": "Mono16"}, 0.02 * 65535),
        (makers.flir, {"pixel_format": "Mono8"}, 0.02 * 255),
        (makers.basler, {"pixel_format": "Mono12"}, 20),
        (makers.basler, {"binning": 2}, None),
        (makers.older_basler, {}, None),
        (makers.hikrobot, {}, None),
        (makers.daheng, {}, None),
    ],
)
def test_the_black_level_is_in_counts_or_unknown(maker, capture, level, connect):
    with connect(maker(), **capture) as bench:
        assert bench.camera.snap(average=2).black_level == pytest.approx(level)


def test_a_gamma_makes_the_black_level_unknown(connect):
    with connect(makers.flir(), {"Gamma": 0.5}) as bench:
        assert bench.camera.snap().black_level is None


def test_a_region_snaps_and_an_exposure_out_of_range_is_refused(connect):
    with connect(makers.basler(), binning=2, region="100x70+10+7") as bench:
        assert str(bench.camera.capture.region) == "96x64+8+4"
        with pytest.raises(DeviceError, match="exposure from 2e-05 to 10 s"):
            bench.camera.adjust(exposure_s=20)
        assert bench.camera.snap().capture.exposure_s == 0.005
