"""Holograms in the window. torch is imported only where a picture is drawn."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from unlensed.app.common.channels import Channel
from unlensed.app.common.fields import to_user, user_fields
from unlensed.app.common.pictures import colours_last
from unlensed.app.common.quantities import LENGTH
from unlensed.app.common.result import Result
from unlensed.app.common.viewport import Viewport
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.display import Comparison, Display, Typed, View
from unlensed.app.modalities.given import Geometry
from unlensed.app.modalities.holography.colour import PICTURE, each_colour
from unlensed.app.modalities.holography.results import AMPLITUDE, grid_of, on_grid
from unlensed.app.modalities.holography.viewport import Cutter, part_to_focus
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.modalities.records import Record
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.colour.holograms import ColourHolograms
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
_COLOUR_VIEWS: dict[str, tuple[str, int | None]] = {
    PICTURE.name: ("amplitude", None),
    **{
        f"{name} {colour}": (name, number)
        for name in ("amplitude", "phase", "optical path")
        for number, colour in enumerate(COLOURS)
    },
    "all in focus": ("all in focus", None),
}
"""Each is one of the plain views, of one colour or of all three."""
_PIXELS_SHOW = 2  # screen pixels to one of the frame's
_DEFAULT_DEPTH_SHARE = 0.25  # of the distance
_OVERVIEW = "This overview is of binned pixels. Zoom in or save it to measure."


class AboutHolograms(Geometry):
    dark: Path | None = Field(None, description="A frame without light")
    background: Path | None = Field(None, description="A frame without the sample, or median")


def _prefill(stack: Stack) -> Typed:
    if optics := stack.optics:
        stated = optics.model_dump(exclude_defaults=True) | {"medium_index": optics.medium_index}
        listed = ", ".join(map(LENGTH.format, stack.colours_um))
        return to_user(Optics(**stated)) | ({"wavelength": listed} if listed else {})
    return {"pitch": LENGTH.format(stack.pitch_um)} if stack.pitch_um else {}


def _stand_in(saved: Comparison, record: Record) -> Holograms:
    step = record["settings"].get("upsample", 1)
    distances_um = (record.get("given_distances_um") or record["distances_um"])[:1]
    planes, optics = saved.planes[:, ::step, ::step], Optics(**record["optics"])
    if colours_um := record.get("colours_um"):
        picture = colours_last(planes[: len(COLOURS)])
        return ColourHolograms([picture], distances_um, optics, colours_um=tuple(colours_um))
    return Holograms([planes[0]], distances_um, optics)


def _finer(holograms: Holograms, recipe: Recipe, zoom: float) -> Recipe | None:
    """Twice the pixels each way, once the frames' own show as squares."""
    if zoom < _PIXELS_SHOW or len(holograms.frames) < 2 or recipe.settings.get("upsample", 1) > 1:
        return None
    method = holograms.default_method(len(holograms.frames))
    is_usual = recipe.method == method and recipe.settings.get("solver") != "classic"
    kept = recipe.settings if is_usual else {}
    return recipe.model_copy(update={"method": method, "settings": kept | {"upsample": 2}})


def _best_view(solved: Reconstruction) -> str:
    """Phase for a clear sample, which its amplitude barely shows."""
    if not solved.reliable or solved.planes.ndim > 3:
        return ""
    step = max(max(solved.shape) // 256, 1)
    sample = Reconstruction(solved.planes[:, ::step, ::step])
    amplitude = sample.amplitude  # phase is only noise where it is dark
    return "phase" if (amplitude * sample.phase).std() > 2 * amplitude.std() else ""


def _own_views(holograms: Holograms) -> tuple[str, ...]:
    return tuple(_COLOUR_VIEWS) if isinstance(holograms, ColourHolograms) else ()


def _draw(holograms: Holograms, solved: Reconstruction, view: View, monitor: Monitor) -> Result:
    """One picture of the visible part, which alone is copied from the device."""
    viewport = view.viewport
    assert viewport
    finer, frame_pitch_um = max(solved.shape[1] // holograms.shape[1], 1), holograms.sample_pitch_um
    left, top = (at * frame_pitch_um / viewport.binning for at in viewport.box[:2])
    place = {"pitch_um": frame_pitch_um / finer, "origin_um": (left, top)}
    grid = grid_of(holograms, solved).model_copy(update=place)
    rows, columns = _scaled(viewport.inner, finer)

    def values_of(name: str, field: Reconstruction, light: Optics) -> np.ndarray:
        optics = on_grid(light, grid)
        if name == "all in focus":
            from unlensed.reconstruction.holography.depth import all_in_focus

            span_um = view.extras.depth_span_um or _DEFAULT_DEPTH_SHARE * holograms.distances_um[0]
            offsets_um = view.extras.model_copy(update={"depth_span_um": span_um}).depth_offsets_um
            field, _ = all_in_focus(field, optics, offsets_um, monitor)
        visible = Reconstruction(field.planes[..., rows, columns])
        values = visible.amplitude if name in ("amplitude", "all in focus") else visible.phase
        if name == "unwrapped phase":
            return remove_tilt(unwrap(values))
        return optical_path_nm(values, optics.wavelength_um) if name == "optical path" else values

    if isinstance(holograms, ColourHolograms):
        shown = view.name if view.name in _COLOUR_VIEWS else PICTURE.name
        (name, colour), fields = _COLOUR_VIEWS[shown], each_colour(solved)
        planes = [
            values_of(name, fields[k], holograms.optics_in(k))
            for k in (range(len(fields)) if colour is None else [colour])
        ]
        channel = (PICTURE if colour is None else _VIEWS[name]).model_copy(update={"name": shown})
        values = np.square(planes) if colour is None else planes[0]
    else:
        channel = _VIEWS.get(view.name, AMPLITUDE)
        values = values_of(channel.name, solved, holograms.optics)
    spoilt = solved.reliable and viewport.binning > 1
    return Result(
        {channel: values},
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
    """Amplitude and phase in the viewport's cut. A plain grey image is taken as an amplitude."""
    assert viewport
    shape, (height, width) = holograms.shape, other.planes.shape[1:]
    finer = max(width // shape[1], 1) if other.channels else 1
    if (height, width) != (finer * shape[0], finer * shape[1]):
        raise ValueError(
            f"{other.name} is {width} × {height}, but the frame is {shape[1]} × {shape[0]}"
        )
    part = other.planes[:, *_scaled((viewport.rows, viewport.columns), finer)]
    named, in_colour = dict(zip(other.channels, part, strict=False)), bool(_own_views(holograms))

    def field_in(colour: str) -> np.ndarray:
        for ending in (f" {colour}", ""):
            if f"amplitude{ending}" in named:
                return np.asarray(
                    named[f"amplitude{ending}"] * np.exp(1j * named[f"phase{ending}"])
                )
        if in_colour and len(part) == len(COLOURS):  # a picture, in linear light
            return np.asarray(np.sqrt(part[COLOURS.index(colour)].clip(0) / (part.max() or 1)))
        return np.asarray(part.mean(0))

    fields = [
        _resized(field_in(colour), lambda x: binned(x, viewport.binning))
        for colour in (COLOURS if in_colour else ["green"])
    ]
    return _polar(np.stack(fields) if in_colour else fields[0])


def _draw_comparison(
    holograms: Holograms, planes: np.ndarray, like: Result | None, view: View, monitor: Monitor
) -> Result:
    """On the pixels of the picture that it is beside, so that the two can be scored."""
    drawn = _draw(holograms, Reconstruction.of(*planes), view, monitor)
    if like is None or like.grid.step == drawn.grid.step:
        return drawn
    field, scale = planes[0] * np.exp(1j * planes[1]), drawn.grid.step / like.grid.step
    resize = partial(cv2.resize, dsize=None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    each = [_resized(one, resize) for one in field.reshape(-1, *field.shape[-2:])]
    resized = _polar(np.stack(each) if field.ndim == 3 else each[0])
    return _draw(holograms, Reconstruction.of(*resized), view, monitor)


def _resized(field: np.ndarray, resize: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    real, imaginary = (
        resize(np.ascontiguousarray(x, np.float32)) for x in (field.real, field.imag)
    )
    return np.asarray(real + 1j * imaginary)


def _polar(field: np.ndarray) -> np.ndarray:
    return np.stack([abs(field), np.angle(field)])


def _prepare(device: str) -> None:
    from unlensed.reconstruction.holography.retrieval import load_networks

    load_networks(device)


HOLOGRAM_DISPLAY = Display[Holograms](
    form=AboutHolograms,
    prefill=_prefill,
    kept=(*(field.key for field in user_fields(Optics)), "crosstalk"),
    stand_in=_stand_in,
    views=tuple(_VIEWS),
    own_views=_own_views,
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
    prepare=_prepare,
)
