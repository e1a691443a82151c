"""The picture that the window shows. torch is imported only when the job runs."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from unlensed.app.pictures import colours_last, display_levels
from unlensed.app.recipe import Recipe, summary
from unlensed.app.worker.viewport import Viewport
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.metrics import fidelity
from unlensed.reconstruction.phase import optical_path_nm, remove_tilt, unwrap
from unlensed.reconstruction.result import Image, Monitor, Reconstruction, unwatched

Shown = Literal["amplitude", "phase", "unwrapped phase", "optical path", "all in focus"]
UNITS = {"phase": "rad", "unwrapped phase": "rad", "optical path": "nm", "picture": "counts"}
_DEFAULT_DEPTH_SHARE, _LEAST_COMPARED_PX = 0.25, 7


@dataclass(frozen=True)
class Picture:
    values: np.ndarray
    """(y, x) or (y, x, RGB)."""
    levels: tuple[float, float]
    shown: Shown | Literal["picture"]
    viewport: Viewport | None
    """Of a hologram. An FZA picture is always whole."""
    pitch_um: float
    """At the sample or object."""
    notes: list[str] = field(default_factory=list)
    whole_shape: tuple[int, int] = (0, 0)
    """Of an FZA result, of which this is the lit middle."""
    beside: "Picture | None" = None
    scores: tuple[float, float] | None = None
    """PSNR and SSIM against the one beside it, whose range is the peak."""
    reliable: bool | None = None
    """If not, the first note says why. None while the work goes on."""


@dataclass(frozen=True)
class PreviewJob:
    frames: Holograms | Shadows
    """Holograms are already cut to the viewport."""
    viewport: Viewport | None
    recipe: Recipe
    shown: Shown
    beside: Recipe | np.ndarray | None = None
    """Another method, or a reference's planes, cut alike."""

    def run(self, monitor: Monitor) -> Picture:
        picture = self.picture(self.recipe.apply(self.frames, monitor), monitor)
        if self.beside is None:
            return picture
        if isinstance(self.beside, Recipe):
            other = self.beside.apply(self.frames, lambda step: monitor(replace(step, so_far=None)))
            beside = self.picture(other, monitor)
        elif isinstance(self.frames, Shadows):
            beside = self._scaled_like(picture, colours_last(self.beside))
        else:
            beside = self.picture(Reconstruction.of(*self.beside), monitor)
        scores, peak = None, float(np.ptp(beside.values))
        if peak and min(picture.values.shape[:2]) >= _LEAST_COMPARED_PX:
            scores = fidelity(picture.values, beside.values, peak)
        return replace(picture, beside=beside, scores=scores)

    def picture(self, result: Reconstruction | Image, monitor: Monitor = unwatched) -> Picture:
        frames, notes = self.frames, [*result.advice, *summary(result.report)]
        if isinstance(frames, Shadows):
            assert isinstance(result, Image)
            values, pitch_um = colours_last(result.pixels[:, *frames.lit]), frames.binned_pitch_um
            pitch_um = frames.plate.object_pitch_um(pitch_um) if frames.plate else pitch_um
            return Picture(
                values,
                (0, max(display_levels(values)[1], 1e-9)),
                "picture",
                None,
                pitch_um,
                notes,
                frames.shape,
                reliable=result.reliable,
            )
        assert isinstance(result, Reconstruction) and self.viewport
        reliable = result.reliable and self.viewport.binning == 1
        if result.reliable and not reliable:
            notes.insert(0, "This overview is of binned pixels. Zoom in or save it to measure.")
        if self.shown == "all in focus":
            from unlensed.reconstruction.holography.depth import all_in_focus

            extras = self.recipe.extras
            span_um = extras.depth_span_um or _DEFAULT_DEPTH_SHARE * frames.distances_um[0]
            offsets_um = extras.model_copy(update={"depth_span_um": span_um}).depth_offsets_um
            result, _ = all_in_focus(result, frames.optics, offsets_um, monitor)
        visible = Reconstruction(result.planes[:, *self.viewport.inner])
        values = visible.amplitude if self.shown in ("amplitude", "all in focus") else visible.phase
        if self.shown == "unwrapped phase":
            values = remove_tilt(unwrap(values))
        elif self.shown == "optical path":
            values = optical_path_nm(values, frames.optics.wavelength_um)
        return Picture(
            values,
            display_levels(values),
            self.shown,
            self.viewport,
            frames.optics.pitch_um,
            notes,
            reliable=reliable,
        )

    @staticmethod
    def _scaled_like(picture: Picture, reference: np.ndarray) -> Picture:
        """A reference has units of its own, so it gets one gain."""
        if reference.ndim != picture.values.ndim:
            reference = reference.mean(2) if reference.ndim == 3 else np.dstack([reference] * 3)
        values = reference * ((reference * picture.values).sum() / ((reference**2).sum() or 1))
        return replace(picture, values=values, notes=[])
