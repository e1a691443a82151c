"""An LED driver, laser or power supply that speaks SCPI over VISA."""

from typing import Annotated, Any

import pyvisa
from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.device import DeviceError, Surroundings, failing_as
from unlensed.drivers.light.protocol import COLOURS, Pattern

_Command = Annotated[str, Field(pattern=r"^[ -~]*$")]
_light_errors = failing_as("the light source failed", pyvisa.Error, OSError, ValueError)


class ScpiLight:
    class Settings(device.Settings):
        resource: str = Field(description="VISA address, such as ASRL3::INSTR")
        visa_library: str = Field("", description="For pyvisa; @py is the built-in one")
        baud: int | None = Field(None, gt=0, description="Of a serial line; VISA's default is 9600")
        channel: int | None = Field(None, ge=0, description="For sources with several")
        colour_channels: tuple[int, ...] = Field(
            (), max_length=3, description="Those of red, green and blue, for colour"
        )
        level: float | None = Field(
            None, ge=0, description="Set on connecting, in the source's unit"
        )
        max_level: float | None = Field(None, ge=0, description="Higher levels are refused")
        on_command: _Command = "OUTP ON"
        off_command: _Command = "OUTP OFF"
        state_query: _Command = "OUTP?"
        level_command: _Command = "SOUR:CURR {level}"
        channel_command: _Command = "INST:NSEL {channel}"
        error_query: _Command = Field("SYST:ERR?", description="Empty if there is none")

    @_light_errors
    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        if settings.colour_channels and (len(settings.colour_channels) < 3 or settings.channel):
            raise DeviceError("give the light three colour_channels, or one channel")
        self._settings = settings
        self._channels: list[int | None] = [*settings.colour_channels] or [settings.channel]
        self._lit = self._channels
        """Those that shine while the light is on."""
        if settings.colour_channels and surroundings.wavelengths_um:
            usual = surroundings.wavelengths_um.index(surroundings.wavelength_um)
            self._lit = self._channels if surroundings.colours_at_once else [self._channels[usual]]
        self.patterns: tuple[Pattern, ...] = ("white", *COLOURS) if settings.colour_channels else ()
        manager: Any = pyvisa.ResourceManager(settings.visa_library)
        self._instrument = manager.open_resource(
            settings.resource, read_termination="\n", write_termination="\n", timeout=2000
        )
        try:
            if settings.baud:
                if not isinstance(self._instrument, pyvisa.resources.SerialInstrument):
                    raise DeviceError(f"{settings.resource} is no serial line, so it has no baud")
                self._instrument.baud_rate = settings.baud
            self._instrument.write("*CLS")
            if settings.channel is not None:
                self._send(settings.channel_command, settings.channel)
            if settings.level is not None:
                self.set_level(settings.level)
            self.is_on()
        except BaseException:
            self.close()
            raise

    def is_on(self) -> bool:
        return any(self._is_channel_on(channel) for channel in self._lit)

    def switch(self, on: bool) -> None:
        for channel in self._channels:
            wanted = on and channel in self._lit
            self._select(channel)
            self._send(self._settings.on_command if wanted else self._settings.off_command, channel)
            if self._is_selected_on(channel) != wanted:
                raise DeviceError(
                    f"the light did not switch {'on' if wanted else 'off'}; check its interlock"
                )

    def show(self, pattern: Pattern) -> None:
        on = self.is_on()
        by_colour = zip(COLOURS, self._channels, strict=True)
        self._lit = [channel for colour, channel in by_colour if pattern in ("white", colour)]
        self.switch(on)

    def set_level(self, level: float) -> None:
        most = self._settings.max_level
        if not 0 <= level <= (1e9 if most is None else most):
            raise DeviceError(f"the level {level:g} is negative or above the profile's max_level")
        for channel in self._channels:
            self._select(channel)
            self._send(self._settings.level_command.replace("{level}", f"{level:g}"), channel)

    @_light_errors
    def close(self) -> None:
        self._instrument.close()

    def _select(self, channel: int | None) -> None:
        """Select a colour's channel. A lone channel stays selected from connecting."""
        if self._settings.colour_channels:
            self._send(self._settings.channel_command, channel)

    def _is_channel_on(self, channel: int | None) -> bool:
        self._select(channel)
        return self._is_selected_on(channel)

    @_light_errors
    def _is_selected_on(self, channel: int | None) -> bool:
        query = _for_channel(self._settings.state_query, channel)
        state = self._instrument.query(query).strip().upper()
        if state not in ("0", "1", "OFF", "ON"):
            raise DeviceError(f"the light source gave its state as {state!r}")
        return state in ("1", "ON")

    @_light_errors
    def _send(self, command: str, channel: int | None) -> None:
        """Send a command and ask whether it was taken, as SCPI refuses silently."""
        self._instrument.write(_for_channel(command, channel))
        if self._settings.error_query:
            error = self._instrument.query(self._settings.error_query).strip()
            if error.split(",")[0].lstrip("+") != "0":
                raise DeviceError(f"the light source refused {command!r}: {error}")


def _for_channel(command: str, channel: int | None) -> str:
    return command.replace("{channel}", str(channel))
