"""GenICam cameras (USB3 Vision, GigE Vision, CoaXPress) through their maker's GenTL producer."""

from pathlib import Path
from typing import Any

from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.camera.gentl import PATH_VARIABLE, chosen, find_cameras, installed_producers
from unlensed.drivers.camera.isolated import Isolated
from unlensed.drivers.camera.protocol import CameraInfo, Capture, Feature, Frame
from unlensed.drivers.device import DeviceError, Surroundings


class GenicamCamera:
    """The producer runs in a process of its own, where `GenicamDevice` does the work."""

    class Settings(device.Settings):
        producer: Path | None = Field(
            None, description=f"The maker's .cti file; if absent, those in {PATH_VARIABLE}"
        )
        serial_number: str = Field(
            "", coerce_numbers_to_str=True, description="Needed if there are several cameras"
        )
        features: dict[str, bool | int | float | str] = Field(
            {}, description="GenICam features to set on connecting, in order"
        )

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        producer = settings.producer or _producer_for(settings.serial_number)
        name = f"the GenTL producer {producer}"
        self._device = Isolated(name, _open, producer, settings.serial_number, settings.features)
        self._exposure_s = 0.0

    @property
    def info(self) -> CameraInfo:
        info: CameraInfo = self._device.call("info")
        return info

    def configure(self, capture: Capture) -> Capture:
        return self._change("configure", capture)

    def start(self, *, once: bool) -> None:
        self._device.call("start", once, extra_s=self._exposure_s)

    def read(self, timeout_s: float) -> Frame | None:
        if not (sent := self._device.call("read", timeout_s, extra_s=timeout_s + self._exposure_s)):
            return None
        raw, fields = sent
        return Frame(raw.decode(), full_scale=2**raw.form.bits - 1, bayer=raw.form.bayer, **fields)

    def why_waiting(self) -> str | None:
        signal = self._device.call("trigger_signal")
        return f"The camera is waiting for a trigger on {signal}." if signal else None

    def stop(self) -> None:
        self._device.call("stop", extra_s=self._exposure_s)

    def features(self) -> list[Feature]:
        return list(self._device.call("features"))

    def set_feature(self, name: str, value: str) -> Capture:
        return self._change("set_feature", name, value)

    def close(self) -> None:
        self._device.close()

    def _change(self, method: str, *arguments: object) -> Capture:
        taken: Capture = self._device.call(method, *arguments)
        self._exposure_s = max(self._exposure_s, taken.exposure_s or 0)  # a call may wait for one
        return taken


def _open(*arguments: Any) -> object:
    """Imported there only, so that this process never loads GenICam's libraries."""
    try:
        from unlensed.drivers.camera.genicam_device import GenicamDevice
    except ImportError as error:
        raise DeviceError(f"GenICam is not available on this platform ({error})") from error
    return GenicamDevice(*arguments)


def _producer_for(serial_number: str) -> Path:
    if not (producers := installed_producers()):
        raise DeviceError(
            f"no GenTL producer in {PATH_VARIABLE}; install the camera maker's, "
            "or choose its .cti file"
        )
    by_serial: dict[str, Path] = {}
    problems = []
    for producer in producers:
        try:
            by_serial |= {found.serial_number: producer for found in find_cameras([producer])}
        except DeviceError as error:  # another maker's broken install is no reason to fail
            problems.append(str(error))
    if problems and not by_serial:
        raise DeviceError(f"no GenICam camera was found, and {'; '.join(problems)}")
    return list(by_serial.values())[chosen(list(by_serial), serial_number)]
