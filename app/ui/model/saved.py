"""Saved results in the window: finding them, and showing them as they were saved."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from unlensed.app.common.result import verdict
from unlensed.app.modalities.display import Comparison
from unlensed.app.processing.recompute import read_inputs
from unlensed.app.processing.result_record import read_record
from unlensed.app.processing.results import SavedResult
from unlensed.app.runs.manifest import MANIFEST
from unlensed.app.storage.files import unused_folder
from unlensed.app.storage.records import RECORD
from unlensed.app.ui.model.scene import PLACEHOLDER_DISTANCE_UM, Saved, Scene
from unlensed.drivers.image_files.names import in_value_order


@dataclass(frozen=True)
class Listed:
    """A run or a result in a folder."""

    path: Path
    modified_ns: int
    is_result: bool = False


def result_folders(paths: list[Path]) -> list[Path]:
    """The result that these paths stand for, or each time point's if they are a batch's folder."""
    first = paths[0]
    if (first / MANIFEST).exists():
        return []
    if series := [each.parent for each in first.glob(f"t[0-9]*/{RECORD}")]:
        return in_value_order(series)
    folder = first if first.is_dir() else first.parent
    is_its_own = first.is_dir() or first.name in (RECORD, "preview.png")
    if (folder / RECORD).is_file() and not is_its_own:  # `-o .` may have put it beside others
        is_its_own = first.name in (x.file for x in SavedResult.open(folder).channels)
    return [folder] if is_its_own and (folder / RECORD).is_file() else []


def sample_of(origin: dict[str, Any]) -> str:
    """The sample's name, or else that of the frames' file."""
    inputs = origin.get("inputs")
    return str(origin.get("sample") or (Path(inputs[0]).stem if inputs else "")).strip()


def new_result_folder(parent: Path, origin: dict[str, Any], method: str) -> Path:
    return unused_folder(parent, f"{sample_of(origin).removesuffix('.ome')[:40]} {method}")


def about_result(saved: SavedResult) -> str:
    record = saved.record
    place = saved.modality.records.place(record).removesuffix(" (window)")
    made = f"Result of {record['method']}{place}"
    judged = "" if record.get("reliable") is None else verdict(record["reliable"]).rstrip(":.")
    return "\n".join(filter(None, [sample_of(record), made, judged]))


def read_saved(folder: Path) -> tuple[Scene, SavedResult]:
    """With its first raw frame on show, if that is still to be had."""
    saved = SavedResult.open(folder)
    modality, record = saved.modality, saved.record
    if not (stand_in := modality.display.stand_in):
        raise ValueError(f"the window cannot show saved results of {modality.data.noun}")
    names = [plane.name for channel in saved.channels for plane in channel.separated()]
    planes = Comparison(folder.name, names, saved.read(saved.channels, saved.size()))
    data = stand_in(planes, record)
    pixels, title = data.frames[0], "Its frames are not to hand"
    pitch_um = modality.records.frame_pitch_um(record) or saved.grid.file_pitch_um
    bayer, full_scale = None, math.inf
    with suppress(ValueError, OSError):
        stack, read = read_inputs(folder, record)
        pixels, title, bayer, full_scale = read.frames[0], stack.name, stack.bayer, stack.full_scale
        pitch_um = pitch_um and pitch_um * data.frames[0].shape[1] / pixels.shape[1]
    distance_um = (data.distances_um or [PLACEHOLDER_DISTANCE_UM])[0]
    scene = Scene(
        modality=modality,
        load=lambda: data,
        index=0,
        stacked=False,
        pixels=pixels,
        pitch_um=pitch_um or 1.0,
        bayer=bayer,
        first_um=distance_um,
        distance_um=distance_um,
        title=title,
        origin={"simulated": False} | record,
        full_scale=full_scale,
        saved=Saved(
            folder,
            planes,
            record["method"],
            record.get("reliable"),
            tuple(record.get("advice", ())),
        ),
    )
    return scene, saved


def runs_and_results(folder: Path) -> list[Listed]:
    """The newest first, with each run's results after it."""

    def listed(pattern: str, *, is_result: bool) -> list[Listed]:
        found = (Listed(x.parent, x.stat().st_mtime_ns, is_result) for x in folder.glob(pattern))
        return [each for each in found if not each.path.name.startswith(".")]

    groups = {run.path.name: [run] for run in listed(f"*/{MANIFEST}", is_result=False)}
    inside = [x for x in listed(f"*/*/{RECORD}", is_result=True) if x.path.parent.name in groups]
    alone = []
    for result in sorted([*listed(f"*/{RECORD}", is_result=True), *inside], key=_age):
        if group := groups.get(_source_name(result)):
            group.append(result)
        else:
            alone.append([result])
    return [
        x for group in sorted([*groups.values(), *alone], key=lambda x: _age(x[0])) for x in group
    ]


def _age(listed: Listed) -> int:
    return -listed.modified_ns


@lru_cache(maxsize=4096)
def _source_name(result: Listed) -> str:
    """By name, as the folder of runs may have moved, or have come from another system."""
    with suppress(ValueError, OSError, IndexError):
        return PureWindowsPath(read_record(result.path).get("inputs", [])[0]).name
    return ""
