"""What to record. Plain data, with no hardware in it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Self

from pydantic import Field, model_validator

from unlensed.app.bench.setup import Setup
from unlensed.app.runs.shots import CHANNEL, HEIGHT, TIME, Light, Shot
from unlensed.drivers.light.protocol import COLOURS
from unlensed.resources.settings import Settings

MAX_FRAMES = 1_000_000


def check_frame_count(count: int) -> None:
    if count > MAX_FRAMES:
        raise ValueError(f"a run holds at most {MAX_FRAMES:,} frames, not {count:,}")


class Plan(Settings):
    """Stacks of heights, once or as a time-lapse; or a burst at one height."""

    heights: int = Field(6, ge=1, le=10_000, description="Heights in a stack")
    step_um: float = Field(10, gt=0, description="Between heights, away from the sensor")
    start_um: float | None = Field(None, description="The first height; by default, the present z")
    z_um: tuple[float, ...] = Field(
        (), max_length=10_000, description="Listed heights, instead of even ones"
    )
    average: int = Field(1, ge=1, le=10_000, description="Exposures averaged into each frame")
    time_points: int = Field(1, ge=1, description="Stacks in a time-lapse")
    interval_s: float = Field(0, ge=0, le=1e7, description="From the start of a stack to the next")
    burst: int = Field(0, ge=0, description="Record this many frames at the camera's own rate")
    colour: bool = Field(
        False, description="Three exposures for each frame, in red, green and blue light"
    )
    sample: str = Field("", max_length=1000, description="The sample's name")
    notes: str = Field("", max_length=100_000, description="Free text, stored with the run")

    @model_validator(mode="after")
    def _check(self) -> Self:
        def changed(*names: str) -> bool:
            return any(getattr(self, name) != Plan.model_fields[name].default for name in names)

        if self.burst and changed(
            "step_um", "z_um", "average", "time_points", "interval_s", "colour"
        ):
            raise ValueError(
                "a burst has no step, listed heights, averaging, time points or colours"
            )
        if self.burst and self.heights > 1 and changed("heights"):
            raise ValueError("a burst is taken at one height")
        if self.z_um and changed("heights", "step_um", "start_um"):
            raise ValueError("list the heights or give their count, step and start, not both")
        if self.interval_s and self.time_points == 1:
            raise ValueError("an interval needs two or more time points")
        if len(set(self.z_um)) < len(self.z_um):
            raise ValueError("a height is listed twice")
        check_frame_count(self.frame_count)
        return self

    @property
    def stack_size(self) -> int:
        return 1 if self.burst else len(self.z_um) or self.heights

    @property
    def frame_count(self) -> int:
        return self.burst or self.stack_size * self.time_points

    @property
    def moves(self) -> bool:
        return self.stack_size > 1 or bool(self.z_um) or self.start_um is not None

    def heights_um(self, here_um: float, away: int) -> tuple[float, ...]:
        """Nearest the sensor first. `away` is the sign of a move away from it."""
        start_um = here_um if self.start_um is None else self.start_um
        even = (round(start_um + away * k * self.step_um, 6) for k in range(self.stack_size))
        return tuple(sorted(self.z_um or even, key=lambda z_um: away * z_um))

    def channels(self, setup: Setup, black: bool = False) -> list[tuple[int | None, Light | None]]:
        """The mask and the light of each point on the channel axis. Each mask may end in black."""
        masks: Sequence[int | None] = range(len(setup.mask_phases_deg)) or [None]
        lights: list[Light | None] = [*COLOURS] if self.colour else [None]
        return list(product(masks, [*lights, "black"] if black else lights))

    def shots_per_height(self, setup: Setup, black: bool = False) -> int:
        return len(self.channels(setup, black)) * math.prod(map(len, setup.axes.values()))

    def shots(
        self,
        setup: Setup,
        heights_um: Sequence[float],
        time_points: Iterable[int],
        black: bool = False,
    ) -> Iterator[Shot]:
        """Every exposure of these time points, in order. Without heights, the stage stays."""
        z_um: Sequence[float | None] = heights_um or [None]
        channels = self.channels(setup, black)
        axes: dict[str, Sequence[object]] = {HEIGHT: z_um, **setup.axes, CHANNEL: channels}
        for time_point in time_points:
            for numbers in product(*(range(len(points)) for points in axes.values())):
                index = {TIME: time_point, **dict(zip(axes, numbers, strict=True))}
                yield Shot(index, z_um[index[HEIGHT]], *channels[index[CHANNEL]])
