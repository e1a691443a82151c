"""Makers' cameras, as their manuals describe them. GenApi itself runs each description."""

import time
from collections import deque
from types import SimpleNamespace

import numpy as np
from genicam import genapi
from harvesters.util.pfnc import dict_by_names

SIDE = 2048


def tag(name, value):
    """A value, or a pointer to the node that holds it."""
    name = f"p{name}" if isinstance(value, str) else name
    return "" if value is None else f"<{name}>{value}</{name}>"


def held(value, by):
    return f"<pIndex>{by}</pIndex>{indexed(value)}" if by else tag("Value", value)


def indexed(values):
    each = "".join(f'<ValueIndexed Index="{n}">{v}</ValueIndexed>' for n, v in enumerate(values))
    return f"{each}<ValueDefault>0</ValueDefault>"


def integer(name, value, low=0, high=2**20, step=1, *, by=None):
    bounds = tag("Min", low) + tag("Max", high) + tag("Inc", step)
    return {name: f'<Integer Name="{name}">{held(value, by)}{bounds}</Integer>'}


def real(name, value, low, high, unit="", *, locked=None, by=None):
    body = tag("IsLocked", locked) + held(value, by) + tag("Min", low) + tag("Max", high)
    return {name: f'<Float Name="{name}">{body}{unit and f"<Unit>{unit}</Unit>"}</Float>'}


def choice(name, value, entries, *, locked=None, by=None, selects=()):
    """Formulas read it as `{name}Index`."""
    numbers = entries if isinstance(entries, dict) else {e: n for n, e in enumerate(entries)}
    body = tag("IsLocked", locked) + "".join(
        f'<EnumEntry Name="{entry}"><Value>{number}</Value></EnumEntry>'
        for entry, number in numbers.items()
    )
    body += tag("Value", f"{name}Index") + "".join(tag("Selected", each) for each in selects)
    start = [numbers[each] for each in value] if by else numbers[value]
    index = integer(f"{name}Index", start, by=by)
    return {name: f'<Enumeration Name="{name}">{body}</Enumeration>'} | index


def switch(name, value):
    node = f'<Boolean Name="{name}"><pValue>{name}Index</pValue></Boolean>'
    return {name: node} | integer(f"{name}Index", int(value))


def command(name):
    body = f"<pValue>{name}Index</pValue><CommandValue>1</CommandValue>"
    return {name: f'<Command Name="{name}">{body}</Command>'} | integer(f"{name}Index", 0)


def formula(name, text, kind="IntSwissKnife", **variables):
    body = "".join(f'<pVariable Name="{key}">{node}</pVariable>' for key, node in variables.items())
    return {name: f'<{kind} Name="{name}">{body}<Formula>{text}</Formula></{kind}>'}


def node_map(nodes):
    made = genapi.NodeMap()
    made.load_xml_from_string(
        '<RegisterDescription ModelName="M" VendorName="V" StandardNameSpace="None" '
        'SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1" '
        'MinorVersion="0" SubMinorVersion="0" ProductGuid="11111111-1111-1111-1111-111111111111" '
        'VersionGuid="11111111-1111-1111-1111-111111111112" '
        f'xmlns="http://www.genicam.org/GenApi/Version_1_1">{"".join(nodes.values())}'
        "</RegisterDescription>"
    )
    return made


def standard(triggers=("AcquisitionStart", "FrameStart"), *, without=()):
    """As a viewer might leave one: a small region, and automatic exposure."""
    nodes = {}
    for side, offset, axis in (
        ("Width", "OffsetX", "Horizontal"),
        ("Height", "OffsetY", "Vertical"),
    ):
        nodes |= integer(f"Binning{axis}", 1, 1, 4)
        nodes |= formula(f"{side}Max", f"{SIDE}/B", B=f"Binning{axis}")
        nodes |= formula(f"{side}Room", "M-O", M=f"{side}Max", O=f"{offset}Reg")
        nodes |= formula(f"{offset}Room", "M-S", M=f"{side}Max", S=f"{side}Reg")
        nodes |= integer(side, f"{side}Reg", 16, f"{side}Room", 16) | integer(f"{side}Reg", 64)
        nodes |= integer(offset, f"{offset}Reg", 0, f"{offset}Room", 4)
        nodes |= integer(f"{offset}Reg", 32)
    selected = {"by": "TriggerSelectorIndex"}
    nodes |= choice(
        "TriggerSelector", triggers[0], triggers, selects=["TriggerMode", "TriggerSource"]
    )
    nodes |= choice("TriggerMode", ["Off"] * len(triggers), ["Off", "On"], **selected)
    nodes |= choice(
        "TriggerSource", ["Line0"] * len(triggers), ["Line0", "Line1", "Software"], **selected
    )
    nodes |= command("TriggerSoftware")
    nodes["Root"] = '<Category Name="Root"><pFeature>TriggerMode</pFeature></Category>'
    nodes |= choice("PixelFormat", "Mono8", ["Mono8", "Mono12", "Mono16"])
    nodes |= choice("ExposureAuto", "Continuous", ["Off", "Continuous"])
    nodes |= choice("ExposureMode", "Timed", ["Timed", "TriggerWidth"])
    nodes |= real("ExposureTime", 5000, 20, 1e7, "us", locked="ExposureAutoIndex")
    nodes |= real("Gain", 3, 0, 24, "dB") | real("Gamma", 0.8, 0.25, 4)
    return {name: xml for name, xml in nodes.items() if name not in without}


def capped_by_rate(limit=None):
    """25 frames a second, and no exposure longer than one of them."""
    cap = "(L=1) ? 1000000/R-100 : 10000000" if limit else "1000000/R-100"
    more = {"L": f"{limit}Index"} if limit else {}
    return (
        formula("Longest", cap, "SwissKnife", R="RateReg", **more)
        | real("ExposureReg", 5000, 0, 1e9)
        | real("RateReg", 25, 0, 1e9)
        | real("ExposureTime", "ExposureReg", 20, "Longest", "us", locked="ExposureAutoIndex")
        | formula("Fastest", "1000000/(E+100)", "SwissKnife", E="ExposureReg")
        | real("AcquisitionFrameRate", "RateReg", 1 if limit else 0.5, "Fastest", "Hz")
    )


def hikrobot():
    nodes = standard(("FrameBurstStart",)) | integer("BlackLevel", 240)
    for side, axis in (("Width", "Horizontal"), ("Height", "Vertical")):
        name = f"Binning{axis}"
        nodes |= choice(name, f"{name}1", {f"{name}{n}": n for n in (1, 2, 4)})
        nodes |= formula(f"{side}Max", f"{SIDE}/B", B=f"{name}Index")
    return StandIn("Hikrobot", "MV-CS060-10UM", nodes)


def ids():
    nodes = standard(("AcquisitionStart", "ExposureStart")) | capped_by_rate()
    nodes |= choice(
        "GainSelector", "DigitalRed", ["AnalogAll", "DigitalAll", "DigitalRed"], selects=["Gain"]
    )
    nodes |= real("Gain", [1.5, 2, 1.25], 1, 8, by="GainSelectorIndex")
    return StandIn("IDS Imaging Development Systems GmbH", "U3-3800CP-M", nodes)


def basler():
    return StandIn("Basler", "acA3800-14um", standard() | real("BlackLevel", 20, 0, 1023, "DN"))


def older_basler(model="acA2000-50gm", least=36):
    nodes = standard(without=("ExposureTime", "Gain")) | integer("GainRaw", 200, least, 512)
    nodes |= real("ExposureTimeAbs", 5000, 24, 1e7, "us", locked="ExposureAutoIndex")
    return StandIn("Basler", model, nodes | integer("BlackLevelRaw", 32))


def flir():
    nodes = standard() | capped_by_rate("AcquisitionFrameRateEnable")
    nodes |= switch("AcquisitionFrameRateEnable", True) | real("BlackLevel", 2, -5, 10, "%")
    nodes |= choice(
        "TriggerSource", ["Line0"] * 2, ["Line0", "Line1", "Software"],
        by="TriggerSelectorIndex", locked="TriggerModeIndex",
    )  # fmt: skip
    return StandIn("FLIR", "Blackfly S BFS-PGE-200S6M", nodes)


def daheng():
    nodes = standard(("FrameStart",)) | capped_by_rate("AcquisitionFrameRateMode")
    nodes |= choice("AcquisitionFrameRateMode", "On", ["Off", "On"]) | real("BlackLevel", 4, 0, 255)
    return StandIn("Daheng Imaging", "MER2-2000-19U3M", nodes)


class StandIn:
    """In place of a harvester, its one camera, and that camera's acquirer."""

    Events = SimpleNamespace(INCOMPLETE_BUFFER=None)
    min_num_buffers = 1
    deaf_s = 0.0
    """How long triggers are ignored once they are switched on."""
    largest_packet = 9000
    """That the network passes."""
    reports_damage = True

    def __init__(self, vendor, model, nodes):
        self.device_info_list = [SimpleNamespace(vendor=vendor, model=model, serial_number="4711")]
        self.data_streams = [SimpleNamespace(node_map=None)]
        self.pulses, self._descriptions = deque(), {}
        self._running, self._armed, self._number = False, None, 0
        self.add(nodes)

    def add(self, nodes):
        self._descriptions |= nodes
        self.nodes = node_map(self._descriptions)
        self.remote_device = SimpleNamespace(node_map=self.nodes)

    def __getitem__(self, name):
        return self.nodes.get_node(name).value if self.nodes.has_node(name) else None

    def __setitem__(self, name, value):
        self.nodes.get_node(name).value = value

    def each(self, selector, *names):
        """The values of these features under every entry of their selector."""
        found, values = self[selector], {}
        for entry in self.nodes.get_node(selector).symbolics if found else ():
            self[selector] = entry
            values[entry] = tuple(self[name] for name in names)
        if found:
            self[selector] = found
        return values

    def state(self):
        names = (
            name for name in self._descriptions if not name.startswith(("TriggerSoft", "Root"))
        )
        return {name: self[name] for name in names} | {
            "triggers": self.each("TriggerSelector", "TriggerMode", "TriggerSource"),
            "gains": self.each("GainSelector", "Gain"),
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def add_file(self, *_, **__): ...

    def update(self): ...

    def create(self, *_, **__):
        return self

    def add_callback(self, event, callback):
        self._on_incomplete = callback

    def start(self):
        triggers = self.each("TriggerSelector", "TriggerMode", "TriggerSource")
        self._sources = {name: source for name, (mode, source) in triggers.items() if mode == "On"}
        self._armed = (self._armed or time.monotonic()) if self._sources else None
        self._running, self["TriggerSoftwareIndex"] = True, 0

    def stop(self):
        self._running = False

    def is_acquiring(self):
        return self._running

    def queue_buffer(self, buffer): ...

    def try_fetch(self, timeout, is_raw):
        time.sleep(0.002)
        if not (self._running and self._triggered()):
            time.sleep(timeout)
            return None
        if (self["GevSCPSPacketSize"] or 0) > self.largest_packet:
            return self._on_incomplete.emit() if self.reports_damage else None
        self._number += 1
        name = self["PixelFormat"]
        data = np.full((self["Height"], self["Width"]), 99, "u1" if name == "Mono8" else "<u2")
        return SimpleNamespace(
            raw_buffer=data.tobytes(), size_filled=data.nbytes, image_offset=0, padding_x=0,
            width=self["Width"], height=self["Height"], pixel_format=dict_by_names[name],
            frame_id=self._number, payload_type=1, parent=self,
            timestamp_ns=time.monotonic_ns(),
        )  # fmt: skip

    def _triggered(self):
        if not self._sources:
            return True
        if "AcquisitionStart" in self._sources:
            return False
        (source,) = self._sources.values()
        if source != "Software":
            return bool(self.pulses) and self.pulses.popleft() == source
        fired, self["TriggerSoftwareIndex"] = self["TriggerSoftwareIndex"], 0
        return fired and time.monotonic() - self._armed >= self.deaf_s


class InThisProcess:
    """In place of the producer's own process, so that a test can reach into the camera."""

    def __init__(self, name, factory, *arguments):
        self.held = factory(*arguments)

    def call(self, method, *arguments, **options):
        return getattr(self.held, method)(*arguments)

    def close(self):
        self.held.close()
