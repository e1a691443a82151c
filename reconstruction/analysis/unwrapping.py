"""Unwrapping phase object by object, as a whole frame takes seconds and spreads each mistake."""

import cv2
import numpy as np

from unlensed.reconstruction.core.pixels import sample_pixels
from unlensed.reconstruction.phase import unwrap

_TURN = np.float32(2 * np.pi)
_DARK = 0.4  # of the usual amplitude; phase may do anything below it
_RAISED_RAD, _MOST_RAISED_BORDER = 1.2, 0.75


def unwrapped(phase: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
    """With whole turns added within each object, counted from the background around it."""
    if not (jumps := jumps_of(phase)).any():
        return phase
    level = float(np.angle(np.exp(1j * sample_pixels(phase, 40_000)).mean()))
    if abs(level) > _RAISED_RAD / 2:
        phase = (phase + np.float32(np.pi - level)) % _TURN - np.float32(np.pi)
        jumps = jumps_of(phase)
    dark = amplitude < _DARK * np.median(sample_pixels(amplitude, 40_000))
    raised = (phase > _RAISED_RAD) | (phase < -_RAISED_RAD) | dark
    if _background_wraps(raised):
        return unwrap(phase)
    islands = cv2.dilate(raised.view(np.uint8), np.ones((3, 3), np.uint8))
    whole = phase.copy()
    for contour in cv2.findContours(islands, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        box = np.s_[top : top + height, left : left + width]
        if jumps[box].any():
            inside = np.zeros((height, width), np.uint8)
            cv2.drawContours(inside, [contour], 0, (1,), cv2.FILLED, offset=(-left, -top))
            turns = _turns(phase[box])
            columns, rows = contour[:, 0].T
            shore = turns[rows - top, columns - left][~raised[rows, columns]]
            if len(shore) and (shore == shore[0]).all():
                turns -= shore[0]
            else:  # no unwrapping meets the background all round, so it is taken as one turn high
                turns = (phase[box] < -_RAISED_RAD) & ~dark[box]
            whole[box] += _TURN * inside * turns
    return whole


def jumps_of(phase: np.ndarray) -> np.ndarray:
    """Where a pixel differs by over π from the one below it or to its right."""
    jumps = np.zeros(phase.shape, bool)
    jumps[:-1] = cv2.absdiff(phase[:-1], phase[1:]) > np.pi
    jumps[:, :-1] |= cv2.absdiff(phase[:, :-1], phase[:, 1:]) > np.pi
    return jumps


def _background_wraps(raised: np.ndarray) -> bool:
    """As it does under a tilted wave: then there is no shore to count turns from."""
    sides = raised[0], raised[-1], raised[:, 0], raised[:, -1]
    return sum(side.mean() for side in sides) > _MOST_RAISED_BORDER


def _turns(phase: np.ndarray) -> np.ndarray:
    """Summed along rows, if every path gives the same; otherwise along the most reliable ones."""
    down = np.rint((phase[:-1] - phase[1:]) / _TURN)
    turns = np.zeros_like(phase)
    turns[:, 1:] = np.rint((phase[:, :-1] - phase[:, 1:]) / _TURN)
    turns[1:, 0] = down[:, 0].cumsum()
    turns = turns.cumsum(1)
    if (turns[1:] - turns[:-1] == down).all():
        return turns
    return np.asarray(np.rint((unwrap(np.ascontiguousarray(phase)) - phase) / _TURN))
