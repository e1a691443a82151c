"""A zero that is lost without a word, or was never found."""

import random
import time
from contextlib import closing

import pytest

from tests.drivers.emulators import HOME_UM
from tests.drivers.rigs import EMULATED, MODELLED, SILENT, VARIANTS
from tests.helpers import posix_only
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.drivers.stage.limits import Limits, MoveRefused
from unlensed.drivers.stage.protocol import StageInfo, StageStatus
from unlensed.drivers.stage.zero_watch import ZeroWatch

ALL = EMULATED | MODELLED | VARIANTS


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("unlensed.drivers.stage.zero_watch.perf_counter", made := Clock())
    return made


def once_past(rig, true_um, action):
    """Each command finds the stage 20 µm further on, until `action` ends the move."""
    axis, ticks, began = rig.controller.axis, Clock(), rig.controller.axis.true_um
    axis.place(began)
    axis.clock = ticks

    def hears(command):
        ticks.now += 20 / axis.speed_um_per_s
        if abs(axis.true_um - began) >= abs(true_um - began):
            del rig.controller.hears
            action()
            axis.halt()
            axis.clock = time.monotonic
        return True

    rig.controller.hears = hears


@posix_only
@pytest.mark.parametrize("short_um", [400, 30])
@pytest.mark.parametrize("name", SILENT)
def test_a_reset_on_the_way_to_zero_is_not_arrival(name, short_um):
    with closing(ALL[name]()) as rig:
        stage = rig.connect().stage
        stage.move_to(-600)
        once_past(rig, -short_um, rig.reset)
        with pytest.raises(DeviceError, match="reset"):
            stage.move_to(0)
        with pytest.raises(MoveRefused, match="home it or confirm"):
            stage.move_to(-1500)


@posix_only
@pytest.mark.parametrize("name", SILENT)
def test_a_stop_does_not_hide_a_reset(name):
    with closing(ALL[name]()) as rig:
        stage = rig.connect().stage
        stage.move_to(-100)
        once_past(rig, -300, lambda: (rig.reset(), stage.stop()))
        with pytest.raises(Cancelled):
            stage.move_to(-600)
        assert "reset" in stage.state.doubt


@posix_only
@pytest.mark.parametrize("name", SILENT)
def test_a_move_that_a_restarted_controller_takes_is_halted(name):
    with closing(ALL[name]()) as rig:
        stage, start_move = rig.connect().stage, rig.driver.start_move
        stage.move_to(-1000)
        rig.slow_down()
        rig.driver.start_move = lambda z_um: (rig.reset(), start_move(z_um))
        with pytest.raises(DeviceError, match="reset"):
            stage.move_to(-1400)
        assert not rig.controller.axis.moving
        assert rig.controller.axis.lowest_um > -1500


@posix_only
@pytest.mark.parametrize("name", SILENT)
def test_a_jump_at_rest_to_any_reading_locks_it_but_a_knob_does_not(name, clock):
    with closing(ALL[name]()) as rig:
        axis = rig.controller.axis
        axis.speed_um_per_s = 1000
        stage = rig.connect().stage
        clock.now += 0.25
        axis.place(300)
        assert stage.refresh().doubt is None
        clock.now += 0.01
        axis.zero_um = -1100
        assert "cannot have reached" in stage.refresh().doubt


@posix_only
@pytest.mark.parametrize(
    "name", [name for name in ALL if name.split()[0] != "grbl" and "VISA" not in name]
)
def test_a_homing_that_never_happened_is_not_trusted(name, monkeypatch):
    monkeypatch.setattr("unlensed.drivers.stage.guard._HOMING_BEGINS_S", 0.05)
    monkeypatch.setattr("unlensed.drivers.stage.guard._HOMING_S", 0.5)
    monkeypatch.setattr("unlensed.drivers.stage.guard._BLOCKED_S", 60)
    with closing(ALL[name]()) as rig:
        stage, rig.controller.ignores_homing = rig.connect(trusted=False).stage, True
        with pytest.raises(DeviceError, match=r"did not home|short of the limit switch|stalled"):
            stage.home(goes_away_from_sensor=True)
        assert stage.state.doubt


@posix_only
@pytest.mark.parametrize("name", SILENT)
def test_a_reset_while_homing_is_not_home(name):
    with closing(ALL[name]()) as rig:
        stage, axis = rig.connect(trusted=False).stage, rig.controller.axis
        once_past(rig, 200, rig.reset)
        if name in ("asi", "thorlabs model"):  # these can tell
            with pytest.raises(DeviceError, match=r"did not home|short of the limit switch"):
                stage.home(goes_away_from_sensor=True)
            assert stage.state.doubt
        else:
            stage.home(goes_away_from_sensor=True)
            assert (stage.state.z_um, axis.true_um) == (0, HOME_UM)


def test_an_adapter_that_blocks_until_it_is_home_is_believed(monkeypatch):
    """It reads zero both after switching on and at home, and is never seen to be busy."""
    monkeypatch.setattr("unlensed.drivers.stage.guard._HOMING_BEGINS_S", 0.05)
    with closing(ALL["micromanager model"]()) as rig:
        stage, core = rig.connect(trusted=False).stage, rig.controller

        def home(label):
            time.sleep(0.6)
            core.axis.place(HOME_UM)
            core.homing_ended()

        core.home = home
        stage.home(goes_away_from_sensor=True)
        assert (stage.state.z_um, stage.state.doubt) == (0, None)


class Scripted:
    """A stage that gives the readings it is told to."""

    def __init__(self, clock, start_um, target_um, *, info=None, **limits):
        self.info, self._clock = info or StageInfo("Scripted", 0.1), clock
        self._watch = ZeroWatch(self.info, Limits(away="+z", **limits))
        self.read(start_um, 0, moving=False)
        self._watch.begin_move(target_um)

    def status(self):
        return self._status

    def read(self, position_um, after_s, moving=True):
        self._clock.now += after_s
        self._status = StageStatus(round(position_um, 1), moving)
        return self._watch.read(self)


@pytest.mark.parametrize(
    "source",
    [{"top_speed_mm_per_s": 1}, {"info": StageInfo("Known", top_speed_um_per_s=1000)}],
    ids=["setting", "controller"],
)
def test_a_known_top_speed_judges_the_first_reading(clock, source):
    assert Scripted(clock, -1000, 500, **source).read(-990, 0.01) is None
    assert Scripted(clock, -1000, 500, **source).read(-600, 0.5) is None
    assert "cannot have reached" in Scripted(clock, -1000, 500, **source).read(-600, 0.01)


def test_else_the_speed_that_the_move_has_shown_judges(clock):
    stage = Scripted(clock, -1000, 500)
    assert not any(stage.read(-1000 + 10 * count, 0.01) for count in range(1, 20))
    assert "cannot have reached" in stage.read(-300, 0.01)


def test_it_judges_the_first_reading_too_in_hindsight(clock):
    stage = Scripted(clock, -1000, 500)
    assert any(stage.read(10 * count, 0.01) for count in range(1, 12))


def test_no_false_alarm_from_acceleration_stale_readings_or_a_busy_computer(clock):
    dice = random.Random(1)
    for _ in range(1500):
        start_um, target_um = dice.uniform(-3000, 3000), dice.uniform(-3000, 3000)
        idle_s, moving_s = dice.choice((0, 0.1)), dice.uniform(0.02, 3)
        stale_s, power = dice.choice((1e-6, 0.1)), dice.choice((1, 2, 3))
        stage, now_s, part = Scripted(clock, start_um, target_um), 0.0, 0.0
        while part < 1:
            gap_s = dice.uniform(0.1, 1) if dice.random() < 0.05 else dice.uniform(0.002, 0.02)
            now_s += gap_s
            part = min(max((now_s - now_s % stale_s - idle_s) / moving_s, 0), 1)
            half = (2 * min(part, 1 - part)) ** power / 2
            position_um = start_um + (target_um - start_um) * (half if part < 0.5 else 1 - half)
            assert stage.read(position_um + dice.uniform(-0.3, 0.3), gap_s, part < 1) is None
