"""Cutting each plate's region out of a bench's frames and their references."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unlensed.app.frames.stack import Exposure
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.image_files.mosaics import shifted
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.core.binning import binned
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.core.saturation import saturated_share
from unlensed.reconstruction.fza.corrections import Corrections
from unlensed.reconstruction.fza.shadows import Shadows


@dataclass(frozen=True)
class Sensor:
    """How frames were read, and their references."""

    capture: Capture
    pitch_um: float
    bayer: str | None = None
    full_scale: float = math.inf
    black: np.ndarray | None = None
    """With the screen black or the light off."""
    flat: np.ndarray | None = None
    flat_is_whole: bool = True
    """Whether it is of the whole, unbinned sensor rather than like the frames."""

    def flat_for(self, shape: Sequence[int]) -> np.ndarray | None:
        if (flat := self.flat) is None or not self.flat_is_whole:
            return flat
        whole, flat = flat.shape, binned(flat, self.capture.binning)
        flat = flat[self.capture.region.slices] if self.capture.region else flat
        if flat.shape[:2] != tuple(shape):
            raise ValueError(
                f"the bench's flat field of {whole[1]} × {whole[0]} pixels is not of this sensor"
            )
        return flat


def cut_out(
    exposures: Sequence[Exposure], sensor: Sensor, fza: FzaBench, psfs: Sequence[np.ndarray] | None
) -> Shadows:
    """Of the phases that there are exposures of. Colour needs all three lights.

    A mask's own black exposure takes the place of the sensor's.
    """
    capture, bayer = sensor.capture, sensor.bayer
    regions, side = fza.regions(capture, exposures[0].shape), fza.side_in(capture)
    if fza.bin % capture.binning or (psfs and capture.binning > 1):
        raise ValueError(
            f"the camera bins by {capture.binning}; that must divide the FZA bin of "
            f"{fza.bin}, and be 1 with measured PSFs"
        )
    frames = [(each, each.read()) for each in exposures]
    by_phase = [
        {each.light: pixels for each, pixels in frames if each.mask in (None, index)}
        for index in range(len(regions))
    ]
    blacks = [own.pop("black", sensor.black) for own in by_phase]
    has_black = any(black is not None for black in blacks)
    coloured = any(set(COLOURS) <= own.keys() for own in by_phase)
    kept = [k for k, own in enumerate(by_phase) if (len(own) == len(COLOURS) if coloured else own)]
    parts = [np.s_[top : top + side, left : left + side] for top, left, _ in regions]

    def planes(index: int) -> list[np.ndarray]:
        own = by_phase[index]
        whole = [own[colour] for colour in COLOURS] if coloured else [[*own.values()][-1]]
        return [each[parts[index]] for each in whole]

    def region(index: int) -> np.ndarray:
        own = planes(index)
        if has_black:
            floor = fza.black_level if (black := blacks[index]) is None else black[parts[index]]
            own = [np.subtract(plane, floor, dtype=np.float32) for plane in own]
        return np.dstack([one_channel(x, mosaic(index)) for x in own]) if coloured else own[0]

    def mosaic(index: int) -> str | None:
        return bayer and shifted(bayer, *regions[index][:2])

    def flat_part(flat: np.ndarray, index: int) -> np.ndarray:
        part = flat[parts[index]] - np.float32(fza.black_level * has_black)
        return one_channel(part, mosaic(index)) if coloured else part

    def saturated(index: int) -> float:
        return max(saturated_share(plane, sensor.full_scale) for plane in planes(index))

    flat = sensor.flat_for(exposures[0].shape)
    plate = fza.plain.picked(kept)
    at_calibration = {"distance_um": fza.calibrated_at_um or fza.distance_um}
    return Shadows(
        [region(index) for index in kept],
        sensor.pitch_um * capture.binning,
        plate if psfs else plate.model_copy(update=at_calibration),
        fza.bin // capture.binning,
        0.0 if has_black else fza.black_level,
        [regions[index][2] for index in kept],
        _of_phases(psfs, kept, len(regions)) if psfs else None,
        [str(mosaic(index)) for index in kept] if bayer and not coloured else None,
        flats=None if flat is None else [flat_part(flat, index) for index in kept],
        corners_px=[regions[index][:2] for index in kept],
        corrections=_corrections(fza, kept, in_turn=coloured),
        saturated_shares=[saturated(index) for index in kept] if has_black else None,
    ).focused_at(fza.distance_um)


def _of_phases(psfs: Sequence[np.ndarray], kept: list[int], count: int) -> list[np.ndarray]:
    """Of each depth, if there are several."""
    starts = range(0, max(len(psfs) - count, 0) + 1, count)
    return [psfs[(start + index) % len(psfs)] for start in starts for index in kept]


def _corrections(fza: FzaBench, kept: list[int], *, in_turn: bool) -> Corrections:
    """Colours that are shown in turn do not mix, and each exposure counts all the pixels."""
    corrections = fza.corrections
    known = len(fza.scales) == len(fza.phases_deg)
    corrections = corrections.changed(scales=tuple(fza.scales[k] for k in kept if known))
    if in_turn and fza.colour_matrix:
        gains = np.reshape(fza.colour_matrix, (3, 3)).sum(0)
        return corrections.changed(colour_matrix=tuple(np.diag(gains).flatten().tolist()))
    return corrections
