"""Holograms in the window. torch is imported only where a picture is drawn."""

from pathlib import Path

import numpy as np
from pydantic import Field

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.fields import to_user
from unlensed.app.common.quantities import LENGTH
from unlensed.app.common.result import Result
from unlensed.app.common.viewport import Viewport
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.display import Comparison, Display, Typed, View
from unlensed.app.modalities.given import Geometry
from unlensed.app.modalities.holography.results import AMPLITUDE
from unlensed.app.modalities.holography.viewport import Cutter, part_to_focus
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
_DEFAULT_DEPTH_SHARE = 0.25  # of the distance
_OVERVIEW = "This overview is of binned pixels. Zoom in or save it to measure."


class AboutHolograms(Geometry):
    dark: Path | None = Field(None, description="A frame without light")
    background: Path | None = Field(None, description="A frame without the sample, or median")


def _prefill(stack: Stack) -> Typed:
    if optics := stack.optics:
        return to_user(Optics(**dict(optics)))
    return {"pitch": LENGTH.format(stack.pitch_um)} if stack.pitch_um else {}


def _stand_in(saved: Comparison, record: Record) -> Holograms:
    return Holograms([saved.planes[0]], record["distances_um"][:1], Optics(**record["optics"]))


def _draw(holograms: Holograms, solved: Reconstruction, view: View, monitor: Monitor) -> Result:
    """One picture of the visible part, which alone is copied from the device."""
    optics, viewport, field = holograms.optics, view.viewport, solved
    assert viewport
    if view.name == "all in focus":
        from unlensed.reconstruction.holography.depth import all_in_focus

        span_um = view.extras.depth_span_um or _DEFAULT_DEPTH_SHARE * holograms.distances_um[0]
        offsets_um = view.extras.model_copy(update={"depth_span_um": span_um}).depth_offsets_um
        field, _ = all_in_focus(solved, optics, offsets_um, monitor)
    visible = Reconstruction(field.planes[:, *viewport.inner])
    values = visible.amplitude if view.name in ("amplitude", "all in focus") else visible.phase
    if view.name == "unwrapped phase":
        values = remove_tilt(unwrap(values))
    elif view.name == "optical path":
        values = optical_path_nm(values, optics.wavelength_um)
    left, top = (at * optics.pitch_um / viewport.binning for at in viewport.box[:2])
    spoilt = solved.reliable and viewport.binning > 1
    return Result(
        {_VIEWS[view.name]: values},
        Grid(pitch_um=optics.pitch_um, origin_um=(left, top)),
        solved.report,
        (_OVERVIEW, *solved.advice) if spoilt else solved.advice,
        solved.reliable and not spoilt,
    )


def _cut_comparison(
    other: Comparison, holograms: Holograms, viewport: Viewport | None
) -> np.ndarray:
    """Amplitude and phase in the viewport's cut. A plain image is taken as an amplitude."""
    assert viewport
    if other.planes.shape[1:] != (shape := holograms.shape):
        height, width = other.planes.shape[1:]
        raise ValueError(
            f"{other.name} is {width} × {height}, but the frame is {shape[1]} × {shape[0]}"
        )
    part = other.planes[:, viewport.rows, viewport.columns]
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
    return _draw(holograms, Reconstruction.of(*planes), view, monitor)


HOLOGRAM_DISPLAY = Display[Holograms](
    form=AboutHolograms,
    prefill=_prefill,
    kept=("wavelength", "pitch", "medium_index"),
    stand_in=_stand_in,
    views=tuple(_VIEWS),
    draw=_draw,
    on_sensor=True,
    cropper=Cutter,
    part_to_focus=part_to_focus,
    has_metrics=True,
    cut_comparison=_cut_comparison,
    draw_comparison=_draw_comparison,
    weights_method="istaholo",
)
