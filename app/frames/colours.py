"""What the user says of a colour sensor, applied to a stack from any source."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unlensed.app.frames.stack import Stack
from unlensed.drivers.image_files.reading import Reading
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.colour.crosstalk import unmixed
from unlensed.reconstruction.core.colours import LitPixels
from unlensed.reconstruction.core.pixels import mosaic_site


def as_told(stack: Stack, reading: Reading, *, chosen: bool = False) -> Stack:
    """With the user's Bayer pattern, and in the one colour that they name.

    `chosen` says that the source has taken that colour already.
    """
    if reading.bayer:
        stack = replace(stack, bayer=None if reading.bayer == "none" else reading.bayer)
    if (colour := reading.colour) is None or chosen:
        return stack
    optics = stack.profile.optics if stack.profile else None
    stack = replace(stack, colour=COLOURS[colour])
    if optics and optics.wavelengths_um and any(image.light for image in stack.images):
        if not (images := [image for image in stack.images if image.light == stack.colour]):
            raise ValueError(f"{stack.name} was cut short before its first {stack.colour} frame")
        return replace(stack, images=images)
    if stack.bayer_is_guessed and colour != 1:
        raise ValueError(f"give --bayer, as {stack.name} does not say which pixels are red")
    name, bayer, black_level = stack.name, stack.bayer, stack.black_level

    def split(pixels: np.ndarray) -> np.ndarray:
        if optics and optics.crosstalk and optics.at_once and (bayer or pixels.ndim == 3):
            pixels = unmixed(pixels, colour, bayer, optics.crosstalk, black_level)
            pixels += black_level
            if not bayer:
                return pixels
        return _one_colour(name, bayer, colour, pixels)

    def through(read: Callable[[], np.ndarray]) -> Callable[[], np.ndarray]:
        return lambda: split(read())

    return replace(
        stack,
        images=[replace(image, read=through(image.read)) for image in stack.images],
        references={kind: through(read) for kind, read in stack.references.items()},
        bayer=None,
        measured_sites=tuple(letter == "RGB"[colour] for letter in bayer) if bayer else None,
        split=split,
    )


def _one_colour(name: str, bayer: str | None, colour: int, pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3:
        return np.ascontiguousarray(pixels[..., colour])
    if not bayer:
        raise ValueError(f"{name} is grey, so it has no colours; if it is a mosaic, give --bayer")
    sites = [k for k, letter in enumerate(bayer) if letter == "RGB"[colour]]
    brightest = max(pixels[mosaic_site(k)].max() for k in sites)
    # Interpolation overshoots, which would hide the flat top that shows saturation.
    image = LitPixels.coloured("RGB"[colour], bayer).merged(pixels)
    return image.clip(max=np.float32(brightest), out=image)
