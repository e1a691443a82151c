"""The window's longer jobs for the reconstruction process."""

import copy
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unlensed import reconstruction
from unlensed.app.common.channels import Channel
from unlensed.app.common.series import Series
from unlensed.app.export.figure import FigurePreview, preview_figure
from unlensed.app.export.formats import export, format_of
from unlensed.app.export.settings import ExportSettings
from unlensed.app.export.sources import open_series
from unlensed.app.export.views import cropped, panels_on_offer
from unlensed.app.modalities.given import Geometry
from unlensed.app.modalities.modality import modality_named
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.processing.batch import batch
from unlensed.app.processing.request import Request
from unlensed.app.processing.solving import reconstruct_into
from unlensed.app.storage.files import nearest_existing
from unlensed.app.storage.records import RECORD
from unlensed.app.worker.kept import KEPT, FillState, KeptRecipe
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.result import Focus, Monitor


@dataclass(frozen=True)
class FocusJob:
    frames: MethodInput
    range_um: tuple[float, float] | None
    metric: FocusMetric
    device: str

    def run(self, monitor: Monitor) -> Focus:
        return reconstruction.autofocus(
            self.frames, self.range_um, metric=self.metric, device=self.device, monitor=monitor
        )


@dataclass(frozen=True)
class SaveJob:
    folder: Path
    frames: MethodInput
    recipe: Recipe
    origin: dict[str, Any]

    def run(self, monitor: Monitor) -> dict[str, Any]:
        return reconstruct_into(self.folder, self.frames, self.recipe, self.origin, monitor)


@dataclass(frozen=True)
class PrepareJob:
    """Loads what a recording's result needs while its frames are still being taken."""

    mode: str
    device: str

    def run(self, monitor: Monitor) -> None:
        modality_named(self.mode).display.prepare(self.device)


@dataclass(frozen=True)
class FillJob:
    """Starts solving whole frames in the background. With no recipes, it stops that."""

    frames: MethodInput | None = None
    recipes: tuple[KeptRecipe, ...] = ()

    def run(self, monitor: Monitor) -> FillState:
        if frames := copy.deepcopy(self.frames):  # the next job takes the shared memory
            KEPT.fill(frames.shape, {each.key: each.solving(frames) for each in self.recipes})
        else:
            KEPT.fill((0, 0), {})
        return KEPT.fill_state


class FillStateJob:
    def run(self, monitor: Monitor) -> FillState:
        return KEPT.fill_state


@dataclass(frozen=True)
class Stored:
    """A run, files or results, to export as they are."""

    paths: tuple[Path, ...]
    geometry: Geometry


@dataclass(frozen=True)
class FigureJob:
    """A preview of a figure. It also gives the panels on offer."""

    source: SaveJob | Stored
    settings: ExportSettings | None
    """None asks only what is on offer."""
    room_px: tuple[int, int]

    def run(self, monitor: Monitor) -> tuple[list[Channel], FigurePreview | str]:
        """In place of the preview, it may say what is wrong with the settings."""
        series = self._series(monitor)
        offered = [panel.channel for panel in panels_on_offer(series.channels)]
        if not (settings := self.settings):
            return offered, ""
        try:
            series = cropped(series, settings.crop)
            return offered, preview_figure(series, settings, self.room_px, monitor)
        except ValueError as error:
            return offered, str(error)

    def _series(self, monitor: Monitor) -> Series:
        if isinstance(source := self.source, Stored):
            return open_series(*source.paths)
        frames, recipe = source.frames, source.recipe
        solved = recipe.apply(frames, monitor)
        result = modality_named(frames.mode).result(frames, solved, recipe.extras, monitor)
        planes = np.concatenate([x.reshape(-1, *x.shape[-2:]) for x in result.channels.values()])
        channels = [plane for channel in result.channels for plane in channel.separated()]
        size = planes.shape[1], planes.shape[2]
        return Series(lambda: iter([planes]), channels, size, result.grid)


@dataclass(frozen=True)
class EveryTimePoint:
    """A run or files, to reconstruct and then export."""

    paths: tuple[Path, ...]
    request: Request


@dataclass(frozen=True)
class ExportJob:
    source: SaveJob | EveryTimePoint | Stored
    path: Path
    settings: ExportSettings

    def run(self, monitor: Monitor) -> list[str]:
        """Returns what the user should know of time points that are short or were left out."""
        format_of(self.path)
        notes = []
        with tempfile.TemporaryDirectory(
            ".part", ".unlensed-", nearest_existing(self.path.parent)
        ) as name:
            if isinstance(source := self.source, SaveJob):
                reconstruct_into(
                    folder := Path(name, "result"),
                    source.frames,
                    source.recipe,
                    source.origin,
                    monitor,
                )
            elif isinstance(source, EveryTimePoint):
                for outcome in batch([source.paths], source.request, Path(name), monitor=monitor):
                    if outcome.short and outcome.reason:  # it must not block the rest
                        notes.append(outcome.reason)
                    elif outcome.state == "failed":
                        raise ValueError(f"time point {outcome.time_point}: {outcome.reason}")
                # One series was asked for, in a folder that is named for its position.
                made = next(Path(name).rglob(RECORD), None)
                folder = made.parent.parent if made else Path(name)
            else:
                paths, geometry = source.paths, source.geometry
                return export(paths, self.path, self.settings, monitor, geometry=geometry)
            return [*notes, *export(folder, self.path, self.settings, monitor)]
