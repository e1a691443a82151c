"""A reconstruction as a folder of files."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from unlensed.app.pictures import side_by_side
from unlensed.app.recipe import Recipe
from unlensed.app.storage.files import checked_new, new_folder
from unlensed.app.storage.ome import write_image, write_stack
from unlensed.reconstruction import phase as phase_tools
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.defects import saturated_pixels
from unlensed.reconstruction.methods import method_named
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Reconstruction

FORMAT_VERSION = 1
_PREVIEW_SIDE_PX = 1024
_NOTABLY_SATURATED = 0.001


def reconstruct_into(
    folder: str | Path,
    holograms: Holograms,
    recipe: Recipe,
    origin: dict[str, Any],
    monitor: Monitor,
) -> dict[str, Any]:
    """At full resolution, into a new folder that appears whole or not at all.

    `origin` says where the holograms came from. Returns what `result.json` holds.
    """
    checked_new(folder)
    extras, optics, method = recipe.extras, holograms.optics, method_named(recipe.method)
    line = extras.line_ends(holograms.shape)
    result = recipe.apply(holograms, monitor)
    used_um, advice = (
        list(holograms.distances_um[: None if method.uses_stack else 1]),
        list(result.advice),
    )
    if "saturated_pixels" not in result.report:  # the method has not seen to them
        frame = holograms.frames[0]
        if (share := len(saturated_pixels(frame)) / frame.size) > _NOTABLY_SATURATED:
            advice.append(f"{share:.1%} of the frame is saturated.")
    record = {
        "format_version": FORMAT_VERSION,
        "software_version": version("unlensed"),
        **origin,
        "method": method.name,
        "settings": method.settings(**recipe.settings).model_dump(mode="json"),
        "extras": extras.model_dump(mode="json"),
        "optics": optics.model_dump(),
        "distances_um": result.report.get("distances_um", used_um),
        "dark_applied": holograms.dark is not None,
        "background_applied": holograms.background is not None,
        "device": str(result.planes.device),
        "report": result.report,
        "advice": [*origin.get("advice", ()), *advice],
    }
    images = {"amplitude": result.amplitude, "phase": result.phase}
    if extras.unwrap or extras.flatten:
        images["phase"] = phase_tools.unwrap(images["phase"])
    if extras.optical_path or line:
        images["optical_path_nm"] = phase_tools.optical_path_nm(
            images["phase"], optics.wavelength_um
        )
    if extras.flatten:
        images["phase"] = phase_tools.remove_tilt(images["phase"])
    with new_folder(folder) as scratch:
        for name, image in images.items():
            write_image(scratch / f"{name}.ome.tif", image, optics.pitch_um)
        preview = side_by_side([images["amplitude"], images["phase"]], _PREVIEW_SIDE_PX)
        Image.fromarray(preview).save(scratch / "preview.png", compress_level=1)
        if line:
            _write_profile(scratch / "profile.csv", images, line, optics.pitch_um)
        if extras.depth_offsets_um:
            distance_um = holograms.distances_um[0]
            _write_depths(scratch, result, optics, distance_um, extras.depth_offsets_um, monitor)
        (scratch / "result.json").write_text(
            json.dumps(record, indent=1, ensure_ascii=False), "utf-8"
        )
    return record


def _write_profile(
    path: Path, images: dict[str, np.ndarray], line: list[tuple[float, float]], pitch_um: float
) -> None:
    profiles = [phase_tools.line_profile(image, *line) for image in images.values()]
    columns = [profiles[0][0] * pitch_um, *(values for _, values in profiles)]
    header = "position_um,amplitude,phase_rad,optical_path_nm"
    np.savetxt(path, np.column_stack(columns), "%.7g", ",", header=header, comments="")


def _write_depths(
    folder: Path,
    result: Reconstruction,
    optics: Optics,
    distance_um: float,
    offsets_um: list[float],
    monitor: Monitor,
) -> None:
    from unlensed.reconstruction.holography import depth  # imports torch

    layers = depth.depth_stack(result, optics, offsets_um, monitor)
    write_stack(
        folder / "depth_stack.ome.tif",
        (image for layer in layers for image in (layer.amplitude, layer.phase)),
        ("amplitude", "phase"),
        (result.planes.shape[1], result.planes.shape[2]),
        optics.pitch_um,
        [distance_um + offset_um for offset_um in offsets_um],
    )
    sharp, offset_map = depth.all_in_focus(result, optics, offsets_um, monitor)
    write_image(folder / "all_in_focus.ome.tif", sharp.amplitude, optics.pitch_um)
    write_image(
        folder / "depth_um.ome.tif", (offset_map + distance_um).cpu().numpy(), optics.pitch_um
    )
