"""Which frame was taken in which light, and three lights at one height as one RGB frame."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from unlensed.app.bench.references import ReferenceKind
from unlensed.app.frames.stack import Exposure, Stack
from unlensed.app.runs.shots import CHANNEL, HEIGHT, Light
from unlensed.drivers.image_files import Intent, list_all_images
from unlensed.drivers.image_files.stored_image import StoredImage
from unlensed.drivers.light.protocol import COLOURS, Colour
from unlensed.reconstruction.colour.crosstalk import own_plane

_BANDS_UM: dict[Colour, tuple[float, float]] = {
    "red": (0.58, 0.78),
    "green": (0.495, 0.58),
    "blue": (0.38, 0.495),
}


def colour_of(wavelength_um: float) -> Colour | None:
    return next((name for name, (a, b) in _BANDS_UM.items() if a <= wavelength_um < b), None)


def are_colours(wavelengths_um: Sequence[float]) -> bool:
    """Whether they are one red, one green and one blue."""
    names = [colour_of(each) for each in set(wavelengths_um)]
    return len(names) == len(COLOURS) and set(names) == set(COLOURS)


def with_wavelengths(stack: Stack, intent: Intent) -> Stack:
    """Grey frames of files, each with the one of the user's wavelengths that it was taken in."""
    images, listed = stack.images, intent.wavelengths_um
    named = _by_name(images, listed)
    if stack.bayer and not named and len({image.index.get(CHANNEL) for image in images}) == 1:
        return stack  # each mosaic holds all the colours
    if (wavelengths_um := named or _by_place(images, listed)) is None:
        raise ValueError(
            f"there are {len(set(listed))} wavelengths for {len(images)} grey "
            f"frame{'s' * (len(images) > 1)}; give one for each frame, or put the colour or the "
            "wavelength in each file's name. For a colour sensor's mosaic, give --bayer"
        )
    counts = [wavelengths_um[:k].count(each) for k, each in enumerate(wavelengths_um)]
    has_channels = len({image.index.get(CHANNEL) for image in images}) > 1
    one_each = not (has_channels or any(counts))
    stepped = one_each and (intent.stack or len(set(intent.distances_um)) > 1)
    heights = range(len(images)) if stepped else counts
    distances_um: Sequence[float | None] = [None] * len(images)
    if len(intent.distances_um) == len(images):
        distances_um = intent.distances_um
        heights = [list(dict.fromkeys(distances_um)).index(each) for each in distances_um]
    complete = len({*zip(heights, wavelengths_um, strict=True)}) == len(images)
    in_colour = are_colours(listed) and complete and len(images) == 3 * len(set(heights))
    placed = [
        replace(
            image,
            index={**image.index, HEIGHT: height},
            distance_um=distance_um,
            wavelength_um=wavelength_um,
            light=colour_of(wavelength_um) if in_colour else None,
        )
        for image, height, distance_um, wavelength_um in zip(
            images, heights, distances_um, wavelengths_um, strict=True
        )
    ]
    stated = stack.heights_um if has_channels else None
    level = not any(heights)
    return replace(
        stack,
        images=placed,
        heights_um=[stated[k] if stated else 0.0 for k in heights] if stated or level else None,
        question=None if level else stack.question,
        wavelengths_um=listed,
    )


def references_by_wavelength(
    stack: Stack, kind: ReferenceKind, files: Sequence[Path], colours_um: Sequence[float] = ()
) -> dict[float, np.ndarray] | None:
    """The mean of each wavelength's files, if their names tell them apart.

    If the frames are files of one wavelength each, the order of the references may do so too.
    """
    if not (files and (listed := list(dict.fromkeys(stack.wavelengths_um or colours_um)))):
        return None
    images = list_all_images(files, stack.reading)
    in_order = (stack.wavelengths_um or stack.in_turn) and len(images) == len(listed)
    if not (wavelengths_um := _by_name(images, listed) or (listed if in_order else None)):
        return None
    pairs = list(zip(images, wavelengths_um, strict=True))
    return {
        each: stack.mean_of(kind, [image for image, own in pairs if own == each]) for each in listed
    }


def in_rgb(stack: Stack) -> Stack:
    """With one frame for each height that has all three lights, if they were lit in turn."""
    if not any(image.light for image in stack.images):
        return stack
    heights: dict[int, dict[Light | None, int]] = {}
    for number, image in enumerate(stack.images):
        heights.setdefault(image.index.get(HEIGHT, 0), {})[image.light] = number
    whole = [[each[x] for x in COLOURS] for each in heights.values() if len(each) == len(COLOURS)]
    if not whole:  # one colour was chosen, or the first height is still being recorded
        light = stack.images[-1].light
        assert light != "black"
        return replace(stack, images=[x for x in stack.images if x.light == light], colour=light)
    if (heights_um := stack.heights_um) and len(heights_um) == len(stack.images):
        heights_um = [heights_um[each[0]] for each in whole]
    images = [_joined([stack.images[number] for number in each]) for each in whole]
    return replace(stack, images=images, heights_um=heights_um, in_turn=True)


def _joined(images: Sequence[Exposure]) -> Exposure:
    def read(readers: Sequence[Callable[[], np.ndarray]]) -> np.ndarray:
        return np.dstack([own_plane(reader(), k) for k, reader in enumerate(readers)])

    stills = [image.still for image in images if image.still]
    return replace(
        images[0],
        read=partial(read, [image.read for image in images]),
        still=partial(read, stills) if stills else None,
        light=None,
        label=None,
        wavelength_um=None,
    )


def _by_name(
    images: Sequence[Exposure | StoredImage], listed: Sequence[float]
) -> list[float] | None:
    """If each channel's or file's name holds one wavelength in nm, or its colour."""

    def spellings(wavelength_um: float) -> set[str]:
        colour = colour_of(wavelength_um) or ""
        return {f"{1000 * wavelength_um:.0f}", colour, colour[:1]}

    found = []
    for image in images:
        label = image.label if isinstance(image, Exposure) else None
        name = f"{label or ''} {Path(image.name).name.partition(' (frame ')[0]}"
        words = {word.lower() for word in re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+", name)}
        found.append([each for each in set(listed) if words & spellings(each)])
    wavelengths_um = [each[0] for each in found if len(each) == 1]
    is_clear = len(wavelengths_um) == len(images) and set(wavelengths_um) == set(listed)
    return wavelengths_um if is_clear else None


def _by_place(images: Sequence[Exposure], listed: Sequence[float]) -> list[float] | None:
    channels = [image.index.get(CHANNEL, 0) for image in images]
    if len(set(channels)) == len(listed):
        return [listed[channel] for channel in channels]
    return list(listed) if len(listed) == len(images) else None
