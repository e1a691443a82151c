"""Stand-ins for two makers' libraries, as their own simulators keep no true position."""

import threading
from types import SimpleNamespace

from tests.drivers.emulators import Axis, Mechanics


class Library(Mechanics):
    """Each call is one command to the controller."""

    def __init__(self):
        self.axis, self._lock = Axis(self.step_um), threading.RLock()

    def _call(self, name):
        self.tick()
        if not self.hears(name):
            raise self.error("no reply")


class Core(Library):
    """Micro-Manager with an adapter like ASIStage, which has no `Stop()`.

    `CStageBase::Stop` then tries `Move(0)`, which is unsupported too, and the core throws.
    """

    error, says_busy = RuntimeError, True

    def __init__(self):
        super().__init__()
        self.properties = {"Port": "COM1"}

    def getFocusDevice(self):
        return "Z"

    def getDevicePropertyNames(self, label):
        return tuple(self.properties)

    def getProperty(self, label, name):
        return self.properties[name]

    def deviceBusy(self, label):
        self._call("busy")
        return self.says_busy and self.is_busy()

    def getPosition(self, label):
        self._call("position")
        return self.axis.reading_um

    def setPosition(self, label, z_um):
        self._call("move")
        self.homing = False
        self.axis.go(z_um)

    def home(self, label):
        self._call("home")
        self.start_home()

    def stop(self, label):
        raise RuntimeError('Error in device "Z": Unsupported device command (11)')


class Cube(Library):
    """A KDC101 in Thorlabs' XA library. Its simulator holds this backlash, but never moves it."""

    part_number, step_um, saved_backlash_um = "KDC101", 0.025, 25.0

    def __init__(self):
        from thorlabs_xa.shared.xa_error_factory import XADeviceException

        super().__init__()
        self.error = lambda text: XADeviceException(text, 1)
        self.restarted()

    def restarted(self):
        self.axis.backlash_um = self.saved_backlash_um

    def open_device(self, *arguments):
        return self

    def convert_from_device_units_to_physical(self, scale, counts):
        return counts * self.step_um / 1000, SimpleNamespace(name="TLMC_Unit_Millimetres")

    def get_velocity_params(self, wait_ms):
        return SimpleNamespace(max_velocity=self.axis.speed_um_per_s / self.step_um)

    def get_general_move_params(self, wait_ms):
        self._call("backlash?")
        return SimpleNamespace(backlash_distance=round(self.axis.backlash_um / self.step_um))

    def set_general_move_params(self, params):
        self._call("backlash")
        self.axis.backlash_um = params.backlash_distance * self.step_um

    def get_universal_status_bits(self, wait_ms):
        self._call("status")
        return 0x10 * self.axis.moving | 0x200 * self.homing | 0x400 * self.homed

    def get_position_counter(self, wait_ms):
        self._call("position")
        return round(self.axis.reading_um / self.step_um)

    def move(self, mode, counts, wait_ms):
        self._call("move")
        self.axis.go(counts * self.step_um)

    def home(self, wait_ms):
        self._call("home")
        self.start_home()

    def stop(self, mode, wait_ms):
        self._call("stop")
        self.halt()

    def set_enable_state(self, state):
        pass

    def close(self):
        pass
