import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unlensed.drivers.camera.pixel_formats import format_named
from unlensed.drivers.camera.protocol import IncompleteFrame
from unlensed.drivers.device import DeviceError


def pack(values, name, bits):
    """As the GenICam pixel format convention and GigE Vision lay the bits out."""
    values = [int(value) for value in values]
    if name.endswith("Packed"):
        low, pairs = bits - 8, zip(values[::2], [*values[1::2], 0], strict=False)
        data = b"".join(bytes([a >> low, a % 2**low | b % 2**low << 4, b >> low]) for a, b in pairs)
        return data[: -(-len(values) * 12 // 8)]
    width = bits if name.endswith("p") or bits == 8 else 16
    stream = sum(value << index * width for index, value in enumerate(values))
    return stream.to_bytes(-(-len(values) * width // 8), "little")


@pytest.mark.parametrize("layout", ["Mono", "BayerRG"])
@pytest.mark.parametrize(
    "depth", ["8", "10", "12", "14", "16", "10p", "12p", "14p", "10Packed", "12Packed"]
)
@given(width=st.integers(1, 13), height=st.integers(1, 4), padding=st.sampled_from([0, 2, 6]))
def test_every_pixel_survives(layout, depth, width, height, padding):
    name, bits = layout + depth, int(depth.rstrip("Packedp"))
    truth = np.random.default_rng(width).integers(0, 2**bits, (height, width))
    rows = truth if padding else [truth.ravel()]
    data = np.frombuffer(
        b"".join(pack(row, name, bits) + b"\xff" * padding for row in rows), np.uint8
    )
    decoded = format_named(name).decode(data, width, height, padding)
    assert np.array_equal(decoded, truth)
    assert not np.shares_memory(decoded, data)


@pytest.mark.parametrize("name", ["Mono10p", "Mono12p", "Mono12Packed"])
def test_agrees_with_harvesters_where_that_is_right(name):
    pfnc = pytest.importorskip("harvesters.util.pfnc")
    form = format_named(name)
    data = np.random.default_rng(1).integers(
        0, 256, 16 * 4 * (10 if "10" in name else 12) // 8, np.uint8
    )
    expected = pfnc.Dictionary.get_proxy(symbolic=name).expand(data)
    assert np.array_equal(form.decode(data, 16, 4, 0).ravel(), expected)


@pytest.mark.parametrize(
    ("name", "pixel"), [("RGB8", b"\1\2\3"), ("BGRa8", b"\3\2\1\xff"), ("BGR12", b"\3\0\2\0\1\0")]
)
def test_colour_comes_out_as_rgb(name, pixel):
    assert format_named(name).decode(np.frombuffer(pixel * 2, np.uint8), 2, 1, 0).tolist() == [
        [[1, 2, 3]] * 2
    ]


def test_a_short_buffer_and_an_unknown_format_are_refused():
    with pytest.raises(IncompleteFrame):
        format_named("Mono12").decode(np.zeros(16, np.uint8), 4, 4, 0)
    with pytest.raises(DeviceError, match="YUV422Packed"):
        format_named("YUV422Packed")
