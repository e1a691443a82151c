"""Holograms from any source, with what the user says of them, at their distances."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.given import Geometry, Given
from unlensed.app.modalities.loaded import Loaded, refuse
from unlensed.app.storage.files import in_number_order
from unlensed.reconstruction.holograms import Holograms, check_stack_size, fits_one_stack
from unlensed.reconstruction.optics import Optics


def load_holograms(stack: Stack, given: Given, whole_stack: bool) -> Loaded[Holograms]:
    """Read a stack as holograms, before any autofocus.

    Without `whole_stack`, later frames are read only if they can help to find the focus.
    """
    check_are_holograms(stack)
    refuse("holograms", **{"psf": given.psf} | given.fza)
    geometry, count, advice = given.geometry, len(stack.images), list(stack.notes)
    optics = geometry.optics(stack.optics, stack.pitch_um)
    distances_um = _distances_um(stack, geometry, whole_stack)
    if not whole_stack and (
        geometry.distance_um or not fits_one_stack(count, stack.images[0].shape)
    ):
        distances_um = distances_um[:1]
    holograms = read_holograms(
        stack.part(0, len(distances_um)), distances_um, optics, given, geometry.black_level
    )
    if count == 1 and geometry.step_um is not None and holograms.frames[0].ndim == 3:
        raise ValueError(
            f"{stack.images[0].name} is one colour frame, so it has no --step; if its planes are "
            "heights, save them as grey pages"
        )
    if geometry.black_level and holograms.dark is not None:
        advice.append("The dark frame holds the black level, so it was used in its place.")
    if stack.pitch_um and not math.isclose(stack.pitch_um, optics.pitch_um, rel_tol=0.01):
        advice.append(
            f"The file gives its pitch as {stack.pitch_um:g} µm, not {optics.pitch_um:g} µm."
        )
    if geometry.distance_um:
        return Loaded(holograms, "given", tuple(advice))
    return Loaded(holograms, "stored" if stack.distances_um else "unknown", tuple(advice))


def check_are_holograms(stack: Stack) -> None:
    if stack.profile and not (setup := stack.profile.setup).has_heights:
        raise ValueError(f"{stack.name} is {setup.run_kind}, so it has no holograms")


def read_holograms(
    stack: Stack,
    distances_um: Sequence[float],
    optics: Optics,
    given: Given,
    black_level: float | None,
) -> Holograms:
    """Read every frame of a stack, with the references that are given or else its own."""
    check_stack_size(len(stack.images), stack.images[0].shape)
    return Holograms(
        [image.read() for image in stack.images],
        distances_um,
        optics,
        stack.reference("dark", given.dark),
        stack.reference("background", given.background),
        stack.bayer,
        stack.black_level if black_level is None else black_level,
    )


def _distances_um(stack: Stack, geometry: Geometry, whole_stack: bool) -> list[float]:
    """One for each frame or, if their spacing is unknown and need not be known, for the first."""
    count, given, stored = len(stack.images), list(geometry.distance_um), stack.distances_um
    if len(given) not in (0, 1, count):
        raise ValueError(f"there are {len(given)} distances for {count} frames")
    if len(given) > 1 and geometry.step_um is not None:
        raise ValueError("give a distance for each frame or a --step, not both")
    if geometry.step_um is not None:
        _check_order([Path(name) for name in stack.origin["inputs"]])
    elif stored and not given:
        return stored
    first_um = given[0] if given else stored[0] if stored else 0.0
    if len(given) == count:
        distances_um = given
    elif geometry.step_um is not None:
        distances_um = [first_um + index * geometry.step_um for index in range(count)]
    elif stored:
        distances_um = [first_um + each - stored[0] for each in stored]
    elif whole_stack and count > 1:
        told = "1 distance" if given else "no distances"
        raise ValueError(
            f"there are {count} frames and {told}; give --step, a --distance for each frame, "
            "or a single-frame --method"
        )
    else:
        distances_um = [first_um]
    if (given or stored) and min(distances_um) <= 0:
        raise ValueError(f"that --step puts a frame at {min(distances_um):g} µm from the sample")
    return distances_um


def _check_order(paths: list[Path]) -> None:
    """A shell lists z10 before z2."""
    numbered = len({re.sub(r"\d+", "", str(path)) for path in paths}) == 1
    if numbered and paths not in (ordered := in_number_order(paths), ordered[::-1]):
        names = ", ".join(path.name for path in paths[:4])
        raise ValueError(
            f"the files are not in the order of their numbers ({names}); list them by height"
        )
