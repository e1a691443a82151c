"""Exports as other programs read them: none of these is the library that wrote the file."""

import struct

import cv2
import numpy as np
import ome_types
from PIL import Image, ImageSequence


def npz(path):
    """All its arrays, so that the file is closed."""
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def ome_tiff(path):
    """(t, z, c, y, x) by Pillow, and the pixels' description by ome-types."""
    with Image.open(path) as file:
        pixels = (
            ome_types.from_xml(file.tag_v2[270].encode("latin-1").decode(), validate=True)
            .images[0]
            .pixels
        )
        planes = np.array([np.array(page) for page in ImageSequence.Iterator(file)])
    assert pixels.dimension_order.value == "XYCZT"
    return planes.reshape(pixels.size_t, pixels.size_z, pixels.size_c, *planes.shape[1:]), pixels


def ome_zarr(path):
    """(t, c, z, y, x) and each axis's scale, by the reader behind napari's plug-in."""
    from ome_zarr.io import parse_url
    from ome_zarr.reader import Reader

    node = next(iter(Reader(parse_url(path))()))
    assert [(axis["name"], axis.get("unit")) for axis in node.metadata["axes"]][2:] == [
        (name, "micrometer") for name in "zyx"
    ]
    return np.asarray(node.data[0]), node.metadata["coordinateTransformations"][0][0]["scale"]


def mat(path):
    """The numeric variables of a MAT-file of level 5, from MathWorks' description of the format."""
    types = {1: "i1", 2: "u1", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}

    def elements(data):
        while data:
            kind, size = struct.unpack("<II", data[:8])
            if kind >> 16:
                yield kind & 0xFFFF, data[4 : 4 + (kind >> 16)]
                size = 0
            else:
                yield kind, data[8 : 8 + size]
            data = data[8 + -(-size // 8) * 8 :]

    variables = {}
    for _, matrix in elements(path.read_bytes()[128:]):
        _, (_, shape), (_, name), *parts = elements(matrix)
        if parts[0][0] in types:
            real, *imaginary = (
                np.frombuffer(data, types[kind]).reshape(np.frombuffer(shape, "i4"), order="F")
                for kind, data in parts
            )
            variables[name.decode()] = real + 1j * imaginary[0] if imaginary else real
    return variables


def movie(path):
    """RGB frames, and their rate."""
    reader, frames = cv2.VideoCapture(str(path)), []
    while (read := reader.read())[0]:
        frames.append(read[1][..., ::-1])
    return np.array(frames), reader.get(cv2.CAP_PROP_FPS)


def bar_share(rgb):
    """The width of a movie's scale bar over that of its frame."""
    white = rgb[-len(rgb) // 30 :].min(2) > 200
    return white.sum(1).max() / rgb.shape[1]


def picture(path):
    """Read, so that its file is closed."""
    with Image.open(path) as opened:
        opened.load()
        return opened
