"""What each maker's controller really does, as its source or manual has it."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.drivers import emulators
from tests.drivers.rigs import EMULATED, MODELLED, VARIANTS, Emulated
from tests.helpers import posix_only, wait_until
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.drivers.stage.limits import MoveRefused

pytestmark = posix_only
ALL = EMULATED | MODELLED | VARIANTS


def home(stage):
    stage.home(goes_away_from_sensor=True)


@pytest.fixture
def grbl():
    with closing(EMULATED["grbl"]()) as rig:
        yield rig


def test_grbl_homes_its_own_axis_alone(grbl):
    grbl.controller.has_xy_switches = False
    home(stage := grbl.connect(trusted=False).stage)
    assert (stage.state.doubt, grbl.controller.other_axes_moved) == (None, False)


def test_a_stock_grbl_homes_only_with_the_users_word_for_every_axis(grbl):
    grbl.controller.options = "V"
    with grbl.connect() as bench:
        with pytest.raises(MoveRefused, match="home_all_axes"):
            home(bench.stage)
        assert b"$H" not in grbl.controller.received
        assert bench.stage.move_to(-10) == -10
    grbl.table()["home_all_axes"] = True
    home(stage := grbl.connect().stage)
    assert (stage.state.doubt, grbl.controller.other_axes_moved) == (None, True)

    grbl.controller.has_xy_switches = False
    with pytest.raises(DeviceError, match="did not find a homing switch"):
        home(stage)
    assert stage.state.doubt


def test_a_grbl_without_homing_is_not_trusted(grbl):
    grbl.controller.settings[22] = 0
    stage = grbl.connect(trusted=False).stage
    with pytest.raises(DeviceError, match="not enabled"):
        home(stage)
    assert stage.state.doubt


@pytest.mark.parametrize("line", ["G0X10", "G91Y-5F100", "G28", "G1Z1F60"])
def test_a_grbl_start_up_line_that_moves_is_refused(grbl, line):
    grbl.controller.start_up_line = line
    with pytest.raises(DeviceError, match="start-up line"):
        grbl.connect()
    assert b"\x18" not in grbl.controller.received


@pytest.mark.parametrize("line", ["G21G54", "G92X0Y0Z0", "G28.1"])
def test_any_other_is_harmless(grbl, line):
    grbl.controller.start_up_line = line
    stage = grbl.connect().stage
    stage.stop().result()
    assert stage.move_to(-10) == -10


def test_grbl_comes_back_from_a_limit_alarm(grbl):
    stage = grbl.connect().stage
    grbl.controller.axis.switches_um = (-100, 3000)
    with pytest.raises(DeviceError, match="hit a limit switch"):
        stage.move_to(-200)
    assert "limit switch" in stage.refresh().doubt
    stage.confirm_position(-100)
    assert stage.move_to(-50) == grbl.controller.axis.true_um == -50


def test_grbl_answers_again_after_a_switch_is_touched_at_rest(grbl):
    stage = grbl.connect().stage
    grbl.controller.alarm(1)
    with pytest.raises(DeviceError, match="hit a limit switch"):
        stage.refresh()
    assert "limit switch" in stage.refresh().doubt


def test_grbl_is_woken_from_an_alarm_that_came_before_connecting(grbl):
    grbl.controller.alarm(1)
    wait_until(lambda: not grbl.controller._after_alarm)
    assert grbl.connect().stage.move_to(-10) == -10


def test_grbl_homing_needs_limits_that_count_from_where_it_ends(grbl):
    del grbl.table()["home_z"]
    with grbl.connect() as bench, pytest.raises(MoveRefused, match=r"-200000 to 0 µm.*home_z"):
        home(bench.stage)
    assert not grbl.controller.axis.targets_um

    with grbl.connect(min="-3mm", max="-1mm") as bench:
        home(bench.stage)
        assert bench.stage.state.z_um == -1000

    grbl.table()["home_z"] = "1.5mm"
    home(stage := grbl.connect().stage)
    assert stage.state.z_um == 1500
    assert stage.move_to(1200) == 1200
    assert grbl.controller.axis.true_um == emulators.HOME_UM - 300


def test_grbl_is_not_sent_past_its_soft_limits(grbl):
    grbl.controller.settings[20] = 1
    stage = grbl.connect().stage
    for move in (stage.move_to, stage.approach, lambda z_um: stage.check_stack([-50, z_um])):
        with pytest.raises(MoveRefused, match="own travel, -200000 to 0 µm; home it"):
            move(100)
    assert not grbl.controller.axis.targets_um
    assert stage.move_to(-100) == -100


def test_grbl_holds_its_motor_while_it_is_in_use(grbl):
    with grbl.connect(trusted=False) as bench:
        assert not grbl.controller.holds_current
        grbl.trust(bench.stage)
        assert grbl.controller.holds_current
    assert grbl.controller.settings[1] == 25
    grbl.table()["hold_motors"] = False
    grbl.connect()
    assert not grbl.controller.holds_current


@pytest.mark.parametrize("name", ["asi", "thorlabs model"])
def test_a_controllers_own_backlash_move_does_not_pass_the_limit(name):
    with closing(ALL[name]()) as rig:
        axis = rig.controller.axis
        with rig.connect() as bench:
            rig.reset()  # at zero, so nothing tells of it
            bench.stage.move_to(-1500)
            assert axis.lowest_um == pytest.approx(-1500)
        assert axis.backlash_um == rig.controller.saved_backlash_um


@pytest.mark.parametrize("name", ["newport", "micromanager model"])
def test_one_that_cannot_be_switched_off_counts_against_the_limits(name):
    with closing(ALL[name]()) as rig:
        rig.controller.hysteresis_mm, rig.controller.properties = 0.04, {"Backlash-B": "0.04"}
        stage = rig.connect().stage
        with pytest.raises(MoveRefused, match="own backlash move to z = -1510"):
            stage.move_to(-1470)
        assert stage.move_to(-1460) == pytest.approx(-1460)


@pytest.mark.parametrize("says_busy", [True, False])
def test_a_micromanager_stage_without_a_stop_is_stopped(says_busy):
    with closing(MODELLED["micromanager model"]()) as rig:
        rig.controller.says_busy, axis = says_busy, rig.controller.axis
        stage = rig.connect(settle="60s").stage
        rig.slow_down()
        move = ThreadPoolExecutor(1).submit(stage.move_to, -1400)
        wait_until(lambda: axis.true_um < -5)
        stage.stop().result()
        assert isinstance(move.exception(), Cancelled)
        wait_until(lambda: not axis.moving)
        assert axis.lowest_um > -1300


def test_a_micromanager_stage_at_rest_is_sent_nowhere_by_a_stop():
    with closing(MODELLED["micromanager model"]()) as rig:
        with rig.connect() as bench:
            bench.stage.move_to(-100)
        assert rig.controller.axis.targets_um == [-100]


@pytest.mark.parametrize("needs_enabling", [False, True])
@pytest.mark.parametrize("controller", [emulators.Pi, emulators.OlderPi])
def test_every_kind_of_pi_homes_and_moves(controller, needs_enabling):
    with closing(Emulated("pi", controller, must_home=True)) as rig:
        rig.controller.needs_enabling = needs_enabling
        assert rig.connect().stage.move_to(-250) == -250
        assert rig.controller.axis.true_um == emulators.HOME_UM - 250


@pytest.mark.parametrize(
    "quirk", [{"units_per_mm": 1000}, {"units_per_mm": 100000}, {"tiger_replies": True}], ids=str
)
def test_asi_in_other_terms(quirk):
    with closing(EMULATED["asi"]()) as rig:
        vars(rig.controller).update(quirk)
        assert rig.connect().stage.move_to(-250) == pytest.approx(-250)
        assert rig.controller.axis.true_um == pytest.approx(-250)


_ON_THORLABS_SIMULATOR = """
import json, os
from unlensed.drivers.device import DeviceError
from unlensed.drivers.stage.guard import GuardedStage
from unlensed.drivers.stage.limits import Limits
from unlensed.drivers.stage.thorlabs import ThorlabsStage, system_manager

def connect(part, number, actuator):
    system_manager().create_simulation(
        {"PartNumber": part, "SerialNumber": number, "ActuatorType": actuator}
    )
    driver = ThorlabsStage(ThorlabsStage.Settings(serial_number=number), None)
    return driver, GuardedStage(lambda: driver, Limits(away="+z", min_um=0, max_um=900))

found = {}
try:
    connect("KST201", "26000001", "ZFS25B")[1].home(goes_away_from_sensor=True)
except DeviceError as error:
    found["homing"] = str(error)
driver, stage = connect("KDC101", "27000001", "Z825")
backlash = lambda: driver._device.get_general_move_params(1000).backlash_distance
found["before"] = backlash() * driver.info.step_um
stage.confirm_position(0)
stage.move_to(50)
found |= {"after": backlash(), "speed": driver.info.top_speed_um_per_s}
print("\\nfound", json.dumps(found), flush=True)
os._exit(0)  # the simulator sometimes aborts at exit
"""


@pytest.mark.skipif(sys.platform == "darwin", reason="XA does not exist there")
def test_on_thorlabs_own_simulators():
    """That of the KST201 ignores the command to home."""
    done = subprocess.run(
        [sys.executable, "-c", _ON_THORLABS_SIMULATOR], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.partition("\nfound ")[2].splitlines()[0])
    assert "did not home" in found["homing"]
    assert (found["before"], found["after"]) == (pytest.approx(25, abs=0.1), 0)
    assert found["speed"] == pytest.approx(2777, abs=1)
