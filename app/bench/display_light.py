"""A light that is a full-screen picture on a display, one colour at a time."""

import pickle
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import Field

from unlensed.app.bench.targets import read_target
from unlensed.drivers import device
from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.light.protocol import PATTERNS, Pattern
from unlensed.drivers.simulated.world import world_of

_WINDOW = "unlensed.app.ui.target_window"


class DisplayLight:
    """The window is a process of its own, so that it also serves the command line and scripts.

    On the operator's own screen it starts off, and is there only while it is on or needed.
    """

    class Settings(device.Settings):
        target: Path = Field(description="The picture to show")
        screen: int | None = Field(
            None, ge=1, description="Which display, from 1; by default the second, or the only one"
        )
        size_px: int | None = Field(
            None, ge=1, description="Its longer side; by default it fills the height"
        )
        point_size_px: int = Field(4, ge=1, description="Of the point for calibration")
        settle_s: float = Field(0.15, ge=0, le=10, description="For the display to follow")

    patterns: tuple[Pattern, ...] = PATTERNS

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings, self._world = settings, world_of(surroundings)
        self._world.target = self._target = read_target(settings.target)
        self._level, self._pattern = 1.0, PATTERNS[0]
        self.needed: bool | None = None
        self._window = subprocess.Popen(
            [sys.executable, "-m", _WINDOW, settings.model_dump_json()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        try:
            self._shares_screen = self._answer("shared", "apart") == "shared"
            self._on = not self._shares_screen
            self._draw()
        except BaseException:
            self.close()
            raise

    def is_on(self) -> bool:
        if self._shares_screen:
            self._draw(settles=False)
        return self._on

    def switch(self, on: bool) -> None:
        self._on = on
        self._draw(anew=self.needed is None)

    def set_level(self, level: float) -> None:
        if not 0 <= level <= 1:
            raise DeviceError(f"the display takes levels from 0 to 1, not {level:g}")
        self._level = level
        self._draw()

    def show(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._draw()

    def show_picture(self, pixels: np.ndarray | None) -> None:
        """(y, x, RGB) of eight bits, in place of the target. None is the profile's own again."""
        self._world.target = picture = self._target if pixels is None else pixels
        self._draw(picture=picture)

    def need(self, needed: bool | None) -> None:
        if self._shares_screen:
            anew, self.needed = bool(needed and not self.needed), needed
            self._draw(anew=anew, settles=anew)

    def close(self) -> None:
        self._window.kill()
        with suppress(OSError):
            self._window.communicate()

    def _draw(
        self, *, picture: np.ndarray | None = None, anew: bool = False, settles: bool = True
    ) -> None:
        """Returns once it has been painted. Only `anew` brings back a window that was put away."""
        visible = not self._shares_screen or (self._on if self.needed is None else self.needed)
        level = self._level * self._on
        assert self._window.stdin
        with suppress(OSError):  # what it said before it ended is read below
            pickle.dump((self._pattern, level, picture, visible, anew), self._window.stdin)
            self._window.stdin.flush()
        if self._answer("shown", "put away") == "put away":
            self._on, self._world.brightness = False, 0
            if self.needed:
                raise DeviceError("the target was put away while frames were being taken")
            return
        self._world.pattern, self._world.brightness = self._pattern, level
        time.sleep(self._settings.settle_s * settles)

    def _answer(self, *expected: str) -> str:
        assert self._window.stdout
        if (answer := self._window.stdout.readline().decode().strip()) not in expected:
            raise DeviceError(answer or "the target's window has been closed; connect anew")
        return answer
