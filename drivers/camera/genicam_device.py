"""A GenICam camera, inside the process that holds its producer."""

import math
import re
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from genicam import genapi, gentl
from harvesters.core import Callback
from harvesters.util.pfnc import dict_by_ints

from unlensed.drivers.camera import genicam_packets as packets
from unlensed.drivers.camera.camera_clock import CameraClock
from unlensed.drivers.camera.genicam_exposure import Exposure
from unlensed.drivers.camera.genicam_levels import Gain, black_level
from unlensed.drivers.camera.genicam_nodes import Nodes
from unlensed.drivers.camera.genicam_trigger import Trigger
from unlensed.drivers.camera.gentl import chosen, loaded
from unlensed.drivers.camera.pixel_formats import PixelFormat, RawImage, format_named
from unlensed.drivers.camera.protocol import (
    CameraInfo,
    Capture,
    Feature,
    IncompleteFrame,
    Region,
    check_modes,
    checked_region,
)
from unlensed.drivers.device import DeviceError, failing_as

_STREAM_BUFFERS = 8
_QUIET_S = 0.1
_FIRE_AGAIN_S = 0.6  # some FLIR cameras ignore triggers for a second after they are switched on
_PACKETS_LOST_S = 1.5
_GIGE_LAST_NUMBER = 65535
_BINNINGS = "BinningHorizontal", "BinningVertical"
# A hologram must be linear in the light, at the profile's pitch, and alike at every height.
_PLAIN_FRAMES = {
    "AcquisitionMode": "Continuous",
    "ExposureMode": "Timed",
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "AcquisitionFrameRateAuto": "Off",
    "Gamma": 1.0,
    "GammaEnable": False,
    "LUTEnable": False,
    "TestPattern": "Off",
    "DecimationHorizontal": 1,
    "DecimationVertical": 1,
}
_camera_errors = failing_as(
    "the GenICam camera failed", gentl.GenericException, genapi.GenericException
)


class _Damage(Callback):  # type: ignore[misc]
    seen = False

    def emit(self, context: object = None) -> None:
        self.seen = True


class GenicamDevice:
    @_camera_errors
    def __init__(self, producer: Path, serial_number: str, features: dict[str, Any]) -> None:
        with ExitStack() as opened:
            harvester = opened.enter_context(loaded(producer))
            cameras = harvester.device_info_list
            index = chosen([str(camera.serial_number) for camera in cameras], serial_number)
            self._maker = vendor, model = str(cameras[index].vendor), str(cameras[index].model)
            self._name = f"{model} {cameras[index].serial_number}"
            self._acquirer = harvester.create(index)
            self._damage, self._held = _Damage(), None
            self._acquirer.add_callback(self._acquirer.Events.INCOMPLETE_BUFFER, self._damage)
            self._nodes = nodes = Nodes(self._acquirer.remote_device.node_map)
            opened.callback(nodes.restore)
            # Each of these may change with another.
            nodes.remember("OffsetX", "OffsetY", "Width", "Height", *_BINNINGS)
            self._make_frames_plain()
            keep_mode = "TriggerSource" in features and "TriggerMode" not in features
            self._trigger = Trigger(nodes, keep_mode=keep_mode)
            self._exposure, self._gain = Exposure(nodes), Gain(nodes, vendor, model)
            for name, value in features.items():
                self._set(name, str(value))
            self._make_frames_plain()  # again, as a feature may have loaded a user set
            self._trigger.follow_user()
            packets.negotiate_packets(nodes, Nodes(self._acquirer.data_streams[0].node_map))
            self._capture, self._delivered = Capture(), False
            self._unasked_frames = False
            self._exposed_by = 0.0
            self._opened: ExitStack | None = opened.pop_all()

    @_camera_errors
    def info(self) -> CameraInfo:
        nodes = self._nodes
        width, height = (
            nodes.get(f"{side}Max") or nodes.span(side)[1] + nodes.get(offset, 0)
            for side, offset in (("Width", "OffsetX"), ("Height", "OffsetY"))
        )
        info = CameraInfo(
            self._name,
            width,
            height,
            self._exposure.range_s,
            self._gain.range_db,
            tuple(sorted(self._binnings(_BINNINGS[0]))) or (1,),
            tuple(filter(PixelFormat.named, nodes.choices("PixelFormat"))),
        )
        return replace(info, patience_s=math.inf) if self._trigger.signal else info

    def trigger_signal(self) -> str | None:
        return self._trigger.signal

    @_camera_errors
    def configure(self, capture: Capture) -> Capture:
        nodes = self._nodes
        self._trigger.free_run()  # where the limits on the exposure are tightest
        check_modes(capture, self.info())
        if capture.pixel_format:
            nodes.offer("PixelFormat", capture.pixel_format)
        for name in _BINNINGS:
            nodes.offer(name, self._binnings(name).get(capture.binning, capture.binning))
        if {_factor(nodes.get(name, 1)) for name in _BINNINGS} != {capture.binning}:
            raise DeviceError(f"{self._name} cannot bin {capture.binning} × {capture.binning}")
        region = checked_region(
            Capture(binning=capture.binning, region=capture.region), self.info()
        )
        # Offsets bound the size, so clear them first. Even ones keep a Bayer pattern in place.
        for name, value in (
            ("OffsetX", 0), ("OffsetY", 0), ("Width", region.width), ("Height", region.height),
            ("OffsetX", region.x & ~1), ("OffsetY", region.y & ~1),
        ):  # fmt: skip
            nodes.offer(name, value)
        self._exposure.set_s(capture.exposure_s)
        gain_db = self._gain.nearest_db(capture.gain_db)
        checked_region(capture.model_copy(update={"gain_db": gain_db}), self.info())
        if capture.gain_db is not None:
            self._gain.set_db(capture.gain_db)
        return self._read_back()

    @_camera_errors
    def start(self, once: bool) -> None:
        self.stop()  # the only way to be rid of buffered frames
        self._once, self._triggered = once, once and self._trigger.arm()
        if not self._triggered:
            self._trigger.free_run()
        self._read_back()  # the trigger's mode may change the exposure
        wanted = 2 if once else _STREAM_BUFFERS
        self._acquirer.num_buffers = max(wanted, self._acquirer.min_num_buffers)
        self._damage.seen, self._last_number, self._wraps = False, 0, 0
        self._clock = CameraClock()
        self._acquirer.start()
        if self._unasked_frames and once and (self._triggered or self._trigger.signal):
            self._discard_stragglers()
        self._unasked_frames = not self._triggered
        self._started_at = self._fired_at = time.monotonic()
        if self._triggered:
            self._trigger.fire()

    @_camera_errors
    def read(self, timeout_s: float) -> tuple[RawImage, dict[str, Any]] | None:
        """With the other fields of its `Frame`. The bytes hold until the next `read` or `stop`."""
        self._release()
        # `fetch` would wait for ever on incomplete buffers, and so does a timeout of zero.
        self._held = self._acquirer.try_fetch(timeout=max(timeout_s, 1e-3), is_raw=True)
        if self._held is not None:
            self._delivered, self._triggered = True, False
            return self._describe(self._held)
        now = time.monotonic() - (self._capture.exposure_s or 0)
        silent = not self._trigger.signal and now - self._started_at > _PACKETS_LOST_S
        lost = not self._delivered and (self._damage.seen or silent)
        if lost and packets.packets_may_be_too_large(self._nodes):
            self._delivered = True  # one try, even if the size will not change
            self.stop()
            packets.shrink_packets(self._nodes)
            self.start(self._once)
        elif self._damage.seen:
            self._damage.seen = False
            raise IncompleteFrame(
                "the camera sent an incomplete frame; check its cable and bandwidth"
            )
        elif self._triggered and now - self._fired_at > _FIRE_AGAIN_S:
            self._unasked_frames, self._fired_at = True, time.monotonic()  # both may be answered
            self._trigger.fire()
        return None

    @_camera_errors
    def stop(self) -> None:
        self._release()
        if self._acquirer.is_acquiring():
            self._exposed_by = time.monotonic() + (self._capture.exposure_s or 0)
            self._acquirer.stop()

    @_camera_errors
    def features(self) -> list[Feature]:
        self._trigger.disarm()
        return list(self._nodes.features())

    @_camera_errors
    def set_feature(self, name: str, value: str) -> Capture:
        self._trigger.disarm()
        self._set(name, value)
        self._trigger.follow_user()
        return self._read_back()

    @_camera_errors
    def close(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            with opened:
                self.stop()
                self._trigger.disarm()
                if refused := self._nodes.restore():
                    raise DeviceError(f"{self._name} would not take back its {', '.join(refused)}")

    def _make_frames_plain(self) -> None:
        for name, value in _PLAIN_FRAMES.items():
            if name not in self._nodes.chosen:
                self._nodes.offer(name, value)

    def _set(self, name: str, text: str) -> None:
        with ExitStack() as unlocked:
            if name == "TriggerSource" and not self._nodes.writable(name):
                unlocked.enter_context(self._nodes.holding("TriggerMode", "Off"))
            self._nodes.set_from_text(name, text)

    def _binnings(self, name: str) -> dict[int, Any]:
        """Each factor's value. Hikrobot's are names, such as BinningHorizontal2."""
        if span := self._nodes.span(name):
            return {factor: factor for factor in range(1, min(span[1], 16) + 1)}
        return {factor: entry for entry in self._nodes.choices(name) if (factor := _factor(entry))}

    def _release(self) -> None:
        buffer, self._held = self._held, None
        if buffer is not None:
            buffer.parent.queue_buffer(buffer)

    def _discard_stragglers(self) -> None:
        """An exposure that was under way at the last stop may be delivered after the restart."""
        for _ in range(2 * _STREAM_BUFFERS):
            wait_s = _QUIET_S + max(self._exposed_by - time.monotonic(), 0)
            if (buffer := self._acquirer.try_fetch(timeout=wait_s, is_raw=True)) is None:
                break
            buffer.parent.queue_buffer(buffer)
        self._damage.seen = False

    def _read_back(self) -> Capture:
        get = self._nodes.get
        self._capture = Capture(
            exposure_s=self._exposure.read_s(),
            gain_db=self._gain.read_db(),
            binning=_factor(get(_BINNINGS[0], 1)),
            pixel_format=get("PixelFormat"),
            region=Region(
                x=get("OffsetX", 0), y=get("OffsetY", 0), width=get("Width"), height=get("Height")
            ),
        )
        self._black_level = black_level(self._nodes, *self._maker, self._capture.binning)
        return self._capture

    def _describe(self, buffer: Any) -> tuple[RawImage, dict[str, Any]]:
        def told(name: str, default: Any) -> Any:
            with suppress(gentl.NotAvailableException, gentl.NotImplementedException):
                return getattr(buffer, name) or default
            return default

        if buffer.payload_type == gentl.PAYLOADTYPE_INFO_IDS.PAYLOAD_TYPE_MULTI_PART:
            raise DeviceError("the camera sends several components; enable its intensity alone")
        # A camera may accept one format and send another.
        code, capture = told("pixel_format", 0), self._capture
        assert capture.region
        named = capture.pixel_format or "no pixel format"
        form = format_named(dict_by_ints.get(code, hex(code)) if code else named)
        data = np.frombuffer(buffer.raw_buffer, np.uint8)
        data = data[told("image_offset", 0) : told("size_filled", len(data))]
        width, height = told("width", capture.region.width), told("height", capture.region.height)
        if buffer.frame_id < self._last_number <= _GIGE_LAST_NUMBER:
            self._wraps += 1
        self._last_number = buffer.frame_id
        stamp_ns = None
        with suppress(gentl.GenericException):  # producers before GenTL 1.4 give no such stamp
            stamp_ns = buffer.timestamp_ns
        as_set = form == PixelFormat.named(named)
        return RawImage(data, form, width, height, told("padding_x", 0)), {
            "number": buffer.frame_id + self._wraps * _GIGE_LAST_NUMBER,
            "capture": capture,
            "time_s": self._clock.time_of(stamp_ns / 1e9 if stamp_ns else None),
            "black_level": self._black_level if as_set else None,
        }


def _factor(binning: int | str) -> int:
    """Zero for a name without a number."""
    return int(digits[0]) if (digits := re.search(r"\d+", str(binning))) else 0
