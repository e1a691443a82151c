"""Numbers with units, as people type them."""

import math
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,3})?)\s*([^\d.,]*)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_WAVELENGTH = re.compile(r"[2-9]\d\d,\d\s*nm", re.IGNORECASE)  # such as 632,8nm, which is no list


@dataclass(frozen=True)
class Quantity:
    suffix: str
    """Ends the Python name of such a value, and names the unit that it is held in."""
    units: dict[str, str]
    """Each spelling, and its size in that unit."""
    shown: tuple[str, ...]
    """The spellings to print, largest first."""
    example: str

    def parse(self, typed: object) -> float:
        # Folds full-width digits, no-break spaces, and the micro sign into Greek mu.
        text = unicodedata.normalize("NFKC", str(typed)).strip().lower()
        match = _NUMBER.fullmatch(text.replace("−", "-").replace("μ", "u"))
        if not text:
            raise ValueError(f"type a value first, such as {self.example}")
        if match and not match[2] and "" not in self.units:
            raise ValueError(f"{text} has no unit; write it like {self.example}")
        if not match or match[2] not in self.units:
            raise ValueError(f"cannot read {typed!r}; write it like {self.example}")
        if _THOUSANDS.fullmatch(match[1]):
            either = " or ".join(match[1].replace(",", mark) for mark in (".", ""))
            raise ValueError(f"{match[1]} is ambiguous; write {either}")
        value = float(Decimal(match[1].replace(",", ".")) * Decimal(self.units[match[2]]))
        if not math.isfinite(value):
            raise ValueError(f"{typed} is too large")
        return value

    def parse_list(self, typed: str) -> tuple[float, ...]:
        """Separated by commas, semicolons or spaces, each with its unit."""
        text = unicodedata.normalize("NFKC", typed).strip(" ,;")
        if "" in self.units:  # bare numbers, so every comma divides
            return tuple(map(self.parse, re.split(r"[\s,;]+(?=[-+−.\d])", text))) if text else ()
        items = re.split(r"(?<=[^\W\d])[\s,;]+", text)
        for item in items:
            if re.search(r"[1-9]\d*,\s*\d", item) and not _WAVELENGTH.fullmatch(item):
                raise ValueError(f"{item} is ambiguous; give each value its unit and use a point")
        return tuple(map(self.parse, items))

    def parse_range(self, typed: str) -> tuple[float, float]:
        ends = unicodedata.normalize("NFKC", typed).split(":")
        if len(ends) != 2:
            raise ValueError(f"cannot read {typed!r}; write a range like 200um:1.5mm")
        low, high = sorted(map(self.parse, ends))
        return low, high

    def format(self, value: float, digits: int = 10) -> str:
        sizes = [(unit, float(self.units[unit.lower().replace("µ", "u")])) for unit in self.shown]
        fitting = [(unit, size) for unit, size in sizes if (abs(value) or 1) >= size]
        unit, size = fitting[0] if fitting else sizes[-1]
        rounded = float(f"{value / size:.{digits}g}")
        return f"{rounded:.{max(digits, 6)}g} {unit}".strip()  # 10200, not 1.02e+04


_MICROMETRES = dict.fromkeys(("um", "micron", "microns"), "1")
LENGTH = Quantity(
    "_um",
    {"nm": "1e-3", **_MICROMETRES, "mm": "1e3", "cm": "1e4", "m": "1e6"},
    ("mm", "µm", "nm"),
    "532nm, 1.34um or 0.8mm",
)
DURATION = Quantity(
    "_s",
    {"us": "1e-6", "ms": "1e-3", "s": "1", "sec": "1", "min": "60", "h": "3600"},
    ("s", "ms", "µs"),
    "10ms, 2s or 5min",
)
SPEED = Quantity("_mm_per_s", {"um/s": "1e-3", "mm/s": "1"}, ("mm/s",), "0.5mm/s")
GAIN = Quantity("_db", {"": "1", "db": "1"}, ("dB",), "6dB")
ANGLE = Quantity("_deg", dict.fromkeys(("", "°", "deg", "degrees"), "1"), ("",), "90")
PIXELS = Quantity("_px", {"": "1", "px": "1"}, ("",), "768")
NUMBER = Quantity("", {"": "1"}, ("",), "1.33")


def split_name(name: str) -> tuple[str, Quantity | None]:
    """`pitch_um` is typed as `pitch`, and is a length."""
    for quantity in (SPEED, LENGTH, DURATION, GAIN, ANGLE, PIXELS):
        if name.endswith(quantity.suffix):
            return name.removesuffix(quantity.suffix), quantity
    return name, None


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
