"""A stage that the operator turns by hand."""

import math
from concurrent.futures import Future

from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.device import Cancelled, DeviceError, Surroundings
from unlensed.drivers.stage.limits import MoveRefused
from unlensed.drivers.stage.protocol import StageInfo, StageStatus


class ManualStage:
    """Its position is the last one that the operator agreed to."""

    class Settings(device.Settings):
        step_um: float = Field(1.0, gt=0, description="The finest step that can be set")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        if surroundings.ask is None:
            raise DeviceError("a manual stage needs an operator to ask")
        self._ask = surroundings.ask
        self.info = StageInfo(
            "Manual stage", settings.step_um, stall_s=math.inf, reports_resets=True, by_hand=True
        )
        self._position_um = self._target_um = 0.0
        self._answer: Future[bool] | None = None
        self._why = ""

    def status(self) -> StageStatus:
        if self._answer and self._answer.done():
            answer, self._answer = self._answer, None
            if answer.cancelled() or not answer.result():
                raise Cancelled("the operator did not set the height")
            self._position_um = self._target_um
        return StageStatus(self._position_um, moving=self._answer is not None)

    def start_move(self, z_um: float) -> None:
        self._target_um = z_um
        self._answer = self._ask(f"Set the stage to {z_um:g} µm.{self._why}")
        self._why = ""

    def expect_run_up(self, to_um: float) -> None:
        self._why = (
            f" No frame is taken there: coming to {to_um:g} µm from that side takes up the screw's "
            "backlash."
        )

    def start_home(self) -> None:
        raise MoveRefused("a manual stage cannot be homed; confirm its position instead")

    def halt(self) -> None:
        if self._answer:
            self._answer.cancel()
        self._answer, self._why = None, ""

    def unlock(self) -> None:
        """It never locks."""

    def redefine(self, z_um: float) -> None:
        self._position_um = z_um

    def close(self) -> None:
        self.halt()
