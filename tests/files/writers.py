"""Files as other programs save them: by another library than reads them, or from the standard."""

import json
import struct

import av
import numpy as np
import tifffile
from scipy.ndimage import gaussian_filter

from unlensed.drivers.image_files import FileSeries, Intent
from unlensed.drivers.image_files.reading import Reading

HEIGHT, WIDTH = 48, 64


def pictures(*sizes, dtype="u2", most=4000):
    """Smooth like holograms, and each unlike the others."""
    noise = np.random.default_rng(len(sizes)).normal(size=(*sizes, HEIGHT, WIDTH))
    smooth = gaussian_filter(noise, 1.5, axes=(-2, -1))
    return np.rint(most * (0.6 + 0.35 * smooth / np.abs(smooth).max())).astype(dtype)


def opened(*inputs, stack=False, movie=False, distances=(), **reading):
    return FileSeries(inputs, Reading(**reading), Intent(stack, tuple(distances), movie))


def frames_of(series):
    """As (time, height, y, x)."""
    times = range(series.time_points)
    return np.array([[image.read() for image in series.stack(time)] for time in times])


def write_tiff(path, pixels, **options):
    tifffile.imwrite(path, pixels, **{"photometric": "minisblack"} | options)
    return path


def write_video(path, frames, codec, layout, *, given=None, options=None, tune=None):
    with av.open(path, "w") as file:
        height, width = frames[0].shape[:2]
        stream = file.add_stream(codec, 25, options, width=width, height=height, pix_fmt=layout)
        if tune:
            tune(stream)
        for pixels in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.copy(), given or layout)))
        file.mux(stream.encode())
    return path


def write_ser(path, frames, colour=0, flag=0, order="<", ticks=()):
    count, height, width = frames.shape[:3]
    numbers = 0, colour, flag, width, height, 8 * frames.itemsize, count
    header = b"LUCAM-RECORDER" + struct.pack("<7i", *numbers) + bytes(136)
    pixels = frames.astype(frames.dtype.newbyteorder(order)).tobytes()
    path.write_bytes(header + pixels + np.array(ticks, "<i8").tobytes())
    return path


def write_fits(path, pixels, **keywords):
    """Unsigned 16 bits, as cameras' programs write them."""
    sizes = {f"NAXIS{k}": size for k, size in enumerate(pixels.shape[::-1], 1)}
    cards = {"SIMPLE": True, "BITPIX": 16, "NAXIS": pixels.ndim, **sizes, "BZERO": 32768}
    lines = []
    for key, value in (cards | keywords).items():
        text = (
            f"'{value:8}'" if isinstance(value, str) else f"{'T' if value is True else value:>20}"
        )
        lines.append(f"{key:8}= {text}".ljust(80))
    data = (pixels.astype(int) - 32768).astype(">i2").tobytes()
    header = "".join([*lines, "END"]).ljust(2880).encode()
    path.write_bytes(header + data + bytes(-len(data) % 2880))
    return path


def write_dng(path, mosaic, pattern=(0, 1, 1, 2), blacks=(256,) * 4, orientation=1):
    """A thumbnail comes first."""
    camera = [(50706, "B", 4, (1, 1, 0, 0)), (271, "s", 0, "Maker"), (272, "s", 0, "Model")]
    camera.append((274, "H", 1, orientation))
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, pattern), (50717, "H", 1, 4095)]
    sensor += [(50713, "H", 2, (2, 2)), (50714, "H", 4, blacks)]
    with tifffile.TiffWriter(path) as file:
        small = np.zeros((12, 16, 3), "u1")
        file.write(small, subfiletype=1, subifds=1, metadata=None, extratags=camera)
        file.write(mosaic, photometric="cfa", subfiletype=0, metadata=None, extratags=sensor)
    return path


def write_micromanager(path, planes, summary):
    """A stack file of (time, position, z, channel, y, x), laid out as Micro-Manager describes."""
    times, positions, depths, channels, height, width = planes.shape
    sizes = {"Frames": times, "Positions": positions, "Slices": depths, "Channels": channels}
    text = json.dumps({"MicroManagerVersion": "2.0.3", **sizes, **summary}).encode()
    text += b" " * (len(text) % 2)
    stated = json.dumps({"PixelSizeUm": summary["PixelSize_um"]}).encode().ljust(63) + b"\0"
    start, size = 40 + len(text), 2 * height * width
    stride, body, entries = 162 + size + 16 + len(stated), b"", b""
    for number, (t, p, z, c) in enumerate(np.ndindex(planes.shape[:4]), 1):
        at = start + len(body)
        shorts = {258: 16, 259: 1, 262: 1, 277: 1, 278: height, 296: 3}
        tags = [(code, 3, 1, value) for code, value in shorts.items()]
        tags += [(256, 4, 1, width), (257, 4, 1, height), (273, 4, 1, at + 162), (279, 4, 1, size)]
        tags += [(282, 5, 1, at + 162 + size), (283, 5, 1, at + 170 + size)]
        tags += [(51123, 2, len(stated), at + 178 + size)]
        following = at + stride if number < planes[..., 0, 0].size else 0
        body += struct.pack("<H", 13) + b"".join(struct.pack("<HHII", *x) for x in sorted(tags))
        body += struct.pack("<I", following) + planes[t, p, z, c].astype("<u2").tobytes()
        body += struct.pack("<4I", 1, 1, 1, 1) + stated
        entries += struct.pack("<5I", c, z, t, p, at)
    index = struct.pack("<2I", 3453623, len(entries) // 20) + entries
    places = 54773648, start + len(body), 483765892, 0, 99384722, 0, 2355492, len(text)
    path.write_bytes(b"II*\0" + struct.pack("<9I", start, *places) + text + body + index)
    return path


def packed_for_csi2(pixels, bits):
    """As the Linux kernel's documentation of V4L2 lays out its packed raw formats."""
    group = {10: 4, 12: 2, 14: 4}[bits]
    groups, low = pixels.reshape(len(pixels), -1, group).astype(np.uint32), bits - 8
    rest = sum((groups[..., k] & (2**low - 1)) << k * low for k in range(group))
    tail = [(rest >> 8 * k) & 255 for k in range(group * low // 8)]
    return np.dstack([groups >> low, *tail]).astype("u1").reshape(len(pixels), -1)
