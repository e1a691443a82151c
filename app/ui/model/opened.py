"""Scenes from a run or from image files, with what the user has typed about them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unlensed.app.common.fields import from_user, user_fields
from unlensed.app.common.quantities import counted
from unlensed.app.frames.frames import FRAME, Frames
from unlensed.app.frames.run_frames import RunFrames
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.given import FILE_KINDS, Geometry
from unlensed.app.modalities.modality import Modality
from unlensed.app.processing.request import Request
from unlensed.app.runs.shots import Index
from unlensed.app.ui.model.scene import PLACEHOLDER_DISTANCE_UM, Scene
from unlensed.reconstruction.holograms import fits_one_stack

_GEOMETRY_KEYS = {field.key for field in user_fields(Geometry)}


def request_from(typed: Mapping[str, Any], index: Index) -> Request:
    """The request for the stack at this index, from what was typed into a modality's form."""
    files: dict[str, Any] = {
        kind: (Path(typed[kind]).expanduser(),) for kind in FILE_KINDS if typed.get(kind)
    }
    geometry = from_user(Geometry, {key: typed[key] for key in typed if key in _GEOMETRY_KEYS})
    rest = {key: typed[key] for key in typed if key not in (*_GEOMETRY_KEYS, *FILE_KINDS)}
    return Request(geometry=geometry, fza=rest, **files).at_index(index)


def read_scene(
    frames: Frames, request: Request, modality: Modality[Any], index: int
) -> tuple[Scene, int, bool]:
    """Read a stack, with this frame on show.

    Also returns how many frames the stack has, and whether their distance is known.
    """
    geometry, stack = request.geometry, frames.chosen(request.choice, modality.together)
    count = len(stack.images)
    index = min(index, count - 1)
    image = stack.images[index]
    origin = stack.origin | request.files() | {"advice": list(stack.notes)}
    stated = stack.distances_um or (count > 1 and stack.heights_um)
    spaced = stated or geometry.step_um is not None or len(geometry.distance_um) > 1
    stacked = modality.frames_stand_alone and bool(spaced) and fits_one_stack(count, image.shape)
    if modality.frames_stand_alone and not stacked:  # only the frame on show is read
        origin["first_frame"] = index + 1
        stack, index = stack.part(index, 1), 0
    loaded = modality.load(stack, request, True)
    data, known = loaded.frames, loaded.located != "unknown"
    if modality.frames_stand_alone and not known:
        data = data.focused_at(PLACEHOLDER_DISTANCE_UM - min(data.distances_um))
    distances_um = data.distances_um or [PLACEHOLDER_DISTANCE_UM]
    name = stack.name if stack.profile else Path(image.name).name
    scene = Scene(
        modality=modality,
        load=lambda: data,
        index=index,
        stacked=stacked,
        pixels=data.frames[index] if modality.frames_stand_alone else image.read(),
        pitch_um=geometry.pitch_um or stack.pitch_um or 1.0,
        bayer=stack.bayer,
        first_um=distances_um[0],
        distance_um=distances_um[index if stacked else 0],
        title=frames.cut_short(stack.origin["time_point"] - 1) or name,
        origin=origin,
        full_scale=stack.full_scale,
        frame_count=modality.frame_count(stack, request),
    )
    return scene, count, known


def in_words(message: str) -> str:
    """With the command's options named as the forms name them."""
    return re.sub(r"--([a-z][a-z0-9-]*)", lambda flag: flag[1].replace("-", " "), message)


def describe(frames: Frames, stack: Stack) -> str:
    """A few lines on what was opened, with its first stack."""
    if not isinstance(frames, RunFrames):
        lines = ["Files get no optics from the bench, so check the geometry below."]
        if frames.sizes.get(FRAME, 1) > 1:
            lines = ["Give a height step if these are heights, or the axis order t for a movie."]
        return in_words("\n".join([*lines, *stack.notes]))
    manifest = frames.manifest
    kind = "Simulated run" if manifest.bench.simulated else "Run"
    lines = [
        f"{kind}, {manifest.status}, {counted(len(manifest.frames), 'frame')}",
        manifest.message,
    ]
    lines += [
        f"Its {each} frame has other settings, and is not applied." for each in stack.unapplied
    ]
    return "\n".join(filter(None, [*lines, manifest.plan.sample, manifest.plan.notes[:500]]))
