"""A run as OME-TIFF. Its XML is built directly, as ome-types takes seconds for a long run."""

import re
from collections.abc import Sequence
from pathlib import Path
from uuid import uuid5
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from unlensed.app.runs.manifest import COMPANION, FrameRecord, Manifest
from unlensed.app.storage.tiff import write_described
from unlensed.app.storage.whole_files import END_MARK

_NAMESPACE = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TYPES = {"float32": "float", "float64": "double"}


def companion_xml(manifest: Manifest) -> str:
    """The frames as one image. Readers show a missing frame as black, so only whole stacks."""
    return _xml(manifest, manifest.usable_stacks(), COMPANION)


def write_frame(path: Path, pixels: np.ndarray, manifest: Manifest, record: FrameRecord) -> None:
    """With metadata of its own, so that the file also opens alone."""
    write_described(path, pixels, _xml(manifest, [[record]], record.file), END_MARK)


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
    channels = min(manifest.shots_per_height, len(stacks[0]))
    depths = len(stacks[0]) // channels
    steps_um = np.abs(np.diff([frame.z_commanded_um or 0 for frame in stacks[0][::channels]]))
    even = depths > 1 and np.allclose(steps_um, steps_um[0])
    pixels = _add(
        image,
        "Pixels",
        ID="Pixels:0",
        DimensionOrder="XYCZT",
        Type=_TYPES.get(layout.dtype, layout.dtype),
        Interleaved="true" if samples > 1 else None,
        SizeX=layout.shape[1],
        SizeY=layout.shape[0],
        SizeC=samples * channels,
        SizeZ=depths,
        SizeT=len(stacks),
        PhysicalSizeX=manifest.pitch_um,
        PhysicalSizeY=manifest.pitch_um,
        PhysicalSizeZ=round(steps_um[0], 6) if even else None,
    )
    for c, frame in enumerate(stacks[0][:channels]):
        _add(
            pixels,
            "Channel",
            ID=f"Channel:0:{c}",
            Name=manifest.name_of(frame),
            SamplesPerPixel=samples,
        )
    planes = [
        (t, *divmod(index, channels), frame)
        for t, stack in enumerate(stacks)
        for index, frame in enumerate(stack[: depths * channels])
    ]
    for t, z, c, frame in planes:
        data = _add(pixels, "TiffData", FirstC=c, FirstZ=z, FirstT=t, IFD=0, PlaneCount=1)
        if file == COMPANION:
            _add(data, "UUID", FileName=frame.file).text = uuid5(manifest.id, frame.file).urn
    for t, z, c, frame in planes:
        _add(
            pixels,
            "Plane",
            TheC=c,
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
