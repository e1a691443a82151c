"""The size of a GigE camera's packets. Larger ones than the network passes are all lost."""

import time
from contextlib import suppress

from genicam import genapi, gentl

from unlensed.drivers.camera.genicam_nodes import Nodes

_SIZE = "GevSCPSPacketSize"
_NEGOTIATIONS = "DeviceStreamChannelNegotiatePacketSize", "GVSPAdjustPacketSize"
_NEGOTIATION_S = 10.0
_ETHERNET_BYTES = 1500
_SAFE_BYTES = 1400  # leaves room for a VLAN's or a tunnel's headers


def negotiate_packets(camera: Nodes, stream: Nodes) -> None:
    """Only a producer can send test packets, and not every one offers to."""
    if _SIZE in camera.chosen or not camera.writable(_SIZE):
        return
    camera.remember(_SIZE)
    camera.offer(_SIZE, max(camera.get(_SIZE), _SAFE_BYTES))
    for name in filter(stream.writable, _NEGOTIATIONS):
        with suppress(genapi.GenericException, gentl.GenericException):
            stream.execute(name)
            deadline = time.monotonic() + _NEGOTIATION_S
            while not stream.is_done(name) and time.monotonic() < deadline:
                time.sleep(0.01)
            camera.forget_cached(_SIZE)
            return


def packets_may_be_too_large(camera: Nodes) -> bool:
    return _SIZE not in camera.chosen and camera.get(_SIZE, 0) > _ETHERNET_BYTES


def shrink_packets(camera: Nodes) -> None:
    camera.offer(_SIZE, _SAFE_BYTES)
