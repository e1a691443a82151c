"""A holographic result: amplitude, phase, and what was measured on them."""

from collections.abc import Sequence

import numpy as np

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.result import Result
from unlensed.app.common.series import Series
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.phase import optical_path_nm, remove_tilt, unwrap
from unlensed.reconstruction.result import Monitor, Reconstruction

AMPLITUDE = Channel(name="amplitude")
OPTICAL_PATH = Channel(name="optical_path", unit="nm", stem="optical_path_nm")


def phase_channel(optics: Optics, extras: Extras) -> Channel:
    wrapped = not (extras.unwrap or extras.flatten)
    return Channel(name="phase", unit="rad", wrapped=wrapped, wavelength_um=optics.wavelength_um)


def check_extras(holograms: Holograms, recipe: Recipe) -> None:
    if line := recipe.extras.line:
        line.check_within([n * recipe.settings.get("upsample", 1) for n in holograms.shape])


def hologram_result(
    holograms: Holograms, solved: Reconstruction, extras: Extras, monitor: Monitor
) -> Result:
    """The field as amplitude and phase, with all that `extras` asks for."""
    optics, distance_um = holograms.optics, holograms.distances_um[0]
    z_um = solved.report.get("distances_um", [distance_um])[0]
    grid = Grid(pitch_um=optics.pitch_um, z_um=z_um)
    phase = unwrap(solved.phase) if extras.unwrap or extras.flatten else solved.phase
    channels = {
        AMPLITUDE: solved.amplitude,
        phase_channel(optics, extras): remove_tilt(phase) if extras.flatten else phase,
    }
    if extras.optical_path or extras.line:
        channels[OPTICAL_PATH] = optical_path_nm(phase, optics.wavelength_um)
    volumes: dict[str, np.ndarray | Series] = {}
    if offsets_um := extras.depth_offsets_um:
        from unlensed.reconstruction.holography.depth import all_in_focus  # imports torch

        sharp, offset_map = all_in_focus(solved, optics, offsets_um, monitor)
        volumes = {
            "depth_stack": _refocused(solved, optics, distance_um, offsets_um),
            "all_in_focus": sharp.amplitude,
            "depth_um": (offset_map + distance_um).cpu().numpy(),
        }
    return Result(
        channels,
        grid,
        solved.report,
        solved.advice,
        solved.reliable,
        {"profile": extras.line.profile(channels, grid)} if extras.line else {},
        volumes,
    )


def sweep(saved: Series, offsets_um: Sequence[float]) -> Series:
    """A saved result, refocused by each of these offsets."""
    amplitude, phase, *_ = next(saved.read())
    optics = Optics(**saved.record["optics"])
    return _refocused(Reconstruction.of(amplitude, phase), optics, saved.z_um[0], offsets_um)


def _refocused(
    solved: Reconstruction, optics: Optics, distance_um: float, offsets_um: Sequence[float]
) -> Series:
    from unlensed.reconstruction.holography.depth import depth_stack  # imports torch

    return Series(
        lambda: (
            np.stack([each.amplitude, each.phase])
            for each in depth_stack(solved, optics, offsets_um)
        ),
        (AMPLITUDE, phase_channel(optics, Extras())),
        (solved.planes.shape[1], solved.planes.shape[2]),
        Grid(pitch_um=optics.pitch_um),
        z_um=[distance_um + offset_um for offset_um in offsets_um],
    )
