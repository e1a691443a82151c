"""A light that is a full-screen picture on a display, one colour at a time."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.light.protocol import PATTERNS, Pattern
from unlensed.drivers.simulated.world import world_of

_WINDOW = "unlensed.app.ui.target_window"


class DisplayLight:
    """The window is a process of its own, so that it also serves the command line and scripts."""

    class Settings(device.Settings):
        target: Path = Field(description="The picture to show")
        screen: int = Field(2, ge=1, description="Which display, from 1")
        size_px: int | None = Field(
            None, ge=1, description="Its longer side; by default it fills the height"
        )
        point_size_px: int = Field(4, ge=1, description="Of the point for calibration")
        settle_s: float = Field(0.15, ge=0, le=10, description="For the display to follow")

    patterns: tuple[Pattern, ...] = PATTERNS

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings, self._world = settings, world_of(surroundings)
        self._on, self._level, self._pattern = True, 1.0, PATTERNS[0]
        with Image.open(settings.target) as picture:
            self._world.target = np.asarray(picture.convert("RGB"))
        self._window = subprocess.Popen(
            [sys.executable, "-m", _WINDOW, settings.model_dump_json()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            self._draw()
        except BaseException:
            self.close()
            raise

    def is_on(self) -> bool:
        return self._on

    def switch(self, on: bool) -> None:
        self._on = on
        self._draw()

    def set_level(self, level: float) -> None:
        if not 0 <= level <= 1:
            raise DeviceError(f"the display takes levels from 0 to 1, not {level:g}")
        self._level = level
        self._draw()

    def show(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._draw()

    def close(self) -> None:
        self._window.kill()
        with suppress(OSError):
            self._window.communicate()

    def _draw(self) -> None:
        """Returns once it has been painted."""
        requests, answers, level = self._window.stdin, self._window.stdout, self._level * self._on
        assert requests and answers
        with suppress(OSError):  # what it said before it ended is read below
            print(self._pattern, level, file=requests, flush=True)
        if (answer := answers.readline().strip()) != "shown":
            raise DeviceError(answer or "the target's window has been closed; connect anew")
        self._world.pattern, self._world.brightness = self._pattern, level
        time.sleep(self._settings.settle_s)
