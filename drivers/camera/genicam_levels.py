"""Gain in decibels and black level in counts, from the units that makers give them in."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from unlensed.drivers.camera.genicam_nodes import Nodes
from unlensed.drivers.camera.pixel_formats import PixelFormat
from unlensed.drivers.device import DeviceError


class _Scale(NamedTuple):
    to_db: Callable[[float], float]
    from_db: Callable[[float], float]


def _steps_of(step_db: float) -> _Scale:
    return _Scale(lambda value: value * step_db, lambda db: db / step_db)


def _factor_over(unity: float) -> _Scale:
    return _Scale(
        lambda value: 20 * math.log10(max(value, 1e-3) / unity), lambda db: unity * 10 ** (db / 20)
    )


# `GainRaw` of Basler's GigE cameras, by sensor family.
_BASLER_RAW = {
    r"acA(2000-50|2040-25)g": _factor_over(32),
    r"acA(640-300|800-200|1300-75|1920-48|2500-20)g": _factor_over(136),
    r"acA(720-290|1440-73|1920-[45]0|2040-35|2440-20|3088-16|4024-8|4096-11|4112-8)g": _steps_of(
        0.1
    ),
    r"piA|acA(640-(90|100|120)|645-100|780-75|1300-(22|30)|1600-20)g": _steps_of(0.0359),
}


class Gain:
    """The whole gain. Where analogue and digital are apart, the analogue is raised first."""

    def __init__(self, nodes: Nodes, vendor: str, model: str) -> None:
        self._nodes, self._name = nodes, nodes.first("Gain", "GainAbs", "GainRaw")
        entries = nodes.choices("GainSelector")
        parts = [part for part in ("AnalogAll", "DigitalAll") if part in entries]
        self._parts = parts if parts and "All" not in entries else ["All"]
        self._scale = self._find_scale(vendor, model)

    @property
    def range_db(self) -> tuple[float, float] | None:
        if not self._scale:
            return None
        least, most = zip(*self._ranges_db(self._scale), strict=True)
        return sum(least), sum(most)

    def read_db(self) -> float | None:
        if not self._scale:
            return None
        total_db = 0.0
        for part in self._parts:
            with self._nodes.holding("GainSelector", part):
                total_db += self._scale.to_db(self._nodes.get(self._name))
        return total_db

    def nearest_db(self, gain_db: float | None) -> float | None:
        """0 dB means the least, which on some cameras is more. None if its size is unknown."""
        if gain_db is None or not self._nodes.span(self._name):
            return gain_db
        if span := self.range_db:
            return max(span[0], 0) if gain_db == 0 else gain_db
        if gain_db:
            raise DeviceError(
                f"the size of this camera's {self._name} in dB is not known; leave the gain "
                f"out, and set {self._name} under [camera.features]"
            )
        return None

    def set_db(self, gain_db: float) -> None:
        nodes, scale = self._nodes, self._scale
        if not scale:
            if self._name not in nodes.chosen:
                nodes.offer(self._name, nodes.span(self._name)[0])
            return
        for part in self._parts:
            with nodes.holding("GainSelector", part):
                value = scale.from_db(gain_db)
                whole = isinstance(nodes.get(self._name), int)
                nodes.offer(self._name, round(value) if whole else value)
                gain_db -= scale.to_db(nodes.get(self._name))

    def _ranges_db(self, scale: _Scale) -> list[list[float]]:
        ranges = []
        for part in self._parts:
            with self._nodes.holding("GainSelector", part):
                ranges.append([scale.to_db(end) for end in self._nodes.span(self._name)])
        return ranges

    def _find_scale(self, vendor: str, model: str) -> _Scale | None:
        with self._nodes.holding("GainSelector", self._parts[0]):
            span, unit = self._nodes.span(self._name), self._nodes.unit(self._name).lower()
        if not span:
            return None
        if unit == "db":
            return _steps_of(1)
        if self._name == "GainRaw":
            known = (scale for models, scale in _BASLER_RAW.items() if re.match(models, model))
            return next(known, None) if vendor.startswith("Basler") else None
        if unit == "x" or vendor.startswith("IDS") or (not unit and span[0] == 1):
            return _factor_over(1)
        return None if unit else _steps_of(1)


def black_level(nodes: Nodes, vendor: str, model: str, binning: int) -> float | None:
    """Only where the maker's manual gives its size in the frame, and nothing then alters it."""
    form = PixelFormat.named(nodes.get("PixelFormat", ""))
    curved = nodes.get("GammaEnable", True) and not math.isclose(
        nodes.get("Gamma", 1), 1, abs_tol=0.01
    )
    altered = curved or binning > 1 or nodes.get("LUTEnable") or nodes.get("DigitalShift")
    if altered or not form or form.channels != "M":
        return None
    with nodes.holding("BlackLevelSelector", "All"):
        if not nodes.span("BlackLevel") or nodes.get("BlackLevelSelector", "All") != "All":
            return None
        level = float(nodes.get("BlackLevel"))
    if level < 0:  # the darkest values are cut off
        return None
    if vendor.startswith(("FLIR", "Point Grey", "Teledyne FLIR")):
        return level / 100 * float(2**form.bits - 1)
    if vendor.startswith("Basler") and re.match(r"acA\d+-\d+u", model):
        return level
    return None
