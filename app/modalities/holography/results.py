"""A holographic result: amplitude, phase, and what was measured on them."""

from collections.abc import Sequence

import numpy as np

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.result import Result
from unlensed.app.common.series import Series
from unlensed.app.modalities.holography.colour import (
    PICTURE,
    colour_series,
    each_colour,
    in_planes,
    srgb,
)
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.colour.holograms import ColourHolograms
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.phase import optical_path_nm, remove_tilt, unwrap
from unlensed.reconstruction.result import Monitor, Reconstruction

AMPLITUDE = Channel(name="amplitude")
OPTICAL_PATH = Channel(name="optical_path", unit="nm", stem="optical_path_nm")
_Channels = dict[Channel, np.ndarray]
_Images = dict[str, np.ndarray | Series]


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
    """The plane wave and the pixels that stand for the light near a result on this grid."""
    return optics.at_sample(grid.z_um or 0).model_copy(update={"pitch_um": grid.step})


def on_grid(optics: Optics, grid: Grid) -> Optics:
    """Those that refocus a result on this grid by true distances, under any source."""
    return optics.on_result(grid.z_um or 0, grid.step)


def hologram_result(
    holograms: Holograms, solved: Reconstruction, extras: Extras, monitor: Monitor
) -> Result:
    """The field as amplitude and phase, with all that `extras` asks for."""
    distance_um, grid = holograms.distances_um[0], grid_of(holograms, solved)
    if isinstance(holograms, ColourHolograms):
        lights = [on_grid(holograms.optics_in(k), grid) for k in range(len(COLOURS))]
        channels, images = _of_colours(solved, lights, distance_um, extras, monitor)
    else:
        optics = on_grid(holograms.optics, grid)
        channels, images = _of_one_field(solved, optics, distance_um, extras, monitor)
    tables = {}
    if extras.line:
        planes = {
            plane: image
            for channel, values in channels.items()
            for plane, image in zip(
                channel.separated(), values.reshape(-1, *solved.shape), strict=True
            )
        }
        tables["profile"] = extras.line.profile(planes, grid)
    picture = images.get("srgb")
    preview = picture if isinstance(picture, np.ndarray) else None
    return Result(
        channels, grid, solved.report, solved.advice, solved.reliable, tables, images, preview
    )


def sweep(saved: Series, offsets_um: Sequence[float]) -> Series:
    """A saved result, refocused by each of these offsets."""
    planes, optics = next(saved.read()), Optics(**saved.record["optics"])

    def refocused(amplitude: int, phase: int) -> Series:
        wavelength_um = saved.channels[phase].wavelength_um or optics.wavelength_um
        lit = on_grid(optics.in_light(wavelength_um), saved.grid)
        field = Reconstruction.of(planes[amplitude], planes[phase])
        return _refocused(field, lit, saved.z_um[0], offsets_um)

    if "colours_um" not in saved.record:
        return refocused(0, 1)
    place = saved.names.index
    return colour_series([refocused(place(f"amplitude {x}"), place(f"phase {x}")) for x in COLOURS])


def _of_one_field(
    solved: Reconstruction, optics: Optics, distance_um: float, extras: Extras, monitor: Monitor
) -> tuple[_Channels, _Images]:
    phase = unwrap(solved.phase) if extras.unwrap or extras.flatten else solved.phase
    channels = {
        AMPLITUDE: solved.amplitude,
        phase_channel(optics, extras): remove_tilt(phase) if extras.flatten else phase,
    }
    if extras.optical_path or extras.line:
        channels[OPTICAL_PATH] = optical_path_nm(phase, optics.wavelength_um)
    if not (offsets_um := extras.depth_offsets_um):
        return channels, {}
    from unlensed.reconstruction.holography.depth import all_in_focus  # imports torch

    sharp, offset_map = all_in_focus(solved, optics, offsets_um, monitor)
    return channels, {
        "depth_stack": _refocused(solved, optics, distance_um, offsets_um),
        "all_in_focus": sharp.amplitude,
        "depth_um": (offset_map + distance_um).cpu().numpy(),
    }


def _of_colours(
    solved: Reconstruction,
    lights: Sequence[Optics],
    distance_um: float,
    extras: Extras,
    monitor: Monitor,
) -> tuple[_Channels, _Images]:
    each = [
        _of_one_field(field, optics, distance_um, extras, monitor)
        for field, optics in zip(each_colour(solved), lights, strict=True)
    ]
    fields = {
        in_planes(same): np.stack(
            [own[channel] for channel, (own, _) in zip(same, each, strict=True)]
        )
        for same in zip(*(channels for channels, _ in each), strict=True)
    }
    amplitudes = next(iter(fields.values()))
    images: _Images = {"srgb": srgb(amplitudes)}
    if extras.depth_offsets_um:
        stacks, sharp, depths_um = zip(*(own.values() for _, own in each), strict=True)
        images |= {
            "depth_stack": colour_series(stacks),
            "all_in_focus": srgb(np.stack(sharp)),
            "depth_um": np.median(depths_um, 0),
        }
    return {PICTURE: amplitudes**2, **fields}, images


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
