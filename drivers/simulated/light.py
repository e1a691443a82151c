"""The simulated laser or red, green and blue lights, or the screen of the simulated FZA bench."""

import numpy as np

from unlensed.drivers import device
from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.light.protocol import COLOURS, PATTERNS, Pattern
from unlensed.drivers.simulated.world import world_of


class SimulatedLight:
    Settings = device.Settings
    patterns: tuple[Pattern, ...] = PATTERNS

    def __init__(self, settings: device.Settings, surroundings: Surroundings) -> None:
        self._world, self._on, self._level = world_of(surroundings), True, 1.0
        if surroundings.wavelengths_um and not surroundings.colours_at_once:
            self.show(COLOURS[surroundings.wavelengths_um.index(surroundings.wavelength_um)])

    def is_on(self) -> bool:
        return self._on

    def switch(self, on: bool) -> None:
        self._on = on
        self._world.brightness = self._level * on

    def set_level(self, level: float) -> None:
        if not 0 <= level <= 10:
            raise DeviceError(f"the simulated light takes levels from 0 to 10, not {level:g}")
        self._level = level
        self.switch(self._on)

    def show(self, pattern: Pattern) -> None:
        self._world.pattern = pattern

    def show_picture(self, pixels: np.ndarray | None) -> None:
        """On the screen, in place of its chart."""
        self._world.target = pixels

    def close(self) -> None:
        """Nothing is held open."""
