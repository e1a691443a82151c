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


def grid_of(holograms: Holograms, solved: Reconstruction) -> Grid:
    """A result's own pixels as the sample sees them, from the corner of the first frame."""
    frame_pitch_um = holograms.sample_pitch_um
    pitch_um = solved.pitch_um or frame_pitch_um
    top, left = (round(at + (frame_pitch_um - pitch_um) / 2, 6) + 0.0 for at in solved.origin_um)
    return Grid(
        pitch_um=pitch_um,
        magnification=holograms.optics.pitch_um / frame_pitch_um,
        origin_um=(left, top),
        z_um=solved.report.get("distances_um", holograms.distances_um)[0],
    )


def at_the_sample(optics: Optics, grid: Grid) -> Optics:
    """The plane wave and the pixels with which a result on this grid is refocused."""
    return optics.at_sample(grid.z_um or 0).model_copy(update={"pitch_um": grid.step})


def hologram_result(
    holograms: Holograms, solved: Reconstruction, extras: Extras, monitor: Monitor
) -> Result:
    """The field as amplitude and phase, with all that `extras` asks for."""
    distance_um, grid = holograms.distances_um[0], grid_of(holograms, solved)
    optics = at_the_sample(holograms.optics, grid)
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
    optics = at_the_sample(Optics(**saved.record["optics"]), saved.grid)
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
