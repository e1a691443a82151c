"""Where a stage may go."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from unlensed.drivers.device import DeviceError
from unlensed.resources.settings import Settings

_ROUNDING_UM = 1e-6


class MoveRefused(DeviceError):
    """The move was not begun."""


class Limits(Settings):
    away: Literal["+z", "-z"] = Field(description="The direction that leads away from the sensor")
    min_um: float | None = Field(None, description="The lowest z that is safe")
    max_um: float | None = Field(None, description="The highest z that is safe")
    backlash_um: float = Field(
        20, ge=0, description="The run-up to a height, from the sensor's side"
    )
    tolerance_um: float = Field(1, gt=0, description="How far off its target a move may end")
    settle_s: float = Field(0.05, ge=0, le=600, description="The wait after a move")
    top_speed_mm_per_s: float | None = Field(
        None, gt=0, description="The stage's top speed, if its controller does not say"
    )

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_um is not None and self.max_um is not None and self.min_um >= self.max_um:
            raise ValueError("min must be below max")
        return self

    @property
    def sign(self) -> int:
        return 1 if self.away == "+z" else -1

    def check_set(self) -> tuple[float, float]:
        if self.min_um is None or self.max_um is None:
            raise MoveRefused(
                "the stage has no limits yet; set its min and max in the bench set-up"
            )
        return self.min_um, self.max_um

    def overrun_um(self, z_um: float) -> float:
        """How far beyond the limits `z_um` is."""
        low_um, high_um = self.check_set()
        return abs(z_um - min(max(z_um, low_um), high_um))

    def check(self, z_um: float, what: str = "z") -> None:
        if not self.overrun_um(z_um) <= _ROUNDING_UM:
            raise MoveRefused(
                f"{what} = {z_um:g} µm is beyond the limits, {self.min_um:g} to {self.max_um:g} µm"
            )

    def tolerance_with_um(self, step_um: float) -> float:
        """For a stage that moves in steps of this size."""
        return self.tolerance_um + step_um / 2

    def run_up_um(self, z_um: float) -> float:
        return z_um - self.sign * self.backlash_um

    def check_stack(self, heights_um: Sequence[float], finest_um: float) -> None:
        for z_um in heights_um:
            self.check(z_um)
        self.check(self.run_up_um(heights_um[0]), "the backlash run-up to z")
        for nearer, further in pairwise(heights_um):
            if self.sign * (further - nearer) <= 0:
                raise MoveRefused("each height of a stack must be further from the sensor")
            check_step(further - nearer, finest_um)


def check_step(step_um: float, finest_um: float) -> None:
    if abs(step_um) < finest_um - _ROUNDING_UM:
        raise MoveRefused(
            f"a step of {abs(step_um):g} µm is finer than the stage's {finest_um:g} µm"
        )
