"""Holograms from a run or files, with what the user says of them, at their distances."""

import math
import re
from pathlib import Path

from unlensed.app.loading.geometry import Geometry
from unlensed.app.loading.loaded import Loaded
from unlensed.app.storage.files import in_number_order
from unlensed.app.storage.recording import Recording, Stack
from unlensed.reconstruction.holograms import Holograms, fits_one_stack


def load_holograms(
    recording: Recording,
    geometry: Geometry,
    stack: Stack | None = None,
    *,
    whole_stack: bool,
    dark: tuple[Path, ...] = (),
    background: tuple[Path, ...] = (),
) -> Loaded[Holograms]:
    """Without `whole_stack`, later frames are read only if they can help to find the focus."""
    advice = [] if stack else recording.notes(geometry.time_point)
    stack = stack or recording.stack(recording.time_point(geometry.time_point))
    optics = geometry.optics(recording.optics, file_pitch_um := stack.images[0].pitch_um)
    count = len(stack.images)
    given = list(geometry.distance_um)
    stored = stack.distances_um
    if len(given) not in (0, 1, count):
        raise ValueError(f"there are {len(given)} distances for {count} frames")
    if len(given) > 1 and geometry.step_um is not None:
        raise ValueError("give a distance for each frame or a --step, not both")
    if geometry.step_um is not None:
        _check_order(recording.paths)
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
    if not whole_stack and (given or not fits_one_stack(count, stack.images[0].shape)):
        distances_um = distances_um[:1]
    stack = Stack(stack.images[: len(distances_um)], distances_um)
    holograms = recording.holograms(
        stack, optics, dark=dark, background=background, black_level=geometry.black_level
    )
    if count == 1 and geometry.step_um is not None and holograms.frames[0].ndim == 3:
        raise ValueError(
            f"{stack.images[0].name} is one colour frame, so it has no --step; if its planes are "
            "heights, save them as grey pages"
        )
    if geometry.black_level and holograms.dark is not None:
        advice.append("The dark frame holds the black level, so it was used in its place.")
    if file_pitch_um and not math.isclose(file_pitch_um, optics.pitch_um, rel_tol=0.01):
        advice.append(
            f"The file gives its pitch as {file_pitch_um:g} µm, not {optics.pitch_um:g} µm."
        )
    return Loaded(holograms, "given" if given else "stored" if stored else "unknown", tuple(advice))


def _check_order(paths: list[Path]) -> None:
    """A shell lists z10 before z2."""
    numbered = len({re.sub(r"\d+", "", str(path)) for path in paths}) == 1
    if numbered and paths not in (ordered := in_number_order(paths), ordered[::-1]):
        names = ", ".join(path.name for path in paths[:4])
        raise ValueError(
            f"the files are not in the order of their numbers ({names}); list them by height"
        )
