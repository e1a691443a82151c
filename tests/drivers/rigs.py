"""Every stage driver with something to drive, behind one interface for the contract tests."""

from concurrent.futures import Future
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.drivers import emulators, library_models
from tests.helpers import profile, wait_until
from unlensed.app.bench.bench import Bench
from unlensed.app.common.fields import from_user
from unlensed.drivers.stage.limits import Limits

LIMITS = {"away": "+z", "min": "-1500um", "max": "1500um", "settle": "0s"}
_serial_numbers = count(27000001)


class Rig:
    """`commands` lists every target that reached the driver, and `halts` counts its stops."""

    homes, takes_time, resets = True, True, True
    must_home = False

    def __init__(self):
        self.commands, self.halts, self.benches = [], 0, []

    def profile(self, **limits):
        limits = {key: value for key, value in (LIMITS | limits).items() if value is not None}
        made = profile(stage=self.table(), optics={"distance_at_zero": "4mm"})
        return made.model_copy(update={"limits": from_user(Limits, limits)})

    def connect(self, *, trusted=True, **limits):
        self.benches.append(bench := Bench(self.profile(**limits), self.ask))
        self.driver = driver = bench.stage._owner.call(lambda stage: stage)
        start_move, halt = driver.start_move, driver.halt

        def spy_move(z_um):
            self.commands.append(z_um)
            start_move(z_um)

        def spy_halt():
            self.halts += 1
            halt()

        driver.start_move, driver.halt = spy_move, spy_halt
        if trusted:
            self.trust(bench.stage)
        return bench

    def ask(self, request):
        answer = Future()
        answer.set_result(True)
        return answer

    def trust(self, stage):
        if self.must_home:
            stage.home(goes_away_from_sensor=True)
        else:
            stage.confirm_position(stage.state.z_um)

    def slow_down(self):
        pass

    def close(self):
        for bench in self.benches:
            bench.close()


class Emulated(Rig):
    def __init__(self, driver, controller, *, visa=False, must_home=False, **options):
        super().__init__()
        self.controller, self.must_home = controller(), must_home
        port = f"ASRL{self.controller.port}::INSTR" if visa else self.controller.port
        self._table = {"driver": driver, "port": port, "timeout": "0.5s", **options}

    def table(self):
        return self._table

    def slow_down(self):
        self.controller.axis.halt()
        self.controller.axis.speed_um_per_s = 100

    def reset(self):
        self.controller.reset()

    def close(self):
        super().close()
        self.controller.unplug()


class Modelled(Emulated):
    """A driver on a stand-in for its library. `patches` maps a name in its module to a function."""

    def __init__(self, table, model, **patches):
        Rig.__init__(self)
        self.controller, self._table = model, table
        self._patch = patch.multiple(f"unlensed.drivers.stage.{table['driver']}", **patches)
        self._patch.start()

    def close(self):
        super().close()
        self._patch.stop()


def _modelled_micromanager():
    core = library_models.Core()
    table = {"driver": "micromanager", "config": "model.cfg"}
    return Modelled(table, core, acquire_core=lambda _: core, release_core=lambda _: None)


def _modelled_thorlabs():
    pytest.importorskip("thorlabs_xa")
    cube = library_models.Cube()
    table = {"driver": "thorlabs", "serial_number": "27000000"}
    return Modelled(table, cube, system_manager=lambda: cube)


class Simulated(Rig):
    def table(self):
        return {"driver": "simulated", "speed": "20mm/s"}

    def slow_down(self):
        self.driver._settings = self.driver.Settings(speed_mm_per_s=0.1)

    def reset(self):
        self.driver._move = 0.0, 0.0, 0.0


class Manual(Rig):
    homes = resets = False
    prompt = True

    def table(self):
        return {"driver": "manual"}

    def ask(self, request):
        return super().ask(request) if self.prompt else Future()

    def slow_down(self):
        self.prompt = False


class MicroManager(Rig):
    """The demo stage arrives at once, and can neither home nor stop."""

    homes = takes_time = False

    def table(self):
        return {"driver": "micromanager", **micromanager_options()}

    def reset(self):
        self.driver._core.setPosition("Z", 0)


class Thorlabs(Rig):
    def __init__(self):
        from unlensed.drivers.stage.thorlabs import system_manager

        super().__init__()
        self.serial_number = str(next(_serial_numbers))
        system_manager().create_simulation(
            {"PartNumber": "KDC101", "SerialNumber": self.serial_number, "ActuatorType": "Z825"}
        )

    def table(self):
        return {"driver": "thorlabs", "serial_number": self.serial_number}

    def trust(self, stage):
        stage.confirm_position(stage.state.z_um - 2000)  # its zero is at the end of its travel
        if not self.commands:
            self.driver.start_move(2000)
            wait_until(lambda: abs(stage.refresh().z_um) < 0.1 and not stage.state.moving)
            self.commands.clear()

    def slow_down(self):
        speeds = self.driver._device.get_velocity_params(1000)
        speeds.max_velocity //= 10
        self.driver._device.set_velocity_params(speeds)

    def reset(self):
        self.driver._device.set_position_counter(0)


def micromanager_options():
    adapters = pytest.importorskip("mm_test_adapters").device_adapter_path()
    return {"config": str(Path(adapters, "MMConfig_demo.cfg")), "adapters": adapters}


def _emulated(name, *arguments, **options):
    return {
        name: lambda: Emulated(name, *arguments, **options),
        f"{name} over VISA": lambda: Emulated(name, *arguments, visa=True, **options),
    }


EMULATED = {
    **_emulated("grbl", emulators.Grbl, home_z="0um"),
    **_emulated("newport", emulators.Newport, must_home=True),
    **_emulated("pi", emulators.Pi, must_home=True),
    **_emulated("asi", emulators.Asi),
    **_emulated("described", emulators.HomeMade, **emulators.HomeMade.DESCRIPTION),
    "zaber": lambda: Emulated("zaber", emulators.Zaber, must_home=True, step="0.125um"),
}
MODELLED = {"micromanager model": _modelled_micromanager, "thorlabs model": _modelled_thorlabs}
VARIANTS = {
    "described mute": lambda: Emulated("described", emulators.Mute, **emulators.Mute.DESCRIPTION),
    "pi older": lambda: Emulated("pi", emulators.OlderPi, must_home=True),
}
SILENT = ["asi", "described mute", *MODELLED]  # of a reset
RIGS = {
    **EMULATED,
    **MODELLED,
    "simulated": Simulated,
    "manual": Manual,
    "micromanager": MicroManager,
}
