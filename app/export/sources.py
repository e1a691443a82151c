"""A result, a folder of results or a run, as a `Series`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from unlensed.app.storage import picture_results
from unlensed.app.storage.files import in_number_order
from unlensed.app.storage.hologram_results import file_of, sweep
from unlensed.app.storage.recording import Recording
from unlensed.app.storage.results import RECORD, read_record
from unlensed.app.storage.run import COMPANION, MANIFEST
from unlensed.app.storage.series import Series
from unlensed.drivers.image_files import list_images
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Reconstruction


def open_series(source: Path) -> Series:
    folder = source.parent if source.name in (RECORD, MANIFEST, COMPANION) else source
    if (folder / MANIFEST).is_file():
        return _run(Recording(folder))
    results = (
        [folder]
        if (folder / RECORD).is_file()
        else [each.parent for each in folder.glob(f"t[0-9]*/{RECORD}")]
    )
    if not results:
        raise ValueError(
            f"{source} is not a result, a run, or a run's folder from `unlensed batch`"
        )
    return _results(in_number_order(results))


def swept(series: Series, span_um: float, planes: int) -> Series:
    """One holographic result, refocused through so much depth."""
    if "optics" not in series.record or len(series.times_s) > 1:
        raise ValueError("a focus sweep is made from one holographic result")
    amplitude, phase, *_ = next(series.read())
    field = Reconstruction.of(amplitude, phase)
    offsets_um = np.linspace(-span_um / 2, span_um / 2, planes).tolist()
    made = sweep(field, Optics(**series.record["optics"]), series.z_um[0], offsets_um)
    return replace(made, record=series.record | {"extras": {}})


def _results(folders: list[Path]) -> Series:
    records = [read_record(folder) for folder in folders]
    first: dict[str, Any] = records[0]
    if "optics" in first:
        channels = [
            name
            for name in ("amplitude", "phase", "optical_path")
            if (folders[0] / file_of(name)).exists()
        ]
        files, pitch_um = list(map(file_of, channels)), first["optics"]["pitch_um"]
    else:
        files, pitch_um = [picture_results.FILE], (first["pitch_um"] or 1) * first["bin"]
        channels = list(COLOURS) if _is_colour(folders[0] / files[0]) else ["intensity"]
    size = list_images(folders[0] / files[0])[0].shape

    def read() -> Iterator[np.ndarray]:
        for folder in folders:
            frame = np.empty((len(files), len(channels) // len(files), *size), np.float32)
            for file, planes in zip(files, frame, strict=True):
                try:
                    tifffile.imread(folder / file, out=planes)
                except ValueError as error:
                    raise ValueError(
                        f"{folder / file} differs from {folders[0]}: {error}"
                    ) from None
            yield frame.reshape(len(channels), *size)

    times = [datetime.fromisoformat(each["time"]) for each in records if each.get("time")]
    times_s = (
        [(each - times[0]).total_seconds() for each in times]
        if len(times) == len(records)
        else range(len(records))
    )
    return Series(
        read,
        channels,
        size,
        pitch_um,
        z_um=first.get("distances_um", [])[:1],
        times_s=times_s,
        record=first,
    )


def _is_colour(path: Path) -> bool:
    with tifffile.TiffFile(path) as tiff:
        return len(tiff.pages) == len(COLOURS)


def _run(recording: Recording) -> Series:
    """Whole stacks only, unless there is none. Heights are the first stack's."""
    manifest = recording.manifest
    assert manifest and manifest.layout
    stacks, layout = manifest.whole_stacks() or manifest.stacks()[:1], manifest.layout
    samples = COLOURS if len(layout.shape) == 3 else (None,)
    together = len(stacks[0]) if recording.fza else 1
    channels = [
        " ".join(filter(None, (manifest.name_of(frame), sample))) or "intensity"
        for frame in stacks[0][:together]
        for sample in samples
    ]

    def read() -> Iterator[np.ndarray]:
        for stack in stacks:
            for start in range(0, len(stack), together):
                files = (
                    recording.paths[0] / frame.file for frame in stack[start : start + together]
                )
                yield np.concatenate(
                    [
                        np.moveaxis(np.atleast_3d(list_images(file)[0].read()), 2, 0)
                        for file in files
                    ]
                )

    return Series(
        read,
        channels,
        (layout.shape[0], layout.shape[1]),
        manifest.pitch_um,
        np.dtype(layout.dtype if layout.dtype in ("uint8", "uint16") else np.float32),
        []
        if recording.fza
        else [manifest.bench.distance_at(frame.z_measured_um) for frame in stacks[0]],
        [(stack[0].time - stacks[0][0].time).total_seconds() for stack in stacks],
        manifest.model_dump(mode="json", exclude={"frames"}),
    )
