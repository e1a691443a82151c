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
from unlensed.app.storage.results import RECORD, check_images, read_record
from unlensed.app.storage.run import MANIFEST, is_run_file
from unlensed.app.storage.series import Series
from unlensed.drivers.image_files import list_images
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Reconstruction

_SHARED = "method", "optics", "pitch_um", "bin"


def open_series(source: Path) -> Series:
    folder = source.parent if source.name == RECORD or is_run_file(source) else source
    if (folder / MANIFEST).is_file():
        return _run(Recording(folder, thorough=True))
    # If both are there, the one at the top is from before its run was resumed.
    results = [each.parent for each in folder.glob(f"t[0-9]*/{RECORD}") if source == folder]
    if not (results := results or [folder] * (folder / RECORD).is_file()):
        raise ValueError(
            f"{source} is not a result, a run, or a run's folder from `unlensed batch`"
        )
    return _results(*_whole_results(in_number_order(results)))


def swept(series: Series, span_um: float, planes: int) -> Series:
    """One holographic result, refocused through so much depth."""
    if "optics" not in series.record or len(series.times_s) > 1:
        raise ValueError("a focus sweep is made from one holographic result")
    amplitude, phase, *_ = next(series.read())
    field = Reconstruction.of(amplitude, phase)
    offsets_um = np.linspace(-span_um / 2, span_um / 2, planes).tolist()
    made = sweep(field, Optics(**series.record["optics"]), series.z_um[0], offsets_um)
    return replace(made, record=series.record | {"extras": {}}, left_out=series.left_out)


def _whole_results(folders: list[Path]) -> tuple[dict[Path, dict[str, Any]], list[str]]:
    """Their records, and why any were left out. Those of short stacks count only if all are."""
    records, faults = {}, []
    for folder in folders:
        try:
            check_images(folder, record := read_record(folder))
            records[folder] = record
        except ValueError as error:
            faults.append(str(error))
    if not records:
        raise ValueError(faults[0])

    def wholeness(record: dict[str, Any]) -> tuple[bool, int]:
        return not record.get("short"), len(record.get("frames_crc32") or ())

    best = max(map(wholeness, records.values()))
    whole = {folder: record for folder, record in records.items() if wholeness(record) == best}
    faults += [f"{folder} is from a stack that was cut short" for folder in records.keys() - whole]
    short = [f"{x} is from a stack that was cut short." for x in whole if whole[x].get("short")]
    return whole, [*short, *(f"{fault}, so it was left out." for fault in sorted(faults))]


def _results(by_folder: dict[Path, dict[str, Any]], left_out: list[str]) -> Series:
    folders, records = list(by_folder), list(by_folder.values())
    first: dict[str, Any] = records[0]
    for folder, record in by_folder.items():
        for key in (key for key in _SHARED if record.get(key) != first.get(key)):
            raise ValueError(f"{folder} and {folders[0]} differ in their {key}; export each alone")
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
        z_um=first["distances_um"][:1] if "optics" in first else [],
        times_s=times_s,
        record=first,
        z_by_time_um=[each["distances_um"][:1] for each in records if "optics" in each],
        left_out=left_out,
    )


def _is_colour(path: Path) -> bool:
    with tifffile.TiffFile(path) as tiff:
        return len(tiff.pages) == len(COLOURS)


def _run(recording: Recording) -> Series:
    """Whole stacks only, unless there is none."""
    manifest = recording.manifest
    assert manifest and manifest.layout
    stacks, layout = manifest.usable_stacks(), manifest.layout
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

    z_by_time_um = [each for stack in stacks if (each := manifest.distances_um(stack))]
    if recording.fza or len(z_by_time_um) < len(stacks):
        z_by_time_um = []
    usable = set(recording.usable)
    left_out = [
        short + ("" if index in usable else " It was left out.")
        for index in range(recording.time_points)
        if (short := recording.cut_short(index))
    ]
    return Series(
        read,
        channels,
        (layout.shape[0], layout.shape[1]),
        manifest.pitch_um,
        np.dtype(layout.dtype if layout.dtype in ("uint8", "uint16") else np.float32),
        z_by_time_um[0] if z_by_time_um else [],
        [(stack[0].time - stacks[0][0].time).total_seconds() for stack in stacks],
        manifest.model_dump(mode="json", exclude={"frames", "missing"}),
        z_by_time_um,
        len(stacks[0]) // together,
        left_out,
    )
