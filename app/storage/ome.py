"""OME-TIFF. A run's XML is built directly, as ome-types takes seconds for a long run."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from uuid import uuid5
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import tifffile

from unlensed.app.storage.run import FrameRecord, Manifest

COMPANION = "run.companion.ome"
_NAMESPACE = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_XML_ROOM = 1024
_TYPES = {"float32": "float", "float64": "double"}


def companion_xml(manifest: Manifest) -> str:
    """The frames as one image. Readers show a missing frame as black, so only whole stacks."""
    return _xml(manifest, manifest.whole_stacks() or manifest.stacks()[:1], COMPANION)


def write_frame(path: Path, pixels: np.ndarray, manifest: Manifest, record: FrameRecord) -> None:
    """With metadata of its own, so that the file also opens alone."""
    xml = _xml(manifest, [[record]], record.file).encode()
    room = -(-len(xml) // _XML_ROOM) * _XML_ROOM
    header = _header(pixels.shape, pixels.dtype, room).replace(b"#" * room, xml.ljust(room))
    with path.open("wb") as file:
        file.write(header)
        pixels.tofile(file)  # reserves the space first, which is faster for large frames


@lru_cache(maxsize=4)
def _header(shape: tuple[int, ...], dtype: np.dtype, room: int) -> bytes:
    """All that comes before the pixels. Kept, as it takes longer than writing a small frame."""
    place = tifffile.imwrite(
        file := io.BytesIO(),
        shape=shape,
        dtype=dtype,
        photometric="rgb" if len(shape) == 3 else "minisblack",
        description="#" * room,
        metadata=None,
        returnoffset=True,
    )
    assert place
    return bytes(file.getbuffer()[: place[0]])


def write_image(path: Path, pixels: np.ndarray, pitch_um: float) -> None:
    """A standalone OME-TIFF with its pixel size."""
    metadata = {"axes": "YXS"[: pixels.ndim], "PhysicalSizeX": pitch_um, "PhysicalSizeY": pitch_um}
    photometric = "rgb" if pixels.ndim == 3 else "minisblack"
    tifffile.imwrite(path, pixels, photometric=photometric, metadata=metadata, ome=True)


def write_stack(
    path: Path,
    images: Iterator[np.ndarray],
    channels: Sequence[str],
    shape: tuple[int, int],
    pitch_um: float,
    z_um: Sequence[float],
) -> None:
    """Evenly spaced float32 planes, written as they come: each channel, z by z."""
    positions_um = np.repeat(z_um, len(channels)).tolist()
    metadata = {
        "axes": "ZCYX",
        "PhysicalSizeX": pitch_um,
        "PhysicalSizeY": pitch_um,
        "PhysicalSizeZ": z_um[1] - z_um[0],
        "Channel": {"Name": list(channels)},
        "Plane": {"PositionZ": positions_um, "PositionZUnit": ["µm"] * len(positions_um)},
    }
    whole = len(z_um), len(channels), *shape
    with tifffile.TiffWriter(path, bigtiff=True, ome=True) as tiff:
        tiff.write(
            images, shape=whole, dtype="float32", photometric="minisblack", metadata=metadata
        )


def _xml(manifest: Manifest, stacks: Sequence[Sequence[FrameRecord]], file: str) -> str:
    layout, plan, first = manifest.layout, manifest.plan, stacks[0][0]
    assert layout
    samples = layout.shape[2] if len(layout.shape) == 3 else 1
    root = Element("OME", xmlns=_NAMESPACE, UUID=uuid5(manifest.id, file).urn)
    root.set("Creator", f"Unlensed {manifest.software_version}")
    name = plan.sample or ("Simulated run" if manifest.bench.simulated else "Run")
    image = _add(root, "Image", ID="Image:0", Name=_NOT_IN_XML.sub(" ", name))
    _add(image, "AcquisitionDate").text = first.time.isoformat(timespec="milliseconds")
    if plan.notes and file == COMPANION:
        _add(image, "Description").text = _NOT_IN_XML.sub(" ", plan.notes)
    steps_um = np.abs(np.diff(manifest.heights_um))
    even = len(stacks[0]) > 1 and np.allclose(steps_um, steps_um[0])
    pixels = _add(
        image,
        "Pixels",
        ID="Pixels:0",
        DimensionOrder="XYCZT",
        Type=_TYPES.get(layout.dtype, layout.dtype),
        Interleaved="true" if samples > 1 else None,
        SizeX=layout.shape[1],
        SizeY=layout.shape[0],
        SizeC=samples,
        SizeZ=len(stacks[0]),
        SizeT=len(stacks),
        PhysicalSizeX=manifest.pitch_um,
        PhysicalSizeY=manifest.pitch_um,
        PhysicalSizeZ=round(steps_um[0], 6) if even else None,
    )
    _add(pixels, "Channel", ID="Channel:0:0", SamplesPerPixel=samples)
    planes = [(t, z, frame) for t, stack in enumerate(stacks) for z, frame in enumerate(stack)]
    for t, z, frame in planes:
        data = _add(pixels, "TiffData", FirstC=0, FirstZ=z, FirstT=t, IFD=0, PlaneCount=1)
        if file == COMPANION:
            _add(data, "UUID", FileName=frame.file).text = uuid5(manifest.id, frame.file).urn
    for t, z, frame in planes:
        _add(
            pixels,
            "Plane",
            TheC=0,
            TheZ=z,
            TheT=t,
            DeltaT=(frame.time - first.time).total_seconds(),
            ExposureTime=frame.exposure_s,
            PositionZ=frame.z_measured_um,
            PositionZUnit=None if frame.z_measured_um is None else "µm",
        )
    # Not ASCII with character references: Bio-Formats cannot read a unit that is spelled so.
    return f'<?xml version="1.0" encoding="UTF-8"?>{tostring(root, "unicode")}'


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    given = {name: str(value) for name, value in attributes.items() if value is not None}
    return SubElement(parent, tag, given)
