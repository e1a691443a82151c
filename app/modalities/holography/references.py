"""The dark and the background of holograms, where each height or wavelength may have its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unlensed.app.bench.references import ReferenceKind
from unlensed.app.frames.stack import Stack
from unlensed.app.frames.wavelengths import references_by_wavelength
from unlensed.app.modalities.given import Given
from unlensed.reconstruction.colour.crosstalk import measured_crosstalk, own_plane


@dataclass(frozen=True)
class Referenced:
    frames: list[np.ndarray]
    """Those that have references of their own are made to fit the first one's."""
    dark: np.ndarray | None
    background: np.ndarray | None
    crosstalk: tuple[float, ...] = ()
    """If the backgrounds show it, as each was taken under one of the lights that shine at once."""


def with_references(
    stack: Stack,
    frames: list[np.ndarray],
    given: Given,
    black_level: float,
    colours_um: Sequence[float],
) -> Referenced:
    at_once = bool(colours_um) and not stack.in_turn
    own_darks = None if at_once else references_by_wavelength(stack, "dark", given.dark, colours_um)
    darks = _for_each_frame(stack, "dark", given.dark, own_darks)
    own = references_by_wavelength(stack, "background", given.background, colours_um)
    if own and at_once:
        lit, black = [own[each] for each in colours_um], darks[0] if darks else black_level
        if lit[0].ndim != frames[0].ndim:
            raise ValueError("to show the crosstalk, each light's background must be in colour")
        crosstalk = measured_crosstalk(lit, stack.bayer, black)
        together = np.sum(lit, 0) - 2 * _like(frames[0], np.asarray(black, np.float32))
        return Referenced(frames, darks[0] if darks else None, together, crosstalk)
    if given.median_background:
        backgrounds = [image.still() for image in stack.images if image.still]
        if not backgrounds:
            raise ValueError("a median background needs a movie or a time-lapse")
    else:
        backgrounds = _for_each_frame(stack, "background", given.background, own)
    levels = [_like(frames[0], dark) for dark in darks] or [
        np.array(black_level, np.float32)
    ] * len(frames)
    fitted = frames[:1]
    for k, frame in enumerate(frames[1:], 1):
        if any(each[k] is not each[0] for each in (darks, backgrounds) if each):
            frame = frame.astype(np.float32) - levels[k]
            if backgrounds:
                first, its = (backgrounds[n].astype(np.float32) - levels[n] for n in (0, k))
                frame *= np.divide(first, its, out=np.ones_like(its), where=its > 0)
            frame += levels[0]
        fitted.append(frame)
    return Referenced(fitted, darks[0] if darks else None, backgrounds[0] if backgrounds else None)


def _like(frame: np.ndarray, dark: np.ndarray) -> np.ndarray:
    return np.atleast_3d(dark) if frame.ndim == 3 else dark


def _for_each_frame(
    stack: Stack, kind: ReferenceKind, files: Sequence[Path], own: dict[float, np.ndarray] | None
) -> list[np.ndarray]:
    """Each wavelength's own, or else one for all. Empty if there is none."""
    count = len(stack.images)
    if own:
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
