"""A controller that the profile describes: its commands, replies and unit."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.stage.limits import MoveRefused
from unlensed.drivers.stage.link import NUMBER, Link, LinkedStage, LinkSettings, decimal
from unlensed.drivers.stage.protocol import StageInfo, StageStatus, ZeroLost


def _ascii(text: str) -> str:
    if not text.isascii():
        raise ValueError("a command must be plain ASCII")
    return text


_Command = Annotated[str, AfterValidator(_ascii)]
_ENDINGS = {"LF": "\n", "CR": "\r", "CRLF": "\r\n"}


class DescribedStage(LinkedStage):
    """Replies are plain text, in which * stands for anything and {z} for the position.

    A command of several lines has \\n between them.
    """

    class Settings(LinkSettings):
        line_ending: Literal["LF", "CR", "CRLF"] = "LF"
        unit_um: float = Field(gt=0, description="The length of 1 in the controller's numbers")
        decimals: int = Field(0, ge=0, le=9, description="Decimal places that it takes")
        move: _Command = Field(description="With {z} for the target, or {dz} for a relative move")
        stop: _Command = Field(min_length=1, description="Halts a move at once")
        position_query: _Command = Field(min_length=1)
        position_reply: str = Field("{z}", pattern=r"\{z\}")
        busy_query: _Command = Field(
            "", description="Without it, a move ends on reaching its target"
        )
        busy_reply: str = ""
        idle_reply: str = ""
        home: _Command = Field("", description="Needs busy_query")
        setup: _Command = Field("", description="Sent on connecting; it must not move the stage")
        accepted_reply: str = Field("", description="Its answer to a command, if it gives one")
        error_reply: str = Field("", description="Its answer to a refused command")
        reset_message: str = Field("", description="What it prints when it restarts")

        @model_validator(mode="after")
        def _check(self) -> Self:
            if "{z}" not in self.move and "{dz}" not in self.move:
                raise ValueError("move needs {z} or {dz} where the number goes")
            if self.busy_query and not (self.busy_reply and self.idle_reply):
                raise ValueError("busy_query needs busy_reply and idle_reply")
            if self.home and not self.busy_query:
                raise ValueError("home needs busy_query, to tell when homing has ended")
            return self

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings = settings
        self._target_um: float | None = None
        step_um = settings.unit_um / 10**settings.decimals
        self.info = StageInfo(
            f"Controller on {settings.port}", step_um, reports_resets=bool(settings.reset_message)
        )
        super().__init__(Link(settings, _ENDINGS[settings.line_ending]))

    def _greet(self) -> None:
        self._command(self._settings.setup)
        self.status()
        self._link.on_unasked = self._notice

    def status(self) -> StageStatus:
        settings = self._settings
        if settings.busy_query:
            either = f"({_pattern(settings.busy_reply)})|{_pattern(settings.idle_reply)}"
            moving = self._link.ask(settings.busy_query, either)[1] is not None
            return StageStatus(self._position_um(), moving)
        position_um = self._position_um()
        if self._target_um is not None and abs(position_um - self._target_um) < self.info.step_um:
            self._target_um = None
        return StageStatus(position_um, self._target_um is not None)

    def start_move(self, z_um: float) -> None:
        command = self._settings.move
        start_um = self._position_um() if "{dz}" in command else 0.0
        number = decimal((z_um - start_um) / self._settings.unit_um, self._settings.decimals)
        self._command(re.sub(r"\{d?z\}", number, command))
        self._target_um = z_um

    def start_home(self) -> None:
        if not self._settings.home:
            raise MoveRefused("the profile gives no home command; confirm the position instead")
        self._command(self._settings.home)

    def halt(self) -> None:
        self._target_um = None
        self._command(self._settings.stop)

    def _position_um(self) -> float:
        reply = self._link.ask(
            self._settings.position_query, _pattern(self._settings.position_reply)
        )
        return float(reply[1]) * self._settings.unit_um

    def _command(self, lines: str) -> None:
        for line in filter(None, re.split(r"[\r\n]|\\n", lines)):
            self._link.send(line)
            if self._settings.accepted_reply:
                self._link.expect(_pattern(self._settings.accepted_reply), line)

    def _notice(self, line: str) -> None:
        if re.fullmatch(_pattern(self._settings.reset_message), line):
            raise ZeroLost("the controller was reset")
        if re.fullmatch(_pattern(self._settings.error_reply), line):
            raise DeviceError(f"the controller refused: {line}")


def _pattern(reply: str) -> str:
    literal = re.escape(reply.strip())
    return literal.replace(r"\*", ".*?").replace(r"\{z\}", rf"\s*({NUMBER})", 1)
