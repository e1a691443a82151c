"""Lengths and times in the units that files name."""

import math

_MICROMETRES = {
    **dict.fromkeys(("m", "meter", "metre"), 1e6),
    **dict.fromkeys(("dm", "decimeter"), 1e5),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e4),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e3),
    **dict.fromkeys(("µm", "μm", "um", r"\u00b5m", "micron", "micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-3),
    **dict.fromkeys(("å", r"\u00c5", "angstrom"), 1e-4),
    **dict.fromkeys(("pm", "picometer"), 1e-6),
    **dict.fromkeys(("in", "inch", "inche"), 25_400.0),
    "thou": 25.4,
}
_SECONDS = {
    **dict.fromkeys(("d", "day"), 86_400.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("µs", "μs", "us", r"\u00b5s", "usec", "microsecond"), 1e-6),
    **dict.fromkeys(("ns", "nanosecond"), 1e-9),
}
# Programs write 72 to 1200 dots an inch for screens and printers. Sensors are finer than that.
_COARSEST_PITCH_UM = 20.0


def micrometres(value: object, unit: object) -> float | None:
    """None if the value is missing, or the unit is no length."""
    return _converted(value, unit, _MICROMETRES)


def seconds(value: object, unit: object) -> float | None:
    return _converted(value, unit, _SECONDS)


def pitch_of_density(pixels_per_unit: float, unit: str) -> float | None:
    """From a resolution tag, unless that is meant for printing."""
    pitch_um = micrometres(1 / pixels_per_unit, unit) if pixels_per_unit > 0 else None
    return pitch_um if pitch_um and pitch_um <= _COARSEST_PITCH_UM else None


def _converted(value: object, unit: object, factors: dict[str, float]) -> float | None:
    name = str(unit).strip().lower()
    if value is None or not (factor := factors.get(name) or factors.get(name.removesuffix("s"))):
        return None
    number = float(str(value)) * factor
    return float(f"{number:.12g}") if math.isfinite(number) else None
