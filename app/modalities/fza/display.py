"""FZA pictures in the window."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from unlensed.app.common.fields import to_user, user_fields
from unlensed.app.common.quantities import LENGTH
from unlensed.app.common.result import Result
from unlensed.app.common.viewport import Viewport
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.display import Comparison, Display, Typed, View
from unlensed.app.modalities.fza.results import grid_of, image_channel
from unlensed.app.modalities.fza.setup import FzaBench, FzaOptions
from unlensed.app.modalities.records import Record
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.tones import after_one_gain, light_of
from unlensed.reconstruction.result import Image, Monitor

_LIT_SHARE, _FULL_SCALES = 0.99, (1, 255, 65535)


class AboutShadows(FzaOptions):
    pitch_um: float | None = Field(None, description="Between pixel centres, before binning")
    psf: Path | None = Field(None, description="Measured PSFs, a page for each phase")
    background: Path | None = Field(None, description="The screen black, a page for each phase")
    flat: Path | None = Field(None, description="Even light with no mask, a page for each phase")


def _prefill(stack: Stack) -> Typed:
    """An FZA run's calibration. It has its own PSF and flat field, so their paths are left out."""
    if stack.profile and isinstance(stack.profile.setup, FzaBench):
        return to_user(stack.profile.setup) | {"psf": "", "flat": ""}
    return {"pitch": LENGTH.format(stack.pitch_um)} if stack.pitch_um and not stack.profile else {}


def _stand_in(saved: Comparison, record: Record) -> Shadows:
    frame, plate = saved.planes.mean(0), record["plate"] and Plate(**record["plate"])
    pitch_um = record["pitch_um"] and record["pitch_um"] * record["bin"]
    if plate:
        return Shadows([frame] * len(plate.phases_deg), pitch_um, plate)
    return Shadows([frame], pitch_um, psfs=[frame])


def _draw(shadows: Shadows, solved: Image, view: View, monitor: Monitor) -> Result:
    """The middle of the picture, which alone can hold light."""
    drawn = _picture(shadows, solved.pixels[:, *shadows.lit])
    return replace(drawn, report=solved.report, advice=solved.advice, reliable=solved.reliable)


def _picture(shadows: Shadows, lit: np.ndarray) -> Result:
    channel = image_channel(len(lit)).model_copy(update={"name": "picture", "unit": "counts"})
    return Result({channel: lit}, grid_of(shadows, lit.shape[1:]))


def _cut_comparison(other: Comparison, shadows: Shadows, viewport: Viewport | None) -> np.ndarray:
    """The object's square. An image fills it, unless it is a whole frame with a black rim."""
    if "phase" in other.channels:
        raise ValueError(f"{other.name} is a holographic result, not a picture")
    if other.planes.shape[1:] == shadows.shape:
        lit = other.planes[:, *shadows.lit]
        if other.channels or np.square(lit).sum() >= _LIT_SHARE * np.square(other.planes).sum():
            return lit
    size = shadows.support[::-1]
    return np.stack([cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in other.planes])


def _draw_comparison(
    shadows: Shadows, planes: np.ndarray, like: Result | None, view: View, monitor: Monitor
) -> Result:
    """A file has units of its own, so it gets one gain.

    It may hold light, or what a display was given. It is taken as the one nearer to the picture.
    """
    if like is None:
        return _picture(shadows, planes)
    ((channel, picture),) = like.channels.items()
    if len(planes) != len(picture):
        planes = np.repeat(planes.mean(0, keepdims=True), len(picture), 0)
    full_scale = next((each for each in _FULL_SCALES if planes.max() <= each), planes.max())
    readings = planes, light_of(planes / full_scale, shadows.corrections.tone_curve)
    scaled = (after_one_gain(x, picture) for x in readings)
    return Result({channel: min(scaled, key=lambda x: np.square(x - picture).sum())}, like.grid)


PICTURE_DISPLAY = Display[Shadows](
    files_are="FZA, one for each phase",
    tag="FZA",
    form=AboutShadows,
    prefill=_prefill,
    kept=tuple(field.key for field in user_fields(AboutShadows)),
    stand_in=_stand_in,
    fixed_by_a_run=("pitch",),
    draw=_draw,
    cut_comparison=_cut_comparison,
    draw_comparison=_draw_comparison,
    weights_method="mldm-ii",
)
