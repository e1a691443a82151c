"""A picture of the objects with their outlines, to judge a measurement by."""

from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from unlensed.app.common.pictures import display_levels, round_length_um, to_bytes
from unlensed.app.common.quantities import LENGTH
from unlensed.reconstruction.analysis.objects import Objects

COUNTED, MARKED = (20, 170, 255), (255, 150, 40)
"""Blue and orange, which all eyes tell apart."""
_LEAST_SIDE_PX, _MOST_SIDE_PX = 1100, 2304
_LEAST_WHITE_RAD = 0.2
_MOST_NUMBERED, _SUBPIXEL_BITS = 150, 4
_WHITE, _FONT = (255, 255, 255), cv2.FONT_HERSHEY_SIMPLEX


def edge_of(outline: np.ndarray) -> np.ndarray:
    """An outline runs through the outermost pixels' centres; the edge is half a pixel further."""
    outward = outline - (outline.min(0) + outline.max(0)) / 2
    return np.asarray(outline + 0.5 * outward / np.hypot(*outward.T).clip(1)[:, None])


def shades_of(objects: Objects) -> np.ndarray:
    """Their picture as bytes. An empty field's noise is not stretched."""
    return to_bytes(objects.picture, (0, max(display_levels(objects.picture)[1], _LEAST_WHITE_RAD)))


def write_overlay(path: Path, objects: Objects, pitch_um: float) -> None:
    longest = max(objects.picture.shape)
    scale = np.clip(longest, _LEAST_SIDE_PX, _MOST_SIDE_PX) / longest
    grey = shades_of(objects)
    way = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    rgb = cv2.cvtColor(cv2.resize(grey, None, None, scale, scale, way), cv2.COLOR_GRAY2RGB)
    table, few = objects.table, len(objects) <= _MOST_NUMBERED
    for number, outline, counted in zip(
        table["id"], objects.outlines, table["counted"], strict=True
    ):
        corners = ((edge_of(outline) if scale > 1 else outline) + 0.5) * scale - 0.5
        points = (corners * 2**_SUBPIXEL_BITS).astype(np.int32)
        colour = COUNTED if counted else MARKED
        cv2.polylines(rgb, [points], True, colour, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
        if few:
            place = int(corners[:, 0].max()) + 2, int(corners[:, 1].min()) + 4
            cv2.putText(rgb, str(number), place, _FONT, 0.4, colour, 1, cv2.LINE_AA)
    path.write_bytes(imagecodecs.png_encode(_with_legend(rgb, pitch_um / scale), level=1))


def _with_legend(rgb: np.ndarray, pitch_um: float) -> np.ndarray:
    """In a strip below, where it hides nothing."""
    width, line = rgb.shape[1], max(rgb.shape[1] // 36, 12)
    strip = np.full((2 * line, width, 3), 32, np.uint8)
    length_um = round_length_um(width * pitch_um / 4)
    end = line + round(length_um / pitch_um)
    strip[line - line // 8 : line + line // 8, line:end] = _WHITE
    for text, left, colour in (
        (LENGTH.format(length_um).replace("µ", "u"), end + line // 2, _WHITE),
        ("counted", width // 2, COUNTED),
        ("at the edge or unreliable", 13 * width // 20, MARKED),
    ):
        cv2.putText(strip, text, (left, 5 * line // 4), _FONT, line / 44, colour, 1, cv2.LINE_AA)
    return np.vstack([rgb, strip])
