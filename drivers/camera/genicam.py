"""GenICam cameras (USB3 Vision, GigE Vision, CoaXPress) through their maker's GenTL producer."""

import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from genicam import genapi, gentl
from harvesters.core import Callback
from harvesters.util.pfnc import dict_by_ints
from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.camera.genicam_nodes import Nodes
from unlensed.drivers.camera.gentl import PATH_VARIABLE, find_cameras, installed_producers, loaded
from unlensed.drivers.camera.pixel_formats import PixelFormat, format_named
from unlensed.drivers.camera.protocol import (
    CameraInfo,
    Capture,
    Feature,
    Frame,
    IncompleteFrame,
    Region,
    check_modes,
    checked_region,
)
from unlensed.drivers.device import DeviceError, Surroundings, failing_as

_STREAM_BUFFERS = 8
_QUIET_S = 0.1
_GIGE_LAST_NUMBER = 65535
# A hologram must be linear in the light, and alike from one height to the next.
_PLAIN_FRAMES = {
    "AcquisitionMode": "Continuous",
    "ExposureMode": "Timed",
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "GammaEnable": False,
    "Gamma": 1.0,
    "TriggerSelector": "FrameStart",
}
_camera_errors = failing_as(
    "the GenICam camera failed", gentl.GenericException, genapi.GenericException
)


class _Damage(Callback):  # type: ignore[misc]
    seen = False

    def emit(self, context: object = None) -> None:
        self.seen = True


class GenicamCamera:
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

    @_camera_errors
    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        with ExitStack() as opened:
            harvester = opened.enter_context(loaded(settings.producer or _producer_for(settings)))
            cameras = harvester.device_info_list
            chosen = _choose([str(camera.serial_number) for camera in cameras], settings)
            self._name = f"{cameras[chosen].model} {cameras[chosen].serial_number}"
            self._acquirer = _keeping_ctrl_c(lambda: harvester.create(chosen))
            self._damage = _Damage()
            self._acquirer.add_callback(self._acquirer.Events.INCOMPLETE_BUFFER, self._damage)
            self._open_nodes: Nodes | None = Nodes(self._acquirer.remote_device.node_map)
            for name, value in _PLAIN_FRAMES.items():
                self._nodes.offer(name, value)
            for name, value in settings.features.items():
                self._nodes.set_from_text(name, str(value))
            # Older GigE cameras predate the standard names.
            self._exposure, self._gain = (
                name if self._nodes.readable(name) else f"{name}Abs"
                for name in ("ExposureTime", "Gain")
            )
            self._capture, self._streamed = Capture(), False
            self._opened = opened.pop_all()

    @property
    def _nodes(self) -> Nodes:
        if self._open_nodes is None:
            raise DeviceError("the camera is closed")
        return self._open_nodes

    @property
    @_camera_errors
    def info(self) -> CameraInfo:
        nodes = self._nodes
        width, height = (
            nodes.get(f"{side}Max") or nodes.span(side)[1] + nodes.get(offset, 0)
            for side, offset in (("Width", "OffsetX"), ("Height", "OffsetY"))
        )
        exposure_us, gain_db, binning = map(
            nodes.span, (self._exposure, self._gain, "BinningHorizontal")
        )
        return CameraInfo(
            self._name,
            width,
            height,
            exposure_us and (exposure_us[0] / 1e6, exposure_us[1] / 1e6),
            gain_db,
            tuple(range(1, min(binning[1], 16) + 1)) if binning else (1,),
            tuple(filter(PixelFormat.named, nodes.choices("PixelFormat"))),
        )

    @_camera_errors
    def configure(self, capture: Capture) -> Capture:
        nodes = self._nodes
        check_modes(capture, self.info)
        if capture.pixel_format:
            nodes.offer("PixelFormat", capture.pixel_format)
        for name in ("BinningHorizontal", "BinningVertical"):
            nodes.offer(name, capture.binning)
        if {nodes.get("BinningHorizontal", 1), nodes.get("BinningVertical", 1)} != {
            capture.binning
        }:
            raise DeviceError(f"{self._name} cannot bin {capture.binning} × {capture.binning}")
        region = checked_region(capture, self.info)
        # Offsets bound the size, so clear them first. Even ones keep a Bayer pattern in place.
        for name, value in (
            ("OffsetX", 0), ("OffsetY", 0), ("Width", region.width), ("Height", region.height),
            ("OffsetX", region.x & ~1), ("OffsetY", region.y & ~1),
        ):  # fmt: skip
            nodes.offer(name, value)
        if capture.exposure_s is not None:
            nodes.offer(self._exposure, capture.exposure_s * 1e6)
        if capture.gain_db is not None:
            nodes.offer(self._gain, capture.gain_db)
        return self._read_back()

    @_camera_errors
    def start(self, *, once: bool) -> None:
        nodes = self._nodes
        self._acquirer.stop()  # the only way to be rid of buffered frames
        triggered = once and nodes.offer("TriggerMode", "On")
        triggered = triggered and nodes.offer("TriggerSource", "Software")
        if not triggered:
            nodes.offer("TriggerMode", "Off")
        wanted = 2 if once else _STREAM_BUFFERS
        self._acquirer.num_buffers = max(wanted, self._acquirer.min_num_buffers)
        self._damage.seen, self._last_number, self._wraps = False, 0, 0
        self._acquirer.start()
        was_streaming, self._streamed = self._streamed, not triggered
        if triggered:
            if was_streaming:
                self._discard_stragglers()
            nodes.execute("TriggerSoftware")

    @_camera_errors
    def read(self, timeout_s: float) -> Frame | None:
        # `fetch` would wait for ever on incomplete buffers, and so does a timeout of zero.
        buffer = self._acquirer.try_fetch(timeout=max(timeout_s, 1e-3), is_raw=True)
        if buffer is not None:
            try:
                return self._copy(buffer)
            finally:
                buffer.parent.queue_buffer(buffer)
        if self._damage.seen:
            self._damage.seen = False
            raise IncompleteFrame(
                "the camera sent an incomplete frame; check its cable and bandwidth"
            )
        return None

    @_camera_errors
    def stop(self) -> None:
        self._acquirer.stop()

    @_camera_errors
    def features(self) -> list[Feature]:
        return list(self._nodes.features())

    @_camera_errors
    def set_feature(self, name: str, value: str) -> Capture:
        self._nodes.set_from_text(name, value)
        return self._read_back()

    @_camera_errors
    def close(self) -> None:
        self._open_nodes = None
        self._opened.close()

    def _discard_stragglers(self) -> None:
        """A producer may deliver the end of a stream after its restart. No trigger asked for it."""
        for _ in range(2 * _STREAM_BUFFERS):
            if (buffer := self._acquirer.try_fetch(timeout=_QUIET_S, is_raw=True)) is None:
                break
            buffer.parent.queue_buffer(buffer)
        self._damage.seen = False

    def _read_back(self) -> Capture:
        get = self._nodes.get
        exposure_us = get(self._exposure)
        self._capture = Capture(
            exposure_s=exposure_us / 1e6 if exposure_us else None,
            gain_db=get(self._gain),
            binning=get("BinningHorizontal", 1),
            pixel_format=get("PixelFormat"),
            region=Region(
                x=get("OffsetX", 0), y=get("OffsetY", 0), width=get("Width"), height=get("Height")
            ),
        )
        return self._capture

    def _copy(self, buffer: Any) -> Frame:
        def told(name: str, default: Any) -> Any:
            with suppress(gentl.NotAvailableException, gentl.NotImplementedException):
                return getattr(buffer, name) or default
            return default

        if buffer.payload_type == gentl.PAYLOADTYPE_INFO_IDS.PAYLOAD_TYPE_MULTI_PART:
            raise DeviceError("the camera sends several components; enable its intensity alone")
        # A camera may accept one format and send another.
        code, region = told("pixel_format", 0), self._capture.region
        assert region
        form = format_named(
            dict_by_ints.get(code, hex(code)) if code else self._nodes.get("PixelFormat")
        )
        data = np.frombuffer(buffer.raw_buffer, np.uint8)
        data = data[told("image_offset", 0) : told("size_filled", len(data))]
        width, height = told("width", region.width), told("height", region.height)
        pixels = form.decode(data, width, height, told("padding_x", 0))
        if buffer.frame_id < self._last_number <= _GIGE_LAST_NUMBER:
            self._wraps += 1
        self._last_number = buffer.frame_id
        number = buffer.frame_id + self._wraps * _GIGE_LAST_NUMBER
        return Frame(pixels, number, self._capture, 2**form.bits - 1, form.bayer)


def _producer_for(settings: GenicamCamera.Settings) -> Path:
    if not (producers := installed_producers()):
        raise DeviceError(
            f"no GenTL producer in {PATH_VARIABLE}; install the camera maker's, "
            "or choose its .cti file"
        )
    by_serial: dict[str, Path] = {}
    for producer in producers:
        with suppress(DeviceError):  # another maker's broken install is no reason to fail
            by_serial |= {found.serial_number: producer for found in find_cameras([producer])}
    return list(by_serial.values())[_choose(list(by_serial), settings)]


def _choose(serial_numbers: list[str], settings: GenicamCamera.Settings) -> int:
    if not serial_numbers:
        raise DeviceError("no GenICam camera was found; check its cable and close other viewers")
    if settings.serial_number in serial_numbers:
        return serial_numbers.index(settings.serial_number)
    if settings.serial_number or len(serial_numbers) > 1:
        raise DeviceError(f"set the camera's serial_number to one of {', '.join(serial_numbers)}")
    return 0


def _keeping_ctrl_c(create: Callable[[], Any]) -> Any:
    """harvesters takes over SIGINT when it opens a camera on the main thread."""
    handler = signal.getsignal(signal.SIGINT)
    acquirer = create()
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)
    return acquirer
