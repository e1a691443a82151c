"""Holograms in the window. torch is imported only where a picture is drawn."""

from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from unlensed.app.common.channels import Channel
from unlensed.app.common.fields import to_user, user_fields
from unlensed.app.common.quantities import LENGTH
from unlensed.app.common.result import Result
from unlensed.app.common.viewport import Viewport
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.display import Comparison, Display, Typed, View
from unlensed.app.modalities.given import Geometry
from unlensed.app.modalities.holography.results import AMPLITUDE, at_the_sample, grid_of
from unlensed.app.modalities.holography.viewport import Cutter, part_to_focus
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.modalities.records import Record
from unlensed.reconstruction.core.binning import binned
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.phase import optical_path_nm, remove_tilt, unwrap
from unlensed.reconstruction.result import Monitor, Reconstruction

_VIEWS = {
    "amplitude": Channel(name="amplitude"),
    "phase": Channel(name="phase", unit="rad", wrapped=True),
    "unwrapped phase": Channel(name="unwrapped phase", unit="rad"),
    "optical path": Channel(name="optical path", unit="nm"),
    "all in focus": Channel(name="all in focus"),
}
_PIXELS_SHOW = 2  # screen pixels to one of the frame's
_DEFAULT_DEPTH_SHARE = 0.25  # of the distance
_OVERVIEW = "This overview is of binned pixels. Zoom in or save it to measure."


class AboutHolograms(Geometry):
    dark: Path | None = Field(None, description="A frame without light")
    background: Path | None = Field(None, description="A frame without the sample, or median")


def _prefill(stack: Stack) -> Typed:
    if optics := stack.optics:
        stated = optics.model_dump(exclude_defaults=True) | {"medium_index": optics.medium_index}
        return to_user(Optics(**stated))
    return {"pitch": LENGTH.format(stack.pitch_um)} if stack.pitch_um else {}


def _stand_in(saved: Comparison, record: Record) -> Holograms:
    step = record["settings"].get("upsample", 1)
    distances_um = (record.get("given_distances_um") or record["distances_um"])[:1]
    return Holograms([saved.planes[0, ::step, ::step]], distances_um, Optics(**record["optics"]))


def _finer(holograms: Holograms, recipe: Recipe, zoom: float) -> Recipe | None:
    """Twice the pixels each way, once the frames' own show as squares."""
    if zoom < _PIXELS_SHOW or len(holograms.frames) < 2 or recipe.settings.get("upsample", 1) > 1:
        return None
    method = holograms.default_method(len(holograms.frames))
    kept = recipe.settings if recipe.method == method else {}
    return recipe.model_copy(update={"method": method, "settings": kept | {"upsample": 2}})


def _best_view(solved: Reconstruction) -> str:
    """Phase for a clear sample, which its amplitude barely shows."""
    if not solved.reliable or solved.planes.ndim > 3:
        return ""
    step = max(max(solved.shape) // 256, 1)
    sample = Reconstruction(solved.planes[:, ::step, ::step])
    amplitude = sample.amplitude  # phase is only noise where it is dark
    return "phase" if (amplitude * sample.phase).std() > 2 * amplitude.std() else ""


def _draw(holograms: Holograms, solved: Reconstruction, view: View, monitor: Monitor) -> Result:
    """One picture of the visible part, which alone is copied from the device."""
    viewport, field = view.viewport, solved
    assert viewport
    finer, frame_pitch_um = max(solved.shape[1] // holograms.shape[1], 1), holograms.sample_pitch_um
    left, top = (at * frame_pitch_um / viewport.binning for at in viewport.box[:2])
    place = {"pitch_um": frame_pitch_um / finer, "origin_um": (left, top)}
    grid = grid_of(holograms, solved).model_copy(update=place)
    optics = at_the_sample(holograms.optics, grid)
    if view.name == "all in focus":
        from unlensed.reconstruction.holography.depth import all_in_focus

        span_um = view.extras.depth_span_um or _DEFAULT_DEPTH_SHARE * holograms.distances_um[0]
        offsets_um = view.extras.model_copy(update={"depth_span_um": span_um}).depth_offsets_um
        field, _ = all_in_focus(solved, optics, offsets_um, monitor)
    visible = Reconstruction(field.planes[..., *_scaled(viewport.inner, finer)])
    values = visible.amplitude if view.name in ("amplitude", "all in focus") else visible.phase
    if view.name == "unwrapped phase":
        values = remove_tilt(unwrap(values))
    elif view.name == "optical path":
        values = optical_path_nm(values, optics.wavelength_um)
    spoilt = solved.reliable and viewport.binning > 1
    return Result(
        {_VIEWS[view.name]: values},
        grid,
        solved.report,
        (_OVERVIEW, *solved.advice) if spoilt else solved.advice,
        solved.reliable and not spoilt,
    )


def _scaled(part: tuple[slice, slice], factor: int) -> tuple[slice, ...]:
    return tuple(slice(each.start * factor, each.stop * factor) for each in part)


def _cut_comparison(
    other: Comparison, holograms: Holograms, viewport: Viewport | None
) -> np.ndarray:
    """Amplitude and phase in the viewport's cut. A plain image is taken as an amplitude."""
    assert viewport
    shape, (height, width) = holograms.shape, other.planes.shape[1:]
    finer = max(width // shape[1], 1) if AMPLITUDE.name in other.channels else 1
    if (height, width) != (finer * shape[0], finer * shape[1]):
        raise ValueError(
            f"{other.name} is {width} × {height}, but the frame is {shape[1]} × {shape[0]}"
        )
    part = other.planes[:, *_scaled((viewport.rows, viewport.columns), finer)]
    if AMPLITUDE.name in other.channels:
        field = part[0] * np.exp(1j * part[1])
    else:
        field = part.mean(0) / other.planes.mean()
    real, imaginary = (
        binned(np.ascontiguousarray(x), viewport.binning) for x in (field.real, field.imag)
    )
    return np.stack([np.hypot(real, imaginary), np.arctan2(imaginary, real)])


def _draw_comparison(
    holograms: Holograms, planes: np.ndarray, like: Result | None, view: View, monitor: Monitor
) -> Result:
    """On the pixels of the picture that it is beside, so that the two can be scored."""
    drawn = _draw(holograms, Reconstruction.of(*planes), view, monitor)
    if like is None or like.grid.step == drawn.grid.step:
        return drawn
    field = planes[0] * np.exp(1j * planes[1])
    scale = drawn.grid.step / like.grid.step
    real, imaginary = (
        cv2.resize(x, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for x in (np.ascontiguousarray(field.real), np.ascontiguousarray(field.imag))
    )
    resized = Reconstruction.of(np.hypot(real, imaginary), np.arctan2(imaginary, real))
    return _draw(holograms, resized, view, monitor)


HOLOGRAM_DISPLAY = Display[Holograms](
    form=AboutHolograms,
    prefill=_prefill,
    kept=(*(field.key for field in user_fields(Optics)), "crosstalk"),
    stand_in=_stand_in,
    views=tuple(_VIEWS),
    best_view=_best_view,
    finer=_finer,
    draw=_draw,
    on_sensor=True,
    cropper=Cutter,
    part_to_focus=part_to_focus,
    has_metrics=True,
    cut_comparison=_cut_comparison,
    draw_comparison=_draw_comparison,
    weights_method="istaholo",
)
