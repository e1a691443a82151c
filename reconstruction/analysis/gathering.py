"""Bringing objects at any depths into focus in one picture.

The whole picture first goes to the depth of most objects. Each that is still blurred is then
refocused, cut out, and its rings are taken from the rest, the strongest first.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import torch

from unlensed.reconstruction.analysis.object_focus import own_focus
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.segmentation import weighted_median
from unlensed.reconstruction.analysis.survey import Survey
from unlensed.reconstruction.analysis.unwrapping import unwrapped
from unlensed.reconstruction.core.compute import upload
from unlensed.reconstruction.holography.depth import depth_stack
from unlensed.reconstruction.result import Reconstruction

_MOST_SHIFTS, _MOST_ROUNDS, _MOST_STEPS = 2, 4, 4
_WORTH_A_SHIFT, _SHARP = 1.01, 0.8  # a gain, and a clarity
_FAINTEST = 0.005  # of the usual object's strength
_STILL_THERE = 0.6  # of its light, once stronger objects are taken out
_CUT_AT, _BRIGHTEST = 0.3, 1.35  # of its peak; an amplitude, as no object makes light
_RINGS = 0.6  # of the reach of the finest ones
Box = tuple[slice, slice]


def gathered(
    image: SampleImage,
    span_um: tuple[float, float],
    device: torch.device,
    pause: Callable[[], None],
) -> tuple[Survey, np.ndarray]:
    """The survey of that picture, and the offset by which each of its pixels was refocused."""
    first = survey = Survey.of(image, span_um, device)
    plane_um = 0.0
    for _ in range(_MOST_SHIFTS):
        if not (shift_um := _common_offset_um(survey)):
            break
        pause()
        plane_um += shift_um
        around_um = span_um[0] - plane_um, span_um[1] - plane_um
        moved = _refocused(_field_of(first.image), image, plane_um, device)
        survey = Survey.of(_image_of(moved, image), around_um, device)
    if not survey.blurred.any():
        return survey, np.broadcast_to(np.float32(plane_um), image.shape)
    peeler = _Peeler(survey, (span_um[0] - plane_um, span_um[1] - plane_um), device)
    return peeler.run(pause), peeler.offsets_um + plane_um


def _common_offset_um(survey: Survey) -> float:
    """Or 0, if the objects would hardly gain from it."""
    focus, usable = survey.focus, survey.has_focus
    if not usable.any():
        return 0.0
    weights = np.sqrt(focus.strengths[usable])
    offset_um, gain = (weighted_median(x[usable], weights) for x in (focus.offsets_um, focus.gains))
    return offset_um * (gain > _WORTH_A_SHIFT and abs(offset_um) > survey.image.depth_of_field_um)


class _Peeler:
    def __init__(self, survey: Survey, span_um: tuple[float, float], device: torch.device) -> None:
        self._survey, self._span_um, self._device = survey, span_um, device
        self._like, self._rest = survey.image, _field_of(survey.image)
        self.offsets_um = np.zeros(self._like.shape, np.float32)
        sharp = (survey.focus.clarity > _SHARP) & survey.has_focus & ~survey.blurred
        mask = np.append(False, sharp)[survey.segments.labels]
        self._taken = (self._rest - 1) * self._widened(mask.view(np.uint8), 0)
        self._rest -= self._taken

    def run(self, pause: Callable[[], None]) -> Survey:
        survey = self._survey
        faintest = _FAINTEST * weighted_median(survey.focus.strengths, survey.focus.strengths)
        for number in range(_MOST_ROUNDS):
            if number:
                survey = self._surveyed(self._rest)
            focus, before, found = survey.focus, abs(self._rest - 1), False
            wanted = np.flatnonzero(survey.blurred & (focus.strengths > faintest))
            for index in wanted[np.argsort(-focus.strengths[wanted])]:
                pause()
                top, left, bottom, right = survey.segments.inside.boxes[index]
                box = np.s_[top:bottom, left:right]
                if abs(self._rest[box] - 1).sum() > _STILL_THERE * before[box].sum():
                    found |= self._take(box, focus.offsets_um[index])
            if not found:
                break
        return self._surveyed(self._rest + self._taken)

    def _surveyed(self, field: np.ndarray) -> Survey:
        return Survey.of(_image_of(field, self._like), self._span_um, self._device)

    def _take(self, box: Box, offset_um: float) -> bool:
        """Follow the light in this box to an object in focus, and move that out of the rest."""
        like, (near_um, far_um) = self._like, self._span_um
        for _ in range(_MOST_STEPS):
            reach = round(_RINGS * like.optics.margin_px(offset_um, max(like.shape)))
            around = _grown(box, reach + round(24 * like.blur_px), (0, 0))
            field = _refocused(self._rest[around], like, offset_um, self._device)
            corner = around[0].start, around[1].start
            mask = self._strongest(field, _grown(box, round(4 * like.blur_px), corner))
            left, top, width, height = cv2.boundingRect(mask)
            own = np.array([[top, left, top + height, left + width]])
            box = _grown(np.s_[top : top + height, left : left + width], 0, np.negative(corner))
            seen = _image_of(field, like)
            seen = replace(seen, phase=unwrapped(seen.phase, seen.amplitude))
            focus = own_focus(seen, own, (near_um - offset_um, far_um - offset_um), self._device)
            if abs(step_um := float(focus.offsets_um[0])) < 2 * like.depth_of_field_um:
                break
            offset_um += step_um
        else:
            return False
        if focus.clarity[0] < _SHARP or np.quantile(seen.amplitude[mask > 0], 0.9) > _BRIGHTEST:
            return False
        weights = self._widened(mask, min(width, height) // 8)
        piece = (field - 1) * weights
        self._taken[around] += piece
        self._rest[around] -= _refocused(piece, like, -offset_um, self._device)
        self.offsets_um[around][weights > 0.5] = offset_um
        return True

    def _strongest(self, field: np.ndarray, box: Box) -> np.ndarray:
        """The mask of the object that has the strongest pixel in this box."""
        light = cv2.GaussianBlur(abs(field - 1), (0, 0), self._like.blur_px)
        _, peak, _, (x, y) = cv2.minMaxLoc(light[box])
        mask = (light >= _CUT_AT * peak).view(np.uint8)
        cv2.floodFill(mask, None, (int(x + box[1].start), int(y + box[0].start)), (2,))
        mask = (mask == 2).view(np.uint8)
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return cv2.drawContours(mask, outlines, -1, (1,), cv2.FILLED)

    def _widened(self, mask: np.ndarray, by_px: int) -> np.ndarray:
        """To take in the foot of an object, with a soft edge."""
        blur_px = self._like.blur_px
        side = 2 * (by_px + round(4 * blur_px)) + 1
        wide = cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
        return cv2.GaussianBlur(wide.astype(np.float32), (0, 0), 2 * blur_px)


def _grown(box: Box, by_px: int, corner: tuple[int, int] | np.ndarray) -> Box:
    """And counted from this corner."""
    rows, columns = (
        slice(max(each.start - by_px - at, 0), each.stop + by_px - at)
        for each, at in zip(box, corner, strict=True)
    )
    return rows, columns


def _field_of(image: SampleImage) -> np.ndarray:
    return np.asarray(image.amplitude * (np.cos(image.phase) + 1j * np.sin(image.phase)))


def _image_of(field: np.ndarray, like: SampleImage) -> SampleImage:
    return replace(like, amplitude=abs(field), phase=np.angle(field))


def _refocused(
    field: np.ndarray, like: SampleImage, offset_um: float, device: torch.device
) -> np.ndarray:
    planes = upload(np.stack([field.real, field.imag]), device)
    moved = next(depth_stack(Reconstruction(planes), like.optics, [float(offset_um)]))
    return torch.complex(*moved.planes).cpu().numpy()
