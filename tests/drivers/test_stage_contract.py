"""The rules that keep the sample off the sensor, on every driver."""

import _thread
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.drivers.rigs import EMULATED, RIGS, Thorlabs
from tests.helpers import ROOT, wait_until
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.runs.manifest import read_manifest
from unlensed.app.runs.plan import Plan
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.drivers.registry import driver_names
from unlensed.drivers.stage.limits import MoveRefused

IN_CHILD = bool(os.environ.get("UNLENSED_TEST_THORLABS"))
CHOSEN = {"thorlabs": Thorlabs} if IN_CHILD else RIGS


@pytest.fixture(params=CHOSEN)
def rig(request):
    if request.param in EMULATED and sys.platform == "win32":
        pytest.skip("needs a pseudo-terminal")
    with closing(CHOSEN[request.param]()) as made:
        yield made


def start_long_move(rig, stage):
    if not rig.takes_time:
        pytest.skip("this stage arrives at once")
    rig.slow_down()
    move = ThreadPoolExecutor(1).submit(stage.move_to, -1400)
    wait_until(lambda: stage.state.moving)
    return move


def assert_halted_short(rig, stage):
    assert rig.halts
    state = stage.refresh()
    assert not state.moving
    assert state.z_um > -1300


@pytest.mark.skipif(IN_CHILD or sys.platform == "darwin", reason="runs once, where XA exists")
@pytest.mark.timeout(400)
def test_thorlabs_keeps_the_contract(tmp_path):
    """In a process of its own, as the maker's simulator sometimes aborts at exit."""
    report = tmp_path / "report.xml"
    command = [sys.executable, "-m", "pytest", "-q", "-n0", __file__, f"--junitxml={report}"]
    done = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | {"UNLENSED_TEST_THORLABS": "1"},
        capture_output=True,
        text=True,
    )
    counts = ElementTree.parse(report).find("testsuite").attrib
    assert (counts["failures"], counts["errors"]) == ("0", "0"), done.stdout
    assert int(counts["tests"]) - int(counts["skipped"]) >= 12


def test_every_driver_is_covered():
    assert {name.split()[0] for name in RIGS} == set(driver_names("stage"))


def test_connecting_moves_nothing_and_leaves_the_limits_void(rig):
    stage = rig.connect(trusted=False).stage
    if not stage.info.simulated:
        way_out = "; confirm" if stage.info.by_hand else "home it or confirm"
        with pytest.raises(MoveRefused, match=way_out):
            stage.move_to(-10)
    assert (rig.commands, stage.refresh().moving) == ([], False)
    if hasattr(rig, "controller"):
        assert rig.controller.axis.targets_um == []


def test_no_move_without_limits(rig):
    stage = rig.connect(min=None, max=None).stage
    for move in (stage.move_to, stage.jog, stage.approach):
        with pytest.raises(MoveRefused, match="no limits"):
            move(-10)
    assert rig.commands == []


def test_a_move_ends_where_it_was_sent(rig):
    stage = rig.connect().stage
    assert stage.move_to(-250) == pytest.approx(-250, abs=0.1)
    assert stage.jog(20) == pytest.approx(-230, abs=0.1)
    assert not stage.state.moving
    if hasattr(rig, "controller"):
        assert rig.controller.axis.reading_um == pytest.approx(-230)


@pytest.mark.parametrize("z_um", [-1500.1, 1501, float("nan"), float("inf")])
def test_a_move_beyond_the_limits_is_refused_not_clipped(rig, z_um):
    stage = rig.connect().stage
    with pytest.raises(MoveRefused, match="beyond the limits"):
        stage.move_to(z_um)
    assert rig.commands == []


def test_a_whole_plan_is_checked_before_its_first_move(rig, tmp_path):
    bench = rig.connect()
    refusals = {"z = 1510 µm is beyond": Plan(start_um=1460), "run-up": Plan(start_um=-1490)}
    if bench.stage.info.step_um:
        refusals["finer than"] = Plan(start_um=-100, step_um=bench.stage.info.step_um / 2)
    for message, plan in refusals.items():
        with pytest.raises(MoveRefused, match=message):
            Acquisition(bench, plan, tmp_path / "run").run()
    assert rig.commands == []
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("away", "sign"), [("+z", 1), ("-z", -1)])
def test_stacks_step_away_from_the_sensor_from_one_side(rig, tmp_path, away, sign):
    bench = rig.connect(away=away)
    bench.stage.move_to(-200)
    rig.commands.clear()
    manifest = Acquisition(bench, Plan(heights=3, time_points=2), tmp_path / "run").run()
    expected = -200 + sign * np.array([-20, 0, 10, 20] * 2 + [-20, 0])  # and back to the first
    assert np.diff(rig.commands) == pytest.approx(np.diff(expected), abs=0.1)
    heights = [-200, -200 + sign * 10, -200 + sign * 20] * 2
    assert [frame.z_commanded_um for frame in manifest.frames] == pytest.approx(heights, abs=0.1)
    assert [frame.z_measured_um for frame in manifest.frames] == pytest.approx(heights, abs=0.1)


def test_a_move_that_ends_off_target_is_an_error(rig):
    stage = rig.connect().stage
    start_move = rig.driver.start_move
    rig.driver.start_move = lambda z_um: start_move(z_um + 5)
    with pytest.raises(DeviceError, match="instead of -100"):
        stage.move_to(-100)
    assert stage.state.doubt


def test_homing_needs_the_users_word_and_restores_trust(rig):
    stage = rig.connect(trusted=False).stage
    with pytest.raises(MoveRefused, match="away from the sensor"):
        stage.home(goes_away_from_sensor=False)
    assert not stage.refresh().moving
    if rig.homes:
        stage.home(goes_away_from_sensor=True)
        assert (stage.state.z_um, stage.state.doubt) == (pytest.approx(0, abs=0.1), None)
    else:
        with pytest.raises(DeviceError):
            stage.home(goes_away_from_sensor=True)
        assert stage.state.doubt


def test_stop_halts_a_move_in_hand(rig):
    stage = rig.connect().stage
    move = start_long_move(rig, stage)
    with pytest.raises(MoveRefused, match="busy"):
        stage.jog(10)
    stage.stop().result()
    assert isinstance(move.exception(), Cancelled)
    assert_halted_short(rig, stage)
    assert bool(stage.state.doubt) == (stage.info.name == "Manual stage")


def test_ctrl_c_halts_a_move_in_hand(rig):
    if not rig.takes_time:
        pytest.skip("this stage arrives at once")
    stage = rig.connect().stage
    rig.slow_down()
    threading.Thread(
        target=lambda: (wait_until(lambda: stage.state.moving), _thread.interrupt_main())
    ).start()
    with pytest.raises(KeyboardInterrupt):
        stage.move_to(-1400)
    assert_halted_short(rig, stage)


def test_closing_halts_a_move_in_hand(rig):
    bench = rig.connect()
    move = start_long_move(rig, bench.stage)
    bench.close()
    assert move.exception()
    assert rig.halts
    assert not bench.stage.state.moving
    assert bench.stage.state.z_um > -1300


def test_a_failed_acquisition_halts_the_stage(rig, tmp_path):
    bench = rig.connect()

    def fail(progress):
        if progress.done == 1:
            raise OSError("on purpose")

    with pytest.raises(OSError, match="on purpose"):
        Acquisition(bench, Plan(start_um=-200), tmp_path / "run", fail).run()
    wait_until(lambda: rig.halts)
    assert read_manifest(tmp_path / "run").status == "failed"


@pytest.mark.parametrize("state", ["exposing", "moving"])
def test_a_reset_in_mid_run_ends_it_and_voids_the_limits(rig, tmp_path, state):
    if not rig.resets:
        pytest.skip("there is no controller")
    bench, sent = rig.connect(), []

    def reset(progress):
        if (progress.state, progress.done) == (state, 2):
            sent.extend(rig.commands)
            rig.reset()

    with pytest.raises(DeviceError, match="reset"):
        Acquisition(bench, Plan(start_um=-250), tmp_path / "run", reset).run()
    with pytest.raises(MoveRefused, match="home it or confirm"):
        bench.stage.move_to(-10)
    assert rig.commands == sent
    manifest = read_manifest(tmp_path / "run")
    assert (manifest.status, len(manifest.frames)) == ("failed", 2)

    rig.trust(bench.stage)
    assert not bench.stage.state.doubt


def test_reconnecting_voids_the_limits(rig):
    rig.connect().close()
    stage = rig.connect(trusted=False).stage
    assert bool(stage.state.doubt) != stage.info.simulated
