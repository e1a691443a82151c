"""The exposure time, and the frame rate that may cap it."""

from unlensed.drivers.camera.genicam_nodes import Nodes
from unlensed.drivers.device import DeviceError

_SECONDS = {"s": 1.0, "ms": 1e-3, "ns": 1e-9}  # microseconds are the standard
# Each spelling of the switch for a fixed frame rate, and its value when off.
_RATE_SWITCHES = {
    "AcquisitionFrameRateEnable": False,
    "AcquisitionFrameRateEnabled": False,
    "AcquisitionFrameRateMode": "Off",
}


class Exposure:
    """The frame rate gives way while an exposure needs it to, unless the user has set it."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._name = nodes.first("ExposureTime", "ExposureTimeAbs")
        self._unit_s = _SECONDS.get(nodes.unit(self._name), 1e-6)
        self._rate = nodes.first("AcquisitionFrameRate", "AcquisitionFrameRateAbs")
        self._switch = nodes.first(*_RATE_SWITCHES)
        self._usual_rate, self._usual_switch = nodes.get(self._rate), nodes.get(self._switch)
        self._longest = 0.0
        nodes.remember(self._switch, self._rate, self._name)

    @property
    def range_s(self) -> tuple[float, float] | None:
        if not (self._timed and (span := self._nodes.span(self._name))):
            return None
        longest = span[1] if self._rate_is_chosen else max(span[1], self._longest)
        return self._seconds(span[0]), self._seconds(longest)

    def read_s(self) -> float | None:
        value = self._nodes.get(self._name)
        return self._seconds(value) if value and self._timed else None

    def set_s(self, exposure_s: float | None) -> None:
        """With None, only find out how long it could be. One out of range is left unset."""
        nodes, name = self._nodes, self._name
        if not self.range_s:
            return
        wanted = round(exposure_s / self._unit_s, 9) if exposure_s else nodes.get(name)
        if self._rate_is_chosen:
            self._set_within_rate(wanted)
            return
        self._lift_rate()
        least, self._longest = nodes.span(name)
        if least <= wanted <= self._longest:
            nodes.offer(name, wanted)
        taken = nodes.get(name)
        if self._usual_rate:
            fitting_rate = 1 / self._seconds(taken)
            if fitting_rate > self._usual_rate and self._usual_switch is not None:
                nodes.offer(self._switch, self._usual_switch)
            nodes.offer(self._rate, min(self._usual_rate, fitting_rate))
        if nodes.get(name) < taken:  # a camera that shortens the exposure to keep the rate
            self._lift_rate()
            nodes.offer(name, taken)

    @property
    def _timed(self) -> bool:
        return not str(self._nodes.get("ExposureMode")).startswith("Trigger")

    @property
    def _rate_is_chosen(self) -> bool:
        return bool({self._rate, self._switch} & self._nodes.chosen)

    def _seconds(self, value: float) -> float:
        return round(value * self._unit_s, 12)

    def _lift_rate(self) -> None:
        nodes = self._nodes
        if not nodes.offer(self._switch, _RATE_SWITCHES[self._switch]):
            nodes.offer(self._rate, 0)

    def _set_within_rate(self, wanted: float) -> None:
        nodes = self._nodes
        least, most = nodes.span(self._name)
        if least <= wanted <= most:
            nodes.offer(self._name, wanted)
        rate = nodes.get(self._rate) or 0
        if nodes.get(self._name) < 0.99 * wanted and self._seconds(wanted) * rate > 0.5:
            raise DeviceError(
                f"the {self._rate} of {rate:g} Hz leaves no time for an exposure of "
                f"{self._seconds(wanted):g} s; lower it, or take it out of [camera.features]"
            )
