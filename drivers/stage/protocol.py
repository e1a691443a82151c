"""What a stage driver provides. Callers use it through `guard.GuardedStage`."""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from unlensed.drivers.device import DeviceError


@dataclass(frozen=True)
class StageInfo:
    name: str
    step_um: float = 0.0
    """The smallest step, or 0 if the controller does not say."""
    lag_s: float = 0.0
    """How long after a command the status may still describe the time before it."""
    stall_s: float = 3.0
    """How long a move may go on with no change of position."""
    simulated: bool = False
    top_speed_um_per_s: float | None = None
    """That of a move, if the controller says."""
    reports_resets: bool = False
    """`status` raises `ZeroLost` after every restart. If not, the readings must show it."""
    overshoot_um: float = 0.0
    """How far the controller may run past a target, in a backlash move of its own."""
    homing_proof: Literal["homed", "driver", "motion"] = "motion"
    """What shows that homing worked: `homed` in the status, no error from it, or only motion."""
    travel_um: tuple[float, float] | None = None
    """The readings that exist once it is homed."""
    soft_limits: bool = False
    """The controller holds to `travel_um` even before it is homed."""
    home_z_um: float | None = None
    """The z at which homing ends, if that is not the reading there."""
    by_hand: bool = False
    """The operator turns it, so it has no controller and no home."""


@dataclass(frozen=True)
class StageStatus:
    position_um: float
    moving: bool
    homed: bool = False
    """The controller itself knows its position to be absolute."""


class ZeroLost(DeviceError):
    """The controller was reset, or has given up on its position."""


class Stage(Protocol):
    """Used from one thread only. No call waits for a move to end, so `halt` can always follow."""

    @property
    def info(self) -> StageInfo: ...

    def status(self) -> StageStatus: ...

    def start_move(self, z_um: float) -> None: ...

    def start_home(self) -> None: ...

    def halt(self) -> None:
        """Send the stop before waiting for anything."""

    def unlock(self) -> None:
        """Allow moves without homing, now that the user has confirmed the position; or refuse."""

    def close(self) -> None: ...


@runtime_checkable
class ExplainsRunUp(Protocol):
    """A stage whose operator should be told why it first goes past its target."""

    def expect_run_up(self, to_um: float) -> None:
        """The next move is only the run-up to this z."""


@runtime_checkable
class Redefinable(Protocol):
    """A stage with no reading of its own, which takes the user's word for where it is."""

    def redefine(self, z_um: float) -> None: ...
