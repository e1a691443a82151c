"""Controllers that fail, and the quirks of each."""

import os
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import pytest
import serial

from tests.drivers import emulators
from tests.drivers.rigs import EMULATED, Emulated, Manual
from tests.helpers import posix_only, wait_until
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.recording import Recording
from unlensed.app.runs.plan import Plan
from unlensed.drivers.device import Cancelled, DeviceError

pytestmark = posix_only
FAULTS = {
    "unplugged": (lambda controller: controller.unplug(), "lost the stage|Zaber"),
    "silent": (lambda controller: setattr(controller, "fault", "silent"), "did not reply|Zaber"),
    "garbled": (lambda controller: setattr(controller, "fault", "garbled"), "garbled|Zaber"),
    "stalled": (lambda controller: setattr(controller.axis, "stalled", True), "stalled"),
    "at its switch": (
        lambda controller: setattr(
            controller.axis, "switches_um", (-3000, controller.axis.true_um + 4)
        ),
        "limit switch",
    ),
}


@pytest.fixture(params=EMULATED)
def rig(request):
    with closing(EMULATED[request.param]()) as made:
        yield made


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_mid_run(rig, fault, tmp_path):
    bench, (inflict, message) = rig.connect(), FAULTS[fault]
    bench.stage.info = replace(bench.stage.info, stall_s=0.5)

    def break_it(progress):
        if (progress.state, progress.done) == ("moving", 2):
            if fault == "stalled":
                rig.controller.axis.halt()
            inflict(rig.controller)

    with pytest.raises(DeviceError, match=message) as raised:
        Acquisition(bench, Plan(start_um=-400), tmp_path / "run", break_it).run()
    run = Recording(tmp_path / "run")
    assert (run.manifest.status, run.manifest.message) == ("failed", str(raised.value))
    assert len(run.holograms().frames) == 2
    assert bench.stage.state.doubt
    bench.close()

    if fault != "unplugged":
        rig.controller.fault, rig.controller.axis.stalled = None, False
        rig.controller.axis.halt()
        rig.controller.axis.switches_um = (-3000, emulators.HOME_UM + 100)
        assert rig.connect().stage.move_to(-100) == pytest.approx(-100, abs=0.1)


def test_a_reset_in_mid_move(rig):
    stage = rig.connect().stage
    rig.slow_down()
    move = ThreadPoolExecutor(1).submit(stage.move_to, -1400)
    wait_until(lambda: stage.state.z_um < -5)
    rig.reset()
    assert isinstance(move.exception(), DeviceError)
    assert stage.state.doubt
    assert not rig.controller.axis.moving


def test_stopping_a_homing_leaves_the_limits_void(rig):
    stage = rig.connect(trusted=False).stage
    rig.slow_down()
    homing = ThreadPoolExecutor(1).submit(stage.home, goes_away_from_sensor=True)
    wait_until(lambda: rig.controller.homing)
    stage.stop()
    assert isinstance(homing.exception(), Cancelled)
    assert not rig.controller.axis.moving
    assert stage.state.doubt


def test_a_port_that_is_missing_or_taken_is_named(rig):
    rig.connect()
    if "::" not in rig.table()["port"] and rig.table()["driver"] != "zaber":
        with pytest.raises(DeviceError, match="cannot open"):
            rig.connect()
    rig.table()["port"] = rig.table()["port"].replace("/dev/", "/dev/absent/")
    with pytest.raises(DeviceError, match="absent"):
        rig.connect()


@pytest.mark.parametrize("name", ["newport", "pi", "zaber"])
def test_a_controller_that_knows_better_refuses_a_confirmation(name):
    with closing(EMULATED[name]()) as rig:
        stage = rig.connect(trusted=False).stage
        with pytest.raises(DeviceError, match="until it is homed"):
            stage.confirm_position(0)
        rig.trust(stage)
        with pytest.raises(DeviceError, match="reads 0 µm, not 500"):
            stage.confirm_position(500)


@pytest.mark.parametrize("name", ["newport", "pi"])
def test_a_silent_refusal_is_found(name):
    with (
        closing(EMULATED[name]()) as rig,
        pytest.raises(DeviceError, match="controller's own limits"),
    ):
        rig.connect(max="9mm").stage.move_to(6000)


def test_a_confirmed_position_keeps_the_limits_where_they_were():
    with closing(EMULATED["grbl"]()) as rig:
        stage = rig.connect().stage
        stage.move_to(-1000)
        rig.reset()
        stage.confirm_position(-1000)
        stage.move_to(-1500)
        assert rig.controller.axis.true_um == -1500


@pytest.mark.parametrize("quirk", ["inches", "work_positions"])
def test_grbl_reports_in_other_terms(quirk):
    with closing(EMULATED["grbl"]()) as rig:
        setattr(rig.controller, quirk, True)
        assert rig.connect().stage.move_to(-250) == pytest.approx(-250, abs=1.3)
        assert rig.controller.axis.true_um == -250
        assert b"\r" not in rig.controller.received


def test_grbl_keeps_its_position_through_a_stop():
    with closing(EMULATED["grbl"]()) as rig:
        stage = rig.connect().stage
        rig.slow_down()
        move = ThreadPoolExecutor(1).submit(stage.move_to, -1400)
        wait_until(lambda: rig.controller.axis.moving)
        stage.stop()
        assert isinstance(move.exception(), Cancelled)
        rig.controller.axis.speed_um_per_s = 1e4
        assert stage.move_to(50) == rig.controller.axis.true_um == 50


def test_a_described_controller_with_relative_moves_and_no_busy_query():
    description = emulators.HomeMade.DESCRIPTION | {"move": "by {dz}", "busy_query": "", "home": ""}
    with closing(Emulated("described", emulators.HomeMade, **description)) as rig:
        stage = rig.connect().stage
        assert [stage.move_to(z_um) for z_um in (300, -20.5)] == [300, -20.5]
        assert rig.controller.axis.true_um == -20.5


def test_a_described_refusal_is_passed_on():
    description = emulators.HomeMade.DESCRIPTION | {"move": "go {z}"}
    rig = Emulated("described", emulators.HomeMade, **description)
    with closing(rig), pytest.raises(DeviceError, match="refused: error: what"):
        rig.connect().stage.move_to(10)


def test_a_manual_stage_asks_for_each_height_as_its_scale_reads(tmp_path):
    requests = []

    class Listening(Manual):
        def ask(self, request):
            requests.append(request)
            return super().ask(request)

    with closing(Listening()) as rig:
        bench = rig.connect(backlash="0um")
        bench.stage.confirm_position(1200)
        Acquisition(bench, Plan(heights=3), tmp_path / "run").run()
    assert requests == [f"Set the stage to {z} µm." for z in (1200, 1210, 1220, 1200)]


@pytest.mark.parametrize("name", ["grbl", "grbl over VISA"])
def test_a_busy_computer_does_not_fail_a_write(name, monkeypatch):
    """pyserial reports a timeout even after a whole write, if the thread was held up meanwhile."""
    with closing(EMULATED[name]()) as rig:
        stage, write = rig.connect().stage, os.write

        def held_up(descriptor, data):
            time.sleep(0.1 * (data == b"\x18"))
            return write(descriptor, data)

        monkeypatch.setattr(os, "write", held_up)
        stage.stop().result()
        assert stage.move_to(-10) == -10


def test_a_controller_behind_a_terminal_server():
    """VISA cannot tell how much has come over a network, so it reads in another way."""
    with closing(EMULATED["grbl"]()) as rig, socket.create_server(("127.0.0.1", 0)) as server:
        rig.table()["port"] = f"TCPIP::127.0.0.1::{server.getsockname()[1]}::SOCKET"

        def relay():
            with (
                server.accept()[0] as client,
                serial.Serial(rig.controller.port, timeout=0) as port,
                suppress(ConnectionResetError),
            ):
                while True:
                    if port in select.select([client, port], [], [])[0]:
                        client.sendall(port.read(1024))
                    elif not port.write(client.recv(1024)):
                        return

        (relaying := threading.Thread(target=relay, daemon=True)).start()
        with rig.connect() as bench:
            assert bench.stage.move_to(-10) == rig.controller.axis.true_um == -10
        relaying.join()
