"""The dark and the background of holograms, where each height or wavelength may have its own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unlensed.app.bench.references import ReferenceKind
from unlensed.app.frames.stack import Stack
from unlensed.app.frames.wavelengths import references_by_wavelength
from unlensed.app.modalities.given import Given
from unlensed.reconstruction.colour.crosstalk import own_plane


def with_references(
    stack: Stack, frames: list[np.ndarray], given: Given, black_level: float
) -> tuple[list[np.ndarray], np.ndarray | None, np.ndarray | None]:
    """The frames, their dark and their background. Frames with others are made to fit these."""
    darks = _for_each_frame(stack, "dark", given.dark)
    if given.median_background:
        backgrounds = [image.still() for image in stack.images if image.still]
        if not backgrounds:
            raise ValueError("a median background needs a movie or a time-lapse")
    else:
        backgrounds = _for_each_frame(stack, "background", given.background)
    levels = [_like(frames[0], dark) for dark in darks] or [np.float32(black_level)] * len(frames)
    fitted = frames[:1]
    for k, frame in enumerate(frames[1:], 1):
        if any(each[k] is not each[0] for each in (darks, backgrounds) if each):
            frame = frame.astype(np.float32) - levels[k]
            if backgrounds:
                first, own = (backgrounds[n].astype(np.float32) - levels[n] for n in (0, k))
                frame *= np.divide(first, own, out=np.ones_like(own), where=own > 0)
            frame += levels[0]
        fitted.append(frame)
    return fitted, darks[0] if darks else None, backgrounds[0] if backgrounds else None


def _like(frame: np.ndarray, dark: np.ndarray) -> np.ndarray:
    return np.atleast_3d(dark) if frame.ndim == 3 else dark


def _for_each_frame(stack: Stack, kind: ReferenceKind, files: Sequence[Path]) -> list[np.ndarray]:
    """Empty if there is none."""
    count = len(stack.images)
    if own := references_by_wavelength(stack, kind, files):
        if not stack.in_turn:
            return [own[image.wavelength_um or 0] for image in stack.images]
        red_first = sorted(own, reverse=True)
        return [np.dstack([own_plane(own[x], k) for k, x in enumerate(red_first)])] * count
    if (shared := stack.reference(kind, files)) is None:
        return []
    if kind == "background" and stack.wavelengths_um and shared.ndim == 2:
        raise ValueError(
            "each wavelength has fringes of its own in the background; give one --background for "
            "each, in their order, or with its colour or wavelength in each file's name"
        )
    return [shared] * count
