"""A result, a folder of results or raw frames, as a `Series`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import product
from pathlib import Path

import numpy as np

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.series import Series
from unlensed.app.frames.frames import FRAME, Frames
from unlensed.app.frames.opening import open_frames, run_folder
from unlensed.app.frames.stack import Exposure, Stack
from unlensed.app.processing.result_record import modality_of
from unlensed.app.processing.results import SavedResult
from unlensed.app.runs.shots import CHANNEL, HEIGHT, POSITION, TIME, Index
from unlensed.app.storage.records import RECORD, result_folder
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.names import in_value_order
from unlensed.drivers.image_files.reading import AS_STATED, Reading
from unlensed.drivers.light.protocol import COLOURS


def open_series(
    *sources: Path, reading: Reading = AS_STATED, intent: Intent | None = None
) -> Series:
    """A result, a source's folder from `batch`, or the raw frames of a run or files.

    Frames that may be heights or time points are refused, unless `intent` says which.
    """
    source = sources[0]
    folder = result_folder(source)
    # If both are there, the one at the top is from before its run was resumed.
    results = [each.parent for each in folder.glob(f"t[0-9]*/{RECORD}") if source == folder]
    results = results or [folder] * (folder / RECORD).is_file()
    if results and not run_folder(folder):
        if len(sources) > 1 or reading != AS_STATED:
            raise ValueError(f"{folder} holds results, so it takes no other files or their options")
        return _result_series(*_whole_results(in_value_order(results)))
    intent = replace(intent or Intent(), all_channels=True)
    frames = open_frames(*sources, reading=reading, intent=intent, thorough=True)
    index = frames.locate({POSITION: reading.position}, (HEIGHT, CHANNEL))
    if frames.sizes.get(FRAME, 1) > 1:
        raise ValueError(f"{frames.stack(index).question}; for heights, --axes z")
    return raw_series(frames, {POSITION: index[POSITION]} if POSITION in index else None)


def swept(series: Series, span_um: float, planes: int) -> Series:
    """One result, refocused through so much depth."""
    is_one_result = "method" in series.record and len(series.times_s) == 1
    if not (is_one_result and (sweep := modality_of(series.record).sweep)):
        raise ValueError("a focus sweep is made from one holographic result")
    made = sweep(series, np.linspace(-span_um / 2, span_um / 2, planes).tolist())
    return replace(made, record=series.record | {"extras": {}}, left_out=series.left_out)


def raw_series(frames: Frames, index: Index | None = None) -> Series:
    """The whole stacks of a source, or its longest if there is none, at one point of `index`.

    The frames at one height become channels, and so do the colours of each.
    """
    stacks = [frames.stack({**(index or {}), TIME: number}) for number in frames.usable]
    first = _by_height(stacks[0])
    pixels = first[0][0].read()
    samples = COLOURS if pixels.ndim == 3 else (None,)
    names = [" ".join(filter(None, (x.label, sample))) for x in first[0] for sample in samples]

    def read() -> Iterator[np.ndarray]:
        for stack in stacks:
            for images in _by_height(stack):
                yield np.concatenate([np.moveaxis(np.atleast_3d(x.read()), 2, 0) for x in images])

    per_height = len(first[0])
    z_by_time_um = [each[: len(first)] for x in stacks if (each := _z_um(x, per_height))]
    if len(z_by_time_um) < len(stacks):
        z_by_time_um = []
    usable = set(frames.usable)
    left_out = [
        short + ("" if number in usable else " It was left out.")
        for number in range(frames.time_points)
        if (short := frames.cut_short(number))
    ]
    return Series(
        read,
        [Channel(name=name or "intensity") for name in names],
        first[0][0].shape,
        Grid(pitch_um=stacks[0].pitch_um),
        pixels.dtype,
        z_by_time_um[0] if z_by_time_um else [],
        frames.times_s or _times_s([stack.images[0].time for stack in stacks]),
        frames.metadata(),
        z_by_time_um,
        len(first),
        [*left_out, *(stacks[0].notes if stacks[0].origin.get("intent") else ())],
        stacks[0].references,
    )


def _z_um(stack: Stack, per_height: int) -> Sequence[float] | None:
    return stack.distances_um[::per_height] if stack.distances_um else stack.heights_um


def _by_height(stack: Stack) -> list[list[Exposure]]:
    """The frames at each height that has them all. Frames on no named axis count as heights."""
    heights: dict[int, list[Exposure]] = {}
    for image in stack.images:
        heights.setdefault(image.index.get(HEIGHT, image.index.get(FRAME, 0)), []).append(image)
    most = max(map(len, heights.values()))
    return [images for images in heights.values() if len(images) == most]


def _times_s(times: Sequence[datetime | None]) -> Sequence[float]:
    """From the first or, if any is unknown, the time points' numbers."""
    known = [each for each in times if each]
    if len(known) < len(times):
        return range(len(times))
    return [(each - known[0]).total_seconds() for each in known]


def _whole_results(folders: list[Path]) -> tuple[list[SavedResult], list[str]]:
    """Those that open, and why any were left out. Those of short stacks count only if all are."""
    results, faults = [], []
    for folder in folders:
        try:
            results.append(SavedResult.open(folder))
        except ValueError as error:
            faults.append(str(error))
    if not results:
        raise ValueError(faults[0])

    def wholeness(result: SavedResult) -> tuple[bool, int]:
        return not result.record.get("short"), len(result.record.get("frames_crc32") or ())

    best, cut = max(map(wholeness, results)), "is from a stack that was cut short"
    whole = [each for each in results if wholeness(each) == best]
    faults += [f"{each.folder} {cut}" for each in results if wholeness(each) != best]
    short = [f"{each.folder} {cut}." for each in whole if each.record.get("short")]
    return whole, [*short, *(f"{fault}, so it was left out." for fault in sorted(faults))]


def _result_series(results: list[SavedResult], left_out: list[str]) -> Series:
    first = results[0]
    for result, key in product(results, ("method", *first.modality.records.shared)):
        if result.record.get(key) != first.record.get(key):
            raise ValueError(
                f"{result.folder} and {first.folder} differ in their {key}; export each alone"
            )
    size, times = first.size(), (each.record.get("time") for each in results)
    times_s = _times_s([datetime.fromisoformat(each) if each else None for each in times])
    if all("time_s" in each.record for each in results):
        times_s = [each.record["time_s"] - first.record["time_s"] for each in results]
    z_by_time_um = [[each.grid.z_um] for each in results if each.grid.z_um is not None]
    return Series(
        lambda: (each.read(first.channels, size) for each in results),
        [plane for channel in first.channels for plane in channel.separated()],
        size,
        first.grid,
        z_um=z_by_time_um[0] if z_by_time_um else [],
        times_s=times_s,
        record=first.record,
        z_by_time_um=z_by_time_um,
        left_out=left_out,
    )
