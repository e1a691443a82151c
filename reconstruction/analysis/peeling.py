"""Moving objects from their own depths into one plane.

Each is refocused and cut out, and its rings are taken from the rest, the strongest first.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from unlensed.reconstruction.analysis.object_focus import SURE, own_focus
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.segmentation import weighted_median
from unlensed.reconstruction.analysis.survey import Survey
from unlensed.reconstruction.analysis.unwrapping import unwrapped
from unlensed.reconstruction.core.compute import choose_device, upload
from unlensed.reconstruction.holography.depth import depth_stack
from unlensed.reconstruction.result import Reconstruction

# Set on simulated clear and dark objects within 250 µm of a plane.
_MOST_ROUNDS, _MOST_STEPS, _SCANNED_PLANES = 4, 4, 24
_PATIENCE = 12  # so many more failures than moves show a sample that is cluttered, not deep
_SHARP = 0.8  # a clarity
_FAINTEST = 0.005  # of the usual object's strength
_STILL_THERE = 0.6  # of its light, once stronger objects are taken out
_CUT_AT, _BRIGHTEST = 0.3, 1.35  # of its peak; an amplitude, as no object makes light
_RINGS = 0.6  # of the reach of the finest ones
_Box = tuple[slice, slice]


@dataclass(frozen=True)
class _InFocus:
    around: _Box
    field: np.ndarray
    mask: np.ndarray
    offset_um: float
    clarity: float


class Peeler:
    def __init__(self, survey: Survey, span_um: tuple[float, float], device: str) -> None:
        self._survey, self._span_um, self._device = survey, span_um, device
        self._patience = _PATIENCE
        self._like, self._rest = survey.image, survey.image.field()
        self.offsets_um = np.zeros(self._like.shape, np.float32)
        """By which each pixel has been refocused."""
        sharp = (survey.focus.clarity > _SHARP) & ~(survey.at_edge | survey.blurred | survey.ringed)
        mask = np.append(False, sharp)[survey.segments.labels]
        self._taken = (self._rest - 1) * self._widened(mask.view(np.uint8), 0)
        self._rest -= self._taken

    def run(self, pause: Callable[[], None]) -> Survey:
        """The survey of the plane that then holds them all."""
        strengths = self._survey.focus.strengths
        faintest = _FAINTEST * weighted_median(strengths, strengths)
        if not self._round(self._survey, faintest, pause):
            return self._survey
        for _ in range(1, _MOST_ROUNDS):
            if self._patience < 0 or not self._round(self._surveyed(self._rest), faintest, pause):
                break
        return self._surveyed(self._rest + self._taken)

    def _surveyed(self, field: np.ndarray) -> Survey:
        return Survey.of(self._like.with_field(field), self._span_um)

    def _round(self, survey: Survey, faintest: float, pause: Callable[[], None]) -> bool:
        """Returns whether any object was moved."""
        focus, blurred, before = survey.focus, survey.blurred, abs(self._rest - 1)
        wanted = np.flatnonzero((blurred | survey.ringed) & (focus.strengths > faintest))
        moved = False
        for index in wanted[np.argsort(-focus.strengths[wanted])]:
            pause()
            top, left, bottom, right = survey.segments.inside.boxes[index]
            box = np.s_[top:bottom, left:right]
            if abs(self._rest[box] - 1).sum() < _STILL_THERE * before[box].sum():
                continue
            best = self._followed(box, focus.offsets_um[index]) if blurred[index] else None
            if not best or best.clarity < SURE:
                other = self._followed(box, self._scanned_um(box))
                best = other if other and (not best or other.clarity > best.clarity) else best
            if best and abs(best.offset_um) > 2 * self._like.depth_of_field_um:
                self._move(best)
                moved, self._patience = True, self._patience + 1
            else:
                self._patience -= 1
            if self._patience < 0:
                break
        return moved

    def _followed(self, box: _Box, offset_um: float) -> _InFocus | None:
        """Follow the light in this box, from this offset, to an object in focus."""
        like, (near_um, far_um) = self._like, self._span_um
        for _ in range(_MOST_STEPS):
            around = self._around(box, offset_um)
            field = refocused(self._rest[around], like, offset_um, self._device)
            corner = around[0].start, around[1].start
            mask = self._strongest(field, _grown(box, round(4 * like.blur_px), corner))
            left, top, width, height = cv2.boundingRect(mask)
            own = np.array([[top, left, top + height, left + width]])
            box = _grown(np.s_[top : top + height, left : left + width], 0, np.negative(corner))
            seen = like.with_field(field)
            seen = replace(seen, phase=unwrapped(seen.phase, seen.amplitude))
            focus = own_focus(seen, own, (near_um - offset_um, far_um - offset_um))
            if abs(step_um := float(focus.offsets_um[0])) < 2 * like.depth_of_field_um:
                passive = np.quantile(seen.amplitude[mask > 0], 0.9) < _BRIGHTEST
                found = _InFocus(around, field, mask, offset_um, float(focus.clarity[0]))
                return found if passive and found.clarity > _SHARP else None
            offset_um += step_um
        return None

    def _move(self, found: _InFocus) -> None:
        weights = self._widened(found.mask, min(cv2.boundingRect(found.mask)[2:]) // 8)
        piece = (found.field - 1) * weights
        self._taken[found.around] += piece
        self._rest[found.around] -= refocused(piece, self._like, -found.offset_um, self._device)
        self.offsets_um[found.around][weights > 0.5] = found.offset_um

    def _scanned_um(self, box: _Box) -> float:
        """The offset at which least of the light in this box is brighter than the background."""
        like, offsets_um = self._like, np.linspace(*self._span_um, _SCANNED_PLANES).tolist()
        around = self._around(box, max(map(abs, offsets_um)) / 2)
        near = _grown(box, round(8 * like.blur_px), (around[0].start, around[1].start))
        glows = []
        for planes in _planes(self._rest[around], like, offsets_um, self._device):
            real, imaginary = planes[:, *near]
            excess = (real.hypot(imaginary) - 1).relu_().square_().sum()
            glows.append(excess / ((real - 1).square_() + imaginary.square()).sum())
        return float(offsets_um[int(torch.stack(glows).argmin())])

    def _around(self, box: _Box, offset_um: float) -> _Box:
        """With room for the rings of an object that is so far out of focus."""
        like = self._like
        reach = round(_RINGS * like.optics.margin_px(offset_um, max(like.shape)))
        return _grown(box, reach + round(24 * like.blur_px), (0, 0))

    def _strongest(self, field: np.ndarray, box: _Box) -> np.ndarray:
        """The mask of the object that has the strongest pixel in this box."""
        light = cv2.GaussianBlur(abs(field - 1), (0, 0), self._like.blur_px)
        _, peak, _, (x, y) = cv2.minMaxLoc(light[box])
        mask = (light >= _CUT_AT * peak).view(np.uint8)
        cv2.floodFill(mask, None, (int(x + box[1].start), int(y + box[0].start)), (2,))
        mask = (mask == 2).view(np.uint8)
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return np.asarray(cv2.drawContours(mask, outlines, -1, (1,), cv2.FILLED))

    def _widened(self, mask: np.ndarray, by_px: int) -> np.ndarray:
        """To take in the foot of an object, with a soft edge."""
        blur_px = self._like.blur_px
        side = 2 * (by_px + round(4 * blur_px)) + 1
        wide = cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
        return cv2.GaussianBlur(wide.astype(np.float32), (0, 0), 2 * blur_px)


def refocused(field: np.ndarray, like: SampleImage, offset_um: float, device: str) -> np.ndarray:
    return np.asarray(
        torch.complex(*next(_planes(field, like, [float(offset_um)], device))).cpu().numpy()
    )


def _planes(
    field: np.ndarray, like: SampleImage, offsets_um: list[float], device: str
) -> Iterator[torch.Tensor]:
    planes = upload(np.stack([field.real, field.imag]), choose_device(device))
    return (each.planes for each in depth_stack(Reconstruction(planes), like.optics, offsets_um))


def _grown(box: _Box, by_px: int, corner: tuple[int, int] | np.ndarray) -> _Box:
    """And counted from this corner."""
    rows, columns = (
        slice(max(each.start - by_px - at, 0), each.stop + by_px - at)
        for each, at in zip(box, corner, strict=True)
    )
    return rows, columns
