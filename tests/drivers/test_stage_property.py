"""Under random moves, stops and resets, the sample never passes the limit on the sensor's side.

Time is counted in commands, so a seed plays the same way however busy the computer is. Stops and
resets fall between any two commands, and the computer is often held up for half a second.
"""

import random
import sys
from contextlib import closing, suppress
from dataclasses import replace
from itertools import product

import pytest

from tests.drivers.emulators import HOME_UM
from tests.drivers.rigs import EMULATED, MODELLED, RIGS, SILENT, VARIANTS
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.drivers.registry import driver_names
from unlensed.drivers.stage.limits import MoveRefused

MIN_UM, MAX_UM, RESTART_S = -400.0, -5.0, 0.15
LIMITS = {"min": f"{MIN_UM}um", "max": f"{MAX_UM}um"}
CONTROLLED = {
    name: make for name, make in (EMULATED | MODELLED | VARIANTS).items() if "VISA" not in name
}
WITHOUT_CONTROLLER = ("simulated", "manual")


class Mischief:
    """Owns the clock, and acts before some command of the next move."""

    def __init__(self, rig, dice, monkeypatch):
        self.rig, self.dice, self.now = rig, dice, 0.0
        self.stage, self.due, self.resets, self.commanding = None, {}, 0, False
        monkeypatch.setattr("unlensed.drivers.stage.zero_watch.perf_counter", lambda: self.now)
        monkeypatch.setattr("unlensed.drivers.stage.grbl._REPORT_PERIOD_S", 0)
        axis = rig.controller.axis
        axis.clock, axis.speed_um_per_s = lambda: self.now, dice.choice((1000, 3000))
        axis.place(HOME_UM - 200)
        axis.zero_um = axis.true_um
        rig.controller.hears = self.hears

    def connect(self):
        self.stage = stage = self.rig.connect(trusted=False, **LIMITS).stage
        driver = self.rig.driver
        driver.info = stage.info = replace(stage.info, lag_s=0)
        status = driver.status

        def status_later():
            self.now += 0.005  # GRBL is asked nothing while it homes
            return status()

        driver.status = status_later
        for name in ("start_move", "halt"):
            setattr(driver, name, self._commanding(getattr(driver, name)))
        return stage

    def _commanding(self, call):
        def command(*arguments):
            self.commanding = True
            try:
                call(*arguments)
            finally:
                self.commanding = False

        return command

    def hears(self, command):
        self.now += 0.5 if self.dice.random() < 0.02 else self.dice.uniform(0.002, 0.01)
        self.due = {event: left - 1 for event, left in self.due.items() if left > 0}
        if self.due.get("stop") == 0:
            self.stage.stop()
        if self.due.get("reset") != 0:
            return True
        self.rig.controller.reset()
        self.now, self.resets = self.now + RESTART_S, self.resets + 1
        # A poll may come just after the restart. A command follows its reading too soon for that.
        return not self.commanding

    def plan(self):
        events = self.dice.choice(((), ("stop",), ("reset",), ("reset",), ("stop", "reset")))
        when = self.dice.randint(1, self.dice.choice((8, 25, 60)))
        self.due = {event: when + self.dice.randint(0, 3) for event in events}


def test_every_driver_is_covered():
    covered = {name.split()[0] for name in (*CONTROLLED, *WITHOUT_CONTROLLER)}
    assert covered == set(driver_names("stage"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")
@pytest.mark.parametrize(("name", "seed"), [*product(CONTROLLED, [1]), *product(SILENT, [2, 3, 4])])
def test_the_sample_never_passes_the_limit(name, seed, monkeypatch):
    monkeypatch.setattr("unlensed.drivers.stage.guard._HOMING_BEGINS_S", 0.05)
    dice = random.Random(seed)
    with closing(CONTROLLED[name]()) as rig:
        mischief, axis = Mischief(rig, random.Random(-seed), monkeypatch), rig.controller.axis
        stage, arrivals, locks = mischief.connect(), 0, 0
        for _ in range(30):
            if stage.state.doubt:
                locks, mischief.due = locks + 1, {}
                if rig.must_home or dice.random() < 0.15:
                    stage.home(goes_away_from_sensor=True)
                else:
                    stage.confirm_position(axis.true_um - HOME_UM)
                mischief.resets = 0
            controllers_zero_um = min(max(axis.zero_um - HOME_UM, MIN_UM), MAX_UM)
            z_um = dice.choice((MIN_UM, controllers_zero_um, dice.uniform(MIN_UM - 20, MAX_UM)))
            mischief.plan()
            with suppress(Cancelled, DeviceError):
                dice.choice((stage.move_to, stage.move_to, stage.approach))(z_um)
                arrivals += 1
            mischief.due = {}
            with suppress(DeviceError):
                stage.refresh()

            # Only a reset in the last hop to the controller's zero goes unnoticed.
            slack_um = axis.step_um + mischief.resets * (1 + max(axis.step_um, 0.1))
            assert axis.lowest_um - HOME_UM >= MIN_UM - slack_um
            assert not axis.moving
            if stage.state.doubt:
                assert mischief.resets, f"a false alarm: {stage.state.doubt}"
            else:
                assert stage.state.z_um == pytest.approx(axis.true_um - HOME_UM, abs=slack_um)
            axis.place(axis.true_um)
        assert arrivals > 5
        assert locks > 1


@pytest.mark.parametrize("name", WITHOUT_CONTROLLER)
def test_nor_does_one_with_no_controller_to_reset(name):
    dice = random.Random(1)
    with closing(RIGS[name]()) as rig:
        stage = rig.connect(**LIMITS).stage
        status, heights_um = rig.driver.status, []

        def status_or_stop():
            if dice.random() < 0.05:
                stage.stop()
            heights_um.append((read := status()).position_um)
            return read

        rig.driver.status = status_or_stop
        for _ in range(40):
            with suppress(Cancelled, MoveRefused):
                if stage.state.doubt:
                    stage.confirm_position(stage.state.z_um)
                dice.choice((stage.move_to, stage.approach))(dice.uniform(MIN_UM - 100, MAX_UM))
        assert MIN_UM <= min(heights_um) < MIN_UM / 2
