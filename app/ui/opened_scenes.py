"""Scenes from a run or from image files, with what the user has typed about them."""

import math
from pathlib import Path
from typing import Any

from pydantic import Field

from unlensed.app.fields import from_user
from unlensed.app.fza_bench import Binning
from unlensed.app.loading.geometry import Geometry
from unlensed.app.request import FILE_KINDS, Request
from unlensed.app.storage.recording import Recording, Stack
from unlensed.app.ui.scene import FzaScene, HologramScene, Scene
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.holograms import fits_one_stack
from unlensed.reconstruction.methods import Mode

_PLACEHOLDER_DISTANCE_UM = 1000.0  # until autofocus or the user gives one


class AboutHolograms(Geometry):
    dark: Path | None = Field(None, description="A frame without light")
    background: Path | None = Field(None, description="A frame without the sample")


class AboutShadows(Binning, Plate):
    pitch_um: float | None = Field(None, description="Between pixel centres, before binning")
    psf: Path | None = Field(None, description="Measured PSFs, a page for each phase")


def request_from(typed: dict[str, Any], mode: Mode, time_point: int) -> Request:
    typed = typed | {"time_point": time_point}
    files = {
        kind: (Path(path).expanduser(),) for kind in FILE_KINDS if (path := typed.pop(kind, None))
    }
    own = {
        key: typed.pop(key)
        for key in list(typed)
        if mode != "fza" or key in ("time_point", "pitch", "distance")
    }
    return Request(geometry=from_user(Geometry, own), fza=typed, **files)


def read_scene(
    recording: Recording, request: Request, mode: Mode, index: int
) -> tuple[Scene, int, bool]:
    """Also how many frames this time point has, and whether their distance is known."""
    geometry, manifest = request.geometry, recording.manifest
    stack = recording.stack(time_point := recording.time_point(geometry.time_point))
    count, layout = len(stack.images), manifest.layout if manifest else None
    index = min(index, count - 1)
    name = recording.paths[0].name if manifest else Path(stack.images[index].name).name
    common: dict[str, Any] = {
        "origin": request.origin(recording) | {"advice": recording.notes(geometry.time_point)},
        "full_scale": (layout.full_scale if layout else None) or math.inf,
        "title": recording.cut_short(time_point) or name,
    }
    if mode == "fza":
        shadows = request.shadows(recording).frames
        scene: Scene = FzaScene(
            shadows=lambda: shadows,
            pixels=stack.images[index].read(),
            pitch_um=shadows.pitch_um or 1.0,
            bayer=layout.bayer if layout else None,
            distance_um=shadows.plate.distance_um if shadows.plate else _PLACEHOLDER_DISTANCE_UM,
            **common,
        )
        return scene, count, bool(manifest or geometry.distance_um or shadows.psfs)
    stacked = (
        bool(stack.distances_um) or geometry.step_um is not None or len(geometry.distance_um) > 1
    )
    stacked = stacked and fits_one_stack(count, stack.images[0].shape)
    if not stacked:  # only the frame on show is read
        stack = Stack([stack.images[index]], stack.distances_um and [stack.distances_um[index]])
        common["origin"]["first_frame"] = index + 1
    loaded = request.holograms(recording, whole_stack=True, stack=stack)
    holograms, known = loaded.frames, loaded.located != "unknown"
    if not known:
        holograms = holograms.focused_at(_PLACEHOLDER_DISTANCE_UM - min(holograms.distances_um))
    scene = HologramScene.of(holograms, index if stacked else 0, stacked=stacked, **common)
    return scene, count, known
