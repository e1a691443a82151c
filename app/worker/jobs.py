"""What the window asks of the reconstruction process. torch is imported only when a job runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from unlensed import reconstruction
from unlensed.app.pictures import display_levels
from unlensed.app.recipe import Recipe, summary
from unlensed.app.storage.results import reconstruct_into
from unlensed.app.worker.viewport import Viewport
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.phase import optical_path_nm, remove_tilt, unwrap
from unlensed.reconstruction.result import Focus, Monitor, Reconstruction, unwatched

Shown = Literal["amplitude", "phase", "unwrapped phase", "optical path", "all in focus"]
_DEFAULT_DEPTH_SHARE = 0.25


@dataclass(frozen=True)
class Picture:
    values: np.ndarray
    levels: tuple[float, float]
    shown: Shown
    viewport: Viewport
    notes: list[str]


@dataclass(frozen=True)
class PreviewJob:
    holograms: Holograms
    """Already cut to the viewport."""
    viewport: Viewport
    recipe: Recipe
    shown: Shown

    def run(self, monitor: Monitor) -> Picture:
        return self.picture(self.recipe.apply(self.holograms, monitor), monitor)

    def picture(self, result: Reconstruction, monitor: Monitor = unwatched) -> Picture:
        optics, (rows, columns) = self.holograms.optics, self.viewport.inner
        notes = [*summary(result.report), *result.advice]
        if self.shown == "all in focus":
            from unlensed.reconstruction.holography.depth import all_in_focus

            extras = self.recipe.extras
            span_um = extras.depth_span_um or _DEFAULT_DEPTH_SHARE * self.holograms.distances_um[0]
            offsets_um = extras.model_copy(update={"depth_span_um": span_um}).depth_offsets_um
            result, _ = all_in_focus(result, optics, offsets_um, monitor)
        visible = Reconstruction(result.planes[:, rows, columns])
        values = visible.amplitude if self.shown in ("amplitude", "all in focus") else visible.phase
        if self.shown == "unwrapped phase":
            values = remove_tilt(unwrap(values))
        elif self.shown == "optical path":
            values = optical_path_nm(values, optics.wavelength_um)
        return Picture(values, display_levels(values), self.shown, self.viewport, notes)


@dataclass(frozen=True)
class FocusJob:
    holograms: Holograms
    range_um: tuple[float, float] | None
    metric: FocusMetric

    def run(self, monitor: Monitor) -> Focus:
        return reconstruction.autofocus(
            self.holograms, self.range_um, metric=self.metric, monitor=monitor
        )


@dataclass(frozen=True)
class SaveJob:
    folder: Path
    holograms: Holograms
    recipe: Recipe
    origin: dict[str, Any]

    def run(self, monitor: Monitor) -> dict[str, Any]:
        return reconstruct_into(self.folder, self.holograms, self.recipe, self.origin, monitor)
