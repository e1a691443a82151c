"""Holograms from any source, with what the user says of them, at their distances."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.given import Geometry, Given
from unlensed.app.modalities.holography.light import Light, crosstalk_advice, light_of
from unlensed.app.modalities.holography.references import with_references
from unlensed.app.modalities.loaded import Loaded, check_is_raw, refuse
from unlensed.app.runs.shots import HEIGHT
from unlensed.reconstruction.colour.holograms import ColourHolograms, OneColour
from unlensed.reconstruction.holograms import Holograms, check_stack_size, fits_one_stack


def load_holograms(stack: Stack, given: Given, whole_stack: bool) -> Loaded[Holograms]:
    """Read a stack as holograms, before any autofocus.

    Without `whole_stack`, later frames are read only if they can help to find the focus.
    """
    check_are_holograms(stack)
    if given.flat:
        raise ValueError("--flat is for FZA frames; holograms are divided by --background")
    refuse("holograms", **{"psf": given.psf} | given.fza)
    geometry, count, advice = given.geometry, len(stack.images), list(stack.notes)
    light = light_of(stack, geometry)
    distances_um = _distances_um(stack, geometry, whole_stack)
    if not whole_stack and (
        geometry.distance_um or not fits_one_stack(count, stack.images[0].shape)
    ):
        distances_um = distances_um[:1]
    stack, optics = stack.part(0, len(distances_um)), light.optics
    holograms = read_holograms(stack, distances_um, light, given, geometry.black_level)
    advice += crosstalk_advice(holograms)
    if count == 1 and geometry.step_um is not None and holograms.frames[0].ndim == 3:
        raise ValueError(
            f"{stack.images[0].name} is one colour frame, so it has no --step; if its planes are "
            "heights, give --axes z"
        )
    if geometry.black_level and holograms.dark is not None:
        advice.append("The dark frame holds the black level, so it was used in its place.")
    if stack.pitch_um and not math.isclose(stack.pitch_um, optics.pitch_um, rel_tol=0.01):
        advice.append(
            f"The file gives its pitch as {stack.pitch_um:g} µm, not {optics.pitch_um:g} µm."
        )
    if not stack.profile:
        advice += _taken_from_the_file(stack, geometry, len(distances_um))
    if geometry.distance_um:
        return Loaded(holograms, "given", tuple(advice))
    return Loaded(holograms, "stored" if stack.distances_um else "unknown", tuple(advice))


def _taken_from_the_file(stack: Stack, geometry: Geometry, used: int) -> Iterator[str]:
    if geometry.pitch_um is None:
        yield f"The pitch, {stack.pitch_um:g} µm, is the file's; --pitch overrides it."
    spread = len(set(stack.heights_um or ())) > 1
    if used > 1 and spread and geometry.step_um is None and len(geometry.distance_um) < 2:
        yield "The heights are the file's; --step overrides them."


def check_are_holograms(stack: Stack) -> None:
    check_is_raw(stack)
    if stack.profile and not (setup := stack.profile.setup).has_heights:
        raise ValueError(f"{stack.name} is {setup.run_kind}, so it has no holograms")


def read_holograms(
    stack: Stack,
    distances_um: Sequence[float],
    light: Light,
    given: Given,
    black_level: float | None,
) -> Holograms:
    """Read every frame of a stack, with the references that are given or else its own."""
    check_stack_size(len(stack.images), stack.images[0].shape)
    frames = [image.read() for image in stack.images]
    black_level = stack.black_level if black_level is None else black_level
    if stack.bayer and frames[0].ndim == 3 and not stack.in_turn:
        raise ValueError(f"{stack.name} is in colour already, so --bayer does not apply")
    read = with_references(stack, frames, given, black_level, light.colours_um)
    references = read.dark, read.background
    plain = read.frames, distances_um, light.optics, *references, stack.bayer, black_level
    if light.colours_um:
        crosstalk = light.crosstalk or read.crosstalk
        return ColourHolograms(*plain, colours_um=light.colours_um, crosstalk=crosstalk)
    if stack.measured_sites:
        return OneColour(*plain, measured_sites=stack.measured_sites)
    own_um = [image.wavelength_um or light.optics.wavelength_um for image in stack.images]
    if len(set(own_um)) > 1:
        return Holograms(*plain, wavelengths_um=own_um)
    optics = light.optics.in_light(own_um[0])
    return replace(Holograms(*plain), optics=optics)


def _distances_um(stack: Stack, geometry: Geometry, whole_stack: bool) -> list[float]:
    """One for each frame or, if their spacing is unknown and need not be known, for the first."""
    count, given, stored = len(stack.images), list(geometry.distance_um), stack.distances_um
    if stack.is_of_movie and (len(given) > 1 or geometry.step_um is not None):
        raise ValueError(
            f"{stack.name} is a movie, whose frames are time points, so it has one --distance and "
            "no --step; if they are heights, give --axes z"
        )
    heights = [x.index[HEIGHT] if x.wavelength_um else k for k, x in enumerate(stack.images)]
    if stack.wavelengths_um and stored:  # the user's own, one for each file
        given = stored if len(given) > 1 else given
    elif len(given) == max(heights) + 1 > 1:
        given = [given[height] for height in heights]
    if len(given) not in (0, 1, count):
        raise ValueError(f"there are {len(given)} distances for {count} frames")
    if len(given) > 1 and geometry.step_um is not None:
        raise ValueError("give a distance for each frame or a --step, not both")
    if geometry.step_um is None and stored and not given:
        return stored
    first_um = given[0] if given else stored[0] if stored else 0.0
    if len(given) == count:
        distances_um = given
    elif geometry.step_um is not None:
        distances_um = [first_um + height * geometry.step_um for height in heights]
    elif spaced := stored or stack.heights_um:
        distances_um = [first_um + each - spaced[0] for each in spaced]
    elif whole_stack and count > 1:
        told = "1 distance" if given else "no distances"
        raise ValueError(
            f"there are {count} frames and {told}; give --step, a --distance for each frame, "
            "or a single-frame --method" + (f": {stack.question}" if stack.question else "")
        )
    else:
        distances_um = [first_um]
    if (given or stored) and min(distances_um) <= 0:
        cause = "the spacing as stored" if geometry.step_um is None else "that --step"
        raise ValueError(f"{cause} puts a frame at {min(distances_um):g} µm from the sample")
    return distances_um
