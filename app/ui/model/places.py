"""Lines and boxes on the picture, in the pixels of its saved result."""

from collections.abc import Sequence

import numpy as np

from unlensed.app.common.line import Line
from unlensed.app.common.viewport import Box
from unlensed.app.ui.model.view_model import ViewModel
from unlensed.drivers.camera.protocol import Region


def line_px(model: ViewModel, ends_um: Sequence[tuple[float, float]]) -> Line | None:
    """A line on the picture, in the pixels of a saved result."""
    if not (ends_um and model.picture):
        return None
    places, size = _in_result_px(model, ends_um)
    start, end = np.clip(places - 0.5, 0, size - 1).round(2).tolist()
    return Line(start=start, end=end)


def crop(model: ViewModel, box_um: Box) -> Region | None:
    """The part of a saved result that lies in this box of the pane, unless that is all."""
    if not model.picture:
        return None
    if not model.on_sensor:  # the result goes on beyond its picture
        lit = model.picture_box_um
        box_um = (*np.maximum(box_um, lit)[:2], *np.minimum(box_um, lit)[2:])
    places, size = _in_result_px(model, [box_um[:2], box_um[2:]])
    left, top, right, bottom = np.clip(places.round(), 0, size).astype(int).ravel().tolist()
    width, height = right - left, bottom - top
    if min(width, height) <= 0 or (width, height) == tuple(size):
        return None
    return Region(x=left, y=top, width=width, height=height)


def _in_result_px(
    model: ViewModel, points_um: Sequence[Sequence[float]]
) -> tuple[np.ndarray, np.ndarray]:
    """Two points of the pane, and the width and height of the result that they count in."""
    assert model.scene and model.picture
    (x0, y0), (x1, y1) = points_um
    if model.on_sensor:
        places = np.reshape(model.scene.to_px((x0, y0, x1, y1)), (2, 2))
        return places * model.fineness, np.array(model.scene.pixels.shape[1::-1]) * model.fineness
    size = np.array(model.picture.whole_shape[::-1])  # the picture is the middle of the result
    margins = (size - model.picture.values.shape[1::-1]) / 2
    from_corner_um = np.subtract(points_um, model.picture.grid.origin_um)
    return from_corner_um / model.picture.pitch_um + margins, size
