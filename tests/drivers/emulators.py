"""Stage controllers on pseudo-terminals, with the quirks that their makers' documents describe."""

import math
import os
import re
import select
import threading
import time
from functools import partial

SWITCHES_UM = (-3000.0, 3000.0)
HOME_UM = 3000.0


class Axis:
    """`true_um` is where the sample is. The controller reads that less its `zero_um`.

    With `backlash_um`, a move down runs that far past its target and comes back.
    """

    def __init__(self, step_um):
        self.step_um, self.speed_um_per_s, self.clock = step_um, 20_000.0, time.monotonic
        self.zero_um, self.stalled, self.switches_um = 0.0, False, SWITCHES_UM
        self.targets_um, self.backlash_um = [], 0.0
        self.place(0.0)

    def place(self, true_um):
        self._move, self._lowest_um = ((true_um,), 0.0), true_um

    def _so_far(self):
        """The turning points that the move has passed, and last of all where it is."""
        (here, *ahead), began = self._move
        travel = 0 if self.stalled else (self.clock() - began) * self.speed_um_per_s
        passed = [here]
        for end in ahead:
            if travel < abs(end - here):
                return [*passed, here + math.copysign(travel, end - here)], True
            travel, here = travel - abs(end - here), end
            passed.append(here)
        return passed, False

    @property
    def true_um(self):
        return self._so_far()[0][-1]

    @property
    def lowest_um(self):
        return min(self._lowest_um, *self._so_far()[0])

    @property
    def moving(self):
        return self._so_far()[1]

    @property
    def at_switch(self):
        return not self.switches_um[0] < self.true_um < self.switches_um[1]

    @property
    def reading_um(self):
        return round((self.true_um - self.zero_um) / self.step_um) * self.step_um

    def go(self, reading_um):
        target_um = round(reading_um / self.step_um) * self.step_um + self.zero_um
        self.targets_um.append(target_um)
        self._run(target_um - self.backlash_um * (target_um < self.true_um), target_um)

    def seek_home(self):
        self.targets_um.append(HOME_UM)
        self._run(HOME_UM)

    def halt(self):
        self._run()

    def _run(self, *ends_um):
        low_um, high_um = self.switches_um
        self._lowest_um = self.lowest_um
        path = (self.true_um, *(min(max(end_um, low_um), high_um) for end_um in ends_um))
        self._move = path, self.clock()


class Mechanics:
    """What every controller does, however it is spoken to."""

    step_um = 0.1
    homed = homing = ignores_homing = _homing_unseen = False

    def hears(self, command):
        """A test replaces this to act just before a command, or to lose it."""
        return True

    def reset(self):
        """As after a power cut: the motor stops, and the count restarts from zero."""
        with self._lock:
            self.axis.halt()
            self.axis.zero_um, self.homed, self.homing = self.axis.true_um, False, False
            self.restarted()

    def start_home(self):
        if not self.ignores_homing:
            self.homing, self.homed, self._homing_unseen = True, False, True
            self.axis.seek_home()

    def is_busy(self):
        """Real homing takes seconds, so it is seen at least once, however busy the computer."""
        unseen, self._homing_unseen = self._homing_unseen, False
        return unseen or self.homing or self.axis.moving

    def halt(self):
        self.homing = self._homing_unseen = False
        self.axis.halt()

    def restarted(self):
        pass

    def tick(self):
        if self.homing and not self.axis.moving:
            self.homing, self.homed = False, True
            self.homing_ended()

    def homing_ended(self):
        self.axis.zero_um = HOME_UM
        self.axis.switches_um = (SWITCHES_UM[0], HOME_UM + 100)

    def unplug(self):
        pass


class Controller(Mechanics):
    """Replies come in two pieces. `fault` may be `silent` or `garbled`."""

    command_end, reply_end, immediate = b"\n", "\r\n", b""

    def __init__(self):
        import tty

        self.axis, self.fault, self.received = Axis(self.step_um), None, b""
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port = os.ttyname(self._slave)
        self._lock, self._running = threading.RLock(), True
        self.switched_on()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def switched_on(self):
        pass

    def unplug(self):
        if self._running:
            self._running = False
            self._thread.join()
            os.close(self._master)
            os.close(self._slave)

    def say(self, *lines):
        for line in lines:
            if self.fault == "garbled":
                line = "\xf0~%" + line[::-1] + "\x7f"
            data = (line + self.reply_end).encode("latin-1")
            if self.fault != "silent":
                os.write(self._master, data[: len(data) // 2])
                time.sleep(0.0005)
                os.write(self._master, data[len(data) // 2 :])

    def _serve(self):
        line = b""
        while self._running:
            ready = select.select([self._master], [], [], 0.002)[0]
            data = os.read(self._master, 1024) if ready else b""
            with self._lock:
                self.received += data
                self.tick()
                for byte in (bytes([value]) for value in data):
                    if byte in self.immediate:
                        if self.hears(byte.decode()):
                            self.on_byte(byte)
                    elif byte in self.command_end:
                        if self.hears(line.decode()):
                            self.on_line(line.decode().strip())
                        line = b""
                    else:
                        line += byte


class Grbl(Controller):
    """After gnea/grbl 1.1h. `options` are those of its build; H allows `$HZ`."""

    step_um, command_end, immediate = 2.5, b"\r\n", b"?!\x18"
    inches = work_positions = False
    _state, _dwelling, _reports, _hold_ends, _frozen = "Idle", False, 0, 0.0, False
    options, start_up_line, other_axes_moved, has_xy_switches = "VH", "", False, True
    _deaf_until, _after_alarm = 0.0, None

    def switched_on(self):
        self.settings = {0: 10, 1: 25, 20: 0, 22: 1, 23: 0, 27: 1, 100: 80, 112: 1200, 132: 200}

    @property
    def holds_current(self):
        """Once the idle delay has passed."""
        return self.settings[1] == 255

    def restarted(self):
        self._state, self._after_alarm = "Alarm" if self.settings[22] else "Idle", None
        self._greet()

    def _greet(self):
        self._dwelling = self._frozen = False
        self.say("", "Grbl 1.1h ['$' for help]")
        if self._state == "Alarm":
            self.say("[MSG:'$H'|'$X' to unlock]")
        elif self.start_up_line:
            self.say(f">{self.start_up_line}:ok")

    def alarm(self, code):
        """`report_alarm_message` sleeps. A limit alarm then drops any reset that came meanwhile."""
        self.halt()
        self._state, self._frozen, self._dwelling = "Alarm", True, False
        self._deaf_until = time.monotonic() + 0.5
        critical = code in (1, 2)
        self._after_alarm = (
            partial(self.say, "[MSG:Reset to continue]") if critical else self._greet
        )
        self.say(f"ALARM:{code}")

    def homing_ended(self):
        super().homing_ended()
        self.axis.zero_um += self.settings[27] * 1000  # it has pulled off, into negative space
        self.other_axes_moved |= self._homes_all
        if self._homes_all and not self.has_xy_switches:
            self.alarm(9)
        else:
            self._state = "Idle"
            self.say("ok")

    def tick(self):
        super().tick()
        if self._after_alarm and time.monotonic() > self._deaf_until:
            then, self._after_alarm = self._after_alarm, None
            then()
        if self._dwelling and self._state == "Idle" and not self.axis.moving:
            self._dwelling = False
            if self.axis.at_switch:
                self.alarm(1)
            else:
                self.say("ok")

    def on_byte(self, byte):
        braking = time.monotonic() < self._hold_ends
        if self._after_alarm:
            pass
        elif byte == b"\x18" and (self.axis.moving or braking):
            self.alarm(6 if self.homing else 3)
        elif byte == b"\x18":
            self.halt()
            self._state = "Alarm" if self._state == "Alarm" else "Idle"
            self._greet()
        elif self.homing or self._frozen:
            pass
        elif byte == b"!" and self._state == "Idle":
            self._state, self._hold_ends = "Hold", time.monotonic() + 0.03 * self.axis.moving
            self.axis.halt()
        elif byte == b"?":
            state = (
                f"Hold:{int(braking)}"
                if self._state == "Hold"
                else "Run"
                if self.axis.moving
                else self._state
            )
            self._reports += 1
            unit, places = (25400, 4) if self.inches else (1000, 3)
            z = (self.axis.reading_um - 7000 * self.work_positions) / unit
            offsets = (
                f"|WCO:0.000,0.000,{7000 / unit:.{places}f}" if self._reports % 10 == 0 else ""
            )
            origin = "W" if self.work_positions else "M"
            self.say(f"<{state}|{origin}Pos:1.000,2.000,{z:.{places}f}|FS:0,0{offsets}>")

    def on_line(self, line):
        if self._frozen:
            pass
        elif line == "$$":
            values = self.settings | {13: int(self.inches), 102: 1000 / self.step_um}
            self.say(*(f"${number}={value:g}" for number, value in sorted(values.items())), "ok")
        elif line == "$I":
            self.say("[VER:1.1h.20190830:]", f"[OPT:{self.options},15,128]", "ok")
        elif line == "$N":
            self.say(f"$N0={self.start_up_line}", "$N1=", "ok")
        elif setting := re.fullmatch(r"\$(\d+)=(\d+)", line):
            self.settings[int(setting[1])] = int(setting[2])
            self.say("ok")
        elif line == "$X":
            self._state = "Idle"
            self.say("[MSG:Caution: Unlocked]", "ok")
        elif line.startswith("$H") and not self.settings[22]:
            self.say("error:5")
        elif line == "$H" or (line == "$HZ" and "H" in self.options):
            self._homes_all = line == "$H"
            self.start_home()
        elif line.startswith("$"):
            self.say("error:3")
        elif line and self._state == "Alarm":
            self.say("error:9")
        elif line == "G4 P0":
            self._dwelling = True
        elif move := re.fullmatch(r"[G\d ]*G1 Z(-?\d+\.\d+) F[\d.]+", line):
            target_mm = float(move[1]) + (0 if "G53" in line else 7)
            if self.settings[20] and not -self.settings[132] <= target_mm <= 0:
                self.alarm(2)
            else:
                self.axis.go(target_mm * 1000)
                self.say("ok")  # long before it arrives
        else:
            self.say("error:20" if line else "ok")


class Newport(Controller):
    _error, hysteresis_mm = "@", 0

    def on_line(self, line):
        name, value, axis = line[1:3], line[3:], self.axis
        state = "1E" if self.homing else "0A" if not self.homed else "28" if axis.moving else "33"
        if name == "TS":
            self.say(f"1TS{'0002' if axis.at_switch and not self.homing else '0000'}{state}")
        elif name == "TP":
            self.say(f"1TP{axis.reading_um / 1000:g}")
        elif line == "1BH?":
            self.say(f"1BH{self.hysteresis_mm:g}")
        elif name == "VE":
            self.say("1VE SMC_CC - Controller-driver version 3.0.0")
        elif name == "TE":
            self.say(f"1TE{self._error}")
            self._error = "@"
        elif name == "RS":
            self.reset()
        elif name == "ST":
            self._error = "@" if axis.moving else "K"
            self.halt()
        elif name == "OR" and state == "0A":
            self.start_home()
        elif name == "PA" and state == "33" and abs(float(value)) < 5:
            axis.go(float(value) * 1000)
        else:  # silently
            self._error = "H" if state == "0A" else "G" if name == "PA" else "K"


class Pi(Controller):
    reply_end, immediate = "\n", b"\x07\x18"
    _error, _servo, _enabled, needs_enabling = 0, False, False, False

    def restarted(self):
        self._servo = self._enabled = False

    def tick(self):
        super().tick()
        if self._servo and self.axis.at_switch and not self.homing:
            self._servo, self._error = False, 216

    def on_byte(self, byte):
        if byte == b"\x07":
            self.say("\xb0" if self.homing else "\xb1")
        else:
            self.halt()
            self._error = 10

    def on_line(self, line):
        name, *arguments = line.split(" ")
        queries = {
            "PUN?": "MM",
            "SVO?": int(self._servo),
            "FRF?": int(self.homed),
            "ONT?": int(not self.axis.moving),
            "POS?": f"{self.axis.reading_um / 1000:.6f}",
        }
        if name == "*IDN?":
            self.say("(c)2020 Physik Instrumente (PI) GmbH & Co. KG, C-863, 0, 1.0")
        elif name == "ERR?":
            self.say(str(self._error))
            self._error = 0
        elif name in queries:
            self.say(f"1={queries[name]}")
        elif name == "EAX" and self.needs_enabling:
            self._enabled = arguments[1] == "1"
        elif name == "SVO" and self.needs_enabling and not self._enabled:
            self._error = 5
        elif name == "SVO":
            self._servo = arguments[1] == "1"
        elif name == "FRF" and self._servo:
            self.start_home()
        elif name == "MOV" and self._servo and self.homed and abs(float(arguments[1])) < 5:
            self.axis.go(float(arguments[1]) * 1000)
        else:  # silently
            self._error = 2 if name not in ("FRF", "MOV") else 7 if self.homed else 5


class Asi(Controller):
    """It says nothing of a reset, and its homing sets no zero."""

    command_end, units_per_mm, saved_backlash_um, tiger_replies = b"\r", 10000, 40.0, False

    def switched_on(self):
        self.axis.backlash_um = self.saved_backlash_um

    restarted = switched_on

    def homing_ended(self):
        pass

    def say(self, line):
        """Tiger's own syntax, which `VB F=1` chooses, has no :A and names the axis."""
        if self.tiger_replies and line.startswith(":A"):
            line = "Z=" + line[3:] if re.match(r":A [-\d]", line) else line[3:]
        super().say(line)

    def on_line(self, line):
        axis, (name, _, rest) = self.axis, line.partition(" ")
        settings = {
            "UM": f":Z={self.units_per_mm:f} A",
            "S": f":A Z={axis.speed_um_per_s / 1000:f}",
            "B": f":Z={axis.backlash_um / 1000:f} A",
            "OS": ":Z=0.000000 A",
        }
        if rest == "Z?" and name in settings:
            self.say(settings[name])
        elif name == "VB":
            self.tiger_replies = rest == "F=1"
            self.say(":A")
        elif name == "B":
            axis.backlash_um = float(rest.partition("=")[2]) * 1000
            self.say(":A")
        elif name == "RS":
            self.say(f":A {2 | axis.moving | 0x40 * axis.at_switch}")
        elif name == "W":
            self.say(f":A {axis.reading_um * self.units_per_mm / 1000:.1f} ")
        elif name == "HALT":
            moving = axis.moving
            self.halt()
            self.say(":N-21" if moving else ":A")
        elif name in ("M", "!", "H"):
            if name == "M":
                axis.go(float(rest.partition("=")[2] or 0) * 1000 / self.units_per_mm)
            elif name == "!":
                self.start_home()
            else:
                axis.zero_um = axis.true_um
            self.say(":A")
        else:
            self.say(":N-1")


class Zaber(Controller):
    step_um = 0.125

    def on_line(self, line):
        device, axis, identifier, command = re.fullmatch(
            r"/(\d+) (\d+) (\d+) ?([^:]*)(?::\w\w)?", line
        ).groups()
        verdict, data = "OK", "0"
        if command == "home":
            self.start_home()
        elif command == "stop":
            self.halt()
        elif command == "get pos":
            data = str(round(self.axis.reading_um / self.step_um))
            self.say("!01 1 IDLE --")
        elif command.startswith("move abs") and self.homed:
            self.axis.go(int(command.split()[2]) * self.step_um)
        elif command != "warnings clear":
            verdict, data = "RJ", "BADDATA"
        flag = "WR" if not self.homed else "FE" if self.axis.at_switch else "--"
        status = "BUSY" if self.axis.moving or self.homing else "IDLE"
        self.say(f"@{int(device):02} {axis} {identifier} {verdict} {status} {flag} {data}")


class HomeMade(Controller):
    """A controller that no driver knows. `DESCRIPTION` is its profile."""

    step_um, command_end = 0.5, b"\r"
    DESCRIPTION = {  # noqa: RUF012
        "line_ending": "CR",
        "unit": "0.5um",
        "move": "goto {z}",
        "stop": "halt",
        "home": "home",
        "position_query": "pos?",
        "position_reply": "z = {z} steps",
        "busy_query": "busy?",
        "busy_reply": "moving *",
        "idle_reply": "idle",
        "accepted_reply": "ok",
        "error_reply": "error*",
        "reset_message": "ready v*",
    }

    def restarted(self):
        self.say("ready v2")

    def on_line(self, line):
        if line == "pos?":
            self.say("temperature 21", f"z = {round(self.axis.reading_um / self.step_um)} steps")
        elif line == "busy?":
            self.say("moving up" if self.is_busy() else "idle")
        elif line in ("halt", "home"):
            self.halt() if line == "halt" else self.start_home()
            self.say("ok")
        elif move := re.fullmatch(r"(goto|by) (-?\d+)", line):
            self.axis.go(int(move[2]) * self.step_um + self.axis.reading_um * (move[1] == "by"))
            self.say("ok")
        else:
            self.say("error: what?")


class Mute(HomeMade):
    """It says nothing of a reset."""

    DESCRIPTION = HomeMade.DESCRIPTION | {"reset_message": ""}

    def restarted(self):
        pass


class OlderPi(Pi):
    """It does not know the byte 0x07, and takes it for part of a line."""

    immediate = b"\x18"
