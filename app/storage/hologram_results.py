"""The files of a holographic result: amplitude, phase, and what was measured on them."""

from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.recipe import Extras, line_ends
from unlensed.app.storage.ome import write_image, write_series
from unlensed.app.storage.series import UNITS, Series
from unlensed.app.storage.tables import write_csv
from unlensed.reconstruction import phase as phase_tools
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Reconstruction

_NOTABLY_SATURATED = 0.001


def facts(holograms: Holograms, result: Reconstruction, extras: Extras) -> dict[str, Any]:
    """For the record."""
    from unlensed.reconstruction.defects import saturated_share  # imports torch

    advice = []
    seen_to = "saturated_pixels" in result.report
    if not seen_to and (share := saturated_share(holograms.frames[0])) > _NOTABLY_SATURATED:
        advice.append(f"{share:.1%} of the frame is saturated.")
    return {
        "extras": extras.model_dump(mode="json"),
        "optics": holograms.optics.model_dump(),
        "given_distances_um": list(holograms.distances_um),
        "distances_um": result.report.get("distances_um", list(holograms.distances_um)),
        "black_level": holograms.black_level if holograms.dark is None else 0.0,
        "dark_applied": holograms.dark is not None,
        "background_applied": holograms.background is not None,
        "advice": advice,
    }


def write(
    folder: Path, holograms: Holograms, result: Reconstruction, extras: Extras, monitor: Monitor
) -> list[np.ndarray]:
    """Returns the images to preview."""
    optics, line = holograms.optics, line_ends(extras.line, holograms.shape)
    images = {"amplitude": result.amplitude, "phase": result.phase}
    if extras.unwrap or extras.flatten:
        images["phase"] = phase_tools.unwrap(images["phase"])
    if extras.optical_path or line:
        images["optical_path"] = phase_tools.optical_path_nm(images["phase"], optics.wavelength_um)
    if extras.flatten:
        images["phase"] = phase_tools.remove_tilt(images["phase"])
    for name, image in images.items():
        write_image(folder / file_of(name), image, optics.pitch_um)
    if line:
        write_profile(folder / "profile.csv", images, line, optics.pitch_um)
    if offsets_um := extras.depth_offsets_um:
        from unlensed.reconstruction.holography.depth import all_in_focus  # imports torch

        distance_um = holograms.distances_um[0]
        write_series(
            folder / "depth_stack.ome.tif", sweep(result, optics, distance_um, offsets_um), monitor
        )
        sharp, offset_map = all_in_focus(result, optics, offsets_um, monitor)
        write_image(folder / "all_in_focus.ome.tif", sharp.amplitude, optics.pitch_um)
        write_image(
            folder / "depth_um.ome.tif", (offset_map + distance_um).cpu().numpy(), optics.pitch_um
        )
    return [images["amplitude"], images["phase"]]


def file_of(channel: str) -> str:
    return "optical_path_nm.ome.tif" if channel == "optical_path" else f"{channel}.ome.tif"


def sweep(
    result: Reconstruction, optics: Optics, distance_um: float, offsets_um: list[float]
) -> Series:
    from unlensed.reconstruction.holography.depth import depth_stack  # imports torch

    return Series(
        lambda: (
            np.stack([each.amplitude, each.phase])
            for each in depth_stack(result, optics, offsets_um)
        ),
        ("amplitude", "phase"),
        (result.planes.shape[1], result.planes.shape[2]),
        optics.pitch_um,
        z_um=[distance_um + offset_um for offset_um in offsets_um],
    )


def write_profile(
    path: Path,
    images: dict[str, np.ndarray],
    line: list[tuple[float, float]],
    pitch: float,
    unit: str = "um",
) -> None:
    profiles = [phase_tools.line_profile(image, *line) for image in images.values()]
    header = [
        f"position_{unit}",
        *(f"{name}_{UNITS[name]}" if name in UNITS else name for name in images),
    ]
    write_csv(
        path,
        header,
        zip(profiles[0][0] * pitch, *(values for _, values in profiles), strict=True),
    )
