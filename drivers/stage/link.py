"""Lines of text to and from a controller, over a serial port or VISA."""

import math
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from pydantic import Field

from unlensed.drivers.device import DeviceError, failing_as
from unlensed.resources.settings import Settings

_POLL_S, _VISA_POLL_MS = 0.01, 50
_LONGEST_LINE = 4096
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


class LinkSettings(Settings):
    port: str = Field(min_length=1, description="COM3, /dev/ttyUSB0, or a VISA address")
    baud: int = Field(115200, gt=0, description="Speed of the serial line")
    timeout_s: float = Field(1.0, gt=0, le=60, description="How long a reply may take")


class _Transport(Protocol):
    errors: tuple[type[Exception], ...]

    def write(self, data: bytes) -> None: ...
    def read_some(self) -> bytes: ...
    def close(self) -> None: ...


class _Serial:
    errors: tuple[type[Exception], ...] = (OSError,)

    def __init__(self, settings: LinkSettings, xonxoff: bool) -> None:
        import serial

        with failing_as(f"cannot open {settings.port}", OSError, ValueError):
            self._port = serial.serial_for_url(
                settings.port,
                settings.baud,
                timeout=_POLL_S,
                write_timeout=settings.timeout_s,
                xonxoff=xonxoff,
                exclusive=True,
            )

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def read_some(self) -> bytes:
        return self._port.read(self._port.in_waiting or 1)

    def close(self) -> None:
        self._port.close()


class _Visa:
    """VISA has one timeout for both directions, and a write's must outlast a busy computer."""

    def __init__(self, settings: LinkSettings, xonxoff: bool) -> None:
        import pyvisa

        self._visa, self._timeout_ms = pyvisa, settings.timeout_s * 1e3
        self.errors: tuple[type[Exception], ...] = (pyvisa.Error, OSError, ValueError)
        with failing_as(f"cannot open {settings.port}", *self.errors):
            manager: Any = pyvisa.ResourceManager()
            self._resource = manager.open_resource(settings.port)
            self._resource.timeout = self._timeout_ms
            self._is_serial = isinstance(self._resource, pyvisa.resources.SerialInstrument)
            if self._is_serial:
                self._resource.baud_rate = settings.baud
                if xonxoff:
                    self._resource.flow_control = pyvisa.constants.ControlFlow.xon_xoff

    def write(self, data: bytes) -> None:
        self._resource.write_raw(data)

    def read_some(self) -> bytes:
        if self._is_serial:  # a new timeout would set the port up again, in mid-transmission
            if not self._resource.bytes_in_buffer:
                time.sleep(_POLL_S / 2)
            return bytes(self._resource.read_bytes(self._resource.bytes_in_buffer))
        self._resource.timeout = _VISA_POLL_MS
        try:
            return bytes(self._resource.read_bytes(1))  # a longer read loses its start on a timeout
        except self._visa.VisaIOError as error:
            if error.error_code == self._visa.constants.StatusCode.error_timeout:
                return b""
            raise
        finally:
            self._resource.timeout = self._timeout_ms

    def close(self) -> None:
        self._resource.close()


class Link:
    """Replies may arrive in pieces, end in CR, LF or both, and have unasked lines between them."""

    def __init__(self, settings: LinkSettings, ending: str, *, xonxoff: bool = False) -> None:
        self._settings, self._ending, self._received = settings, ending, b""
        transport = _Visa if "::" in settings.port else _Serial
        self._transport: _Transport = transport(settings, xonxoff)
        self.on_unasked: Callable[[str], None] = lambda line: None

    def send(self, command: str) -> None:
        self.send_bytes((command + self._ending).encode("ascii"))

    def send_bytes(self, data: bytes) -> None:
        with self._errors():
            self._transport.write(data)

    def ask(self, command: str, reply: str) -> re.Match[str]:
        self.send(command)
        return self.expect(reply, command)

    def expect(self, reply: str, asked: str, timeout_s: float | None = None) -> re.Match[str]:
        """The next line that matches the pattern `reply`. Others go to `on_unasked`."""
        deadline, other = time.monotonic() + (timeout_s or self._settings.timeout_s), None
        overdue = False
        while not overdue:
            overdue = time.monotonic() > deadline  # before the last look, in case we were held up
            if line := self.next_line():
                if match := re.fullmatch(reply, line):
                    return match
                self.on_unasked(other := line)
        other, self._received = other or self._received.decode("latin-1"), b""
        what = f"gave the garbled reply {other[:60]!r}" if other else "did not reply"
        raise DeviceError(
            f"the stage on {self._settings.port} {what} to {asked!r}; "
            "check its power, cable and baud rate"
        )

    def next_line(self) -> str | None:
        """None once nothing more has come for a moment."""
        while True:
            self._received = self._received.lstrip(b"\r\n\x03")
            if end := re.search(rb"[\r\n]", self._received):
                line = self._received[: end.start()]
                self._received = self._received[end.end() :]
                return line.decode("latin-1").strip()
            with self._errors():
                more = self._transport.read_some()
            if not more or len(self._received) > _LONGEST_LINE:
                return None
            self._received += more

    def close(self) -> None:
        with self._errors():
            self._transport.close()

    def _errors(self) -> AbstractContextManager[None]:
        return failing_as(f"lost the stage on {self._settings.port}", *self._transport.errors)


class LinkedStage:
    """Owns a link, and closes it again if the controller does not answer as it should."""

    def __init__(self, link: Link) -> None:
        self._link = link
        try:
            self._greet()
        except BaseException:
            link.close()
            raise

    def _greet(self) -> None:
        raise NotImplementedError

    def unlock(self) -> None:
        """Most controllers move without being homed."""

    def close(self) -> None:
        self._link.close()


def decimal(value: float, places: int = 6) -> str:
    """With a point and no exponent, whatever the locale."""
    if not math.isfinite(value):
        raise DeviceError(f"{value} is not a position")
    return f"{value:.{places}f}"
