"""The picture that the window shows. torch is imported only when the job runs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.errors import explain
from unlensed.app.common.pictures import colours_last, display_levels
from unlensed.app.common.report_lines import report_lines
from unlensed.app.common.result import Result
from unlensed.app.common.viewport import Box, Viewport
from unlensed.app.modalities.display import View
from unlensed.app.modalities.modality import modality_named
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.app.worker.kept import KEPT, KeptRecipe, Solved
from unlensed.reconstruction.following import following
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.metrics import fidelity
from unlensed.reconstruction.result import Monitor, Reconstruction, unwatched

_LEAST_COMPARED_PX = 7  # the side of SSIM's window
Analysis = Callable[[Any, Any, Viewport | None], Any]
"""Picklable, of the cut frames, what was solved from them, and the viewport."""


@dataclass(frozen=True)
class Picture:
    """One channel of a result, ready to paint."""

    values: np.ndarray
    """(y, x) or (y, x, RGB)."""
    levels: tuple[float, float]
    channel: Channel
    grid: Grid
    viewport: Viewport | None
    """None if it is the whole result."""
    whole_shape: tuple[int, int]
    """Of the result of the frames that it was made from, of which it may be the middle."""
    notes: list[str] = field(default_factory=list)
    reliable: bool | None = None
    """If not, the first note says why. None while the work goes on."""
    beside: "Picture | None" = None
    scores: tuple[float, float] | None = None
    """PSNR and SSIM against the one beside it, whose range is the peak."""
    of_whole: bool = False
    """Whether it, and the one beside it, were cut from results of the whole frame."""
    analysis: Any = None
    """What the job's `analyse` gave, or why it could not."""
    views: tuple[str, ...] = ()
    """The choice of pictures of these frames."""

    @property
    def shown(self) -> str:
        return self.channel.name

    @property
    def pitch_um(self) -> float:
        """At the sample or object."""
        return self.grid.step

    @property
    def box_um(self) -> Box:
        (left, top), (height, width) = self.grid.origin_um, self.values.shape[:2]
        return left, top, left + width * self.pitch_um, top + height * self.pitch_um


@dataclass(frozen=True)
class PreviewJob:
    frames: MethodInput
    """Already cut to the viewport, if there is one."""
    viewport: Viewport | None
    recipe: Recipe
    shown: str
    """One of the modality's views."""
    beside: Recipe | np.ndarray | None = None
    """Another method, or a comparison's planes, cut alike."""
    saved: np.ndarray | None = None
    """A saved result's planes, cut alike, to draw in place of running the recipe."""

    frame_shape: tuple[int, int] | None = None
    """Of the frames before they were cut."""
    quick: Recipe | None = None
    """For a first picture, if the recipe's result is not kept."""
    follows_live: bool = False
    """Whether methods may start from their answer to the last frame."""
    analyse: Analysis | None = None
    views: tuple[str, ...] = ()
    picks_view: bool = False
    """Whether the view that shows most of the result is drawn, in place of `shown`."""

    def first_picture(self) -> Picture | None:
        recipe = self.recipe
        is_kept = isinstance(recipe, KeptRecipe) and KEPT.find(recipe.key, self.viewport)
        if is_kept or not self.quick:
            return None
        return self.picture(self.quick.apply(self.frames, unwatched))

    def run(self, monitor: Monitor) -> Picture:
        own_store, other_store = self._stores()
        if self.saved is None:
            solved, of_whole = self._solved(self.recipe, own_store, monitor)
            job = self._at_best_view(solved)
            drawn = job._draw(solved, monitor, of_whole=of_whole)
            analysis = self._analysis(solved)
        else:
            # Two planes are amplitude and phase.
            field = Reconstruction.of(*self.saved) if len(self.saved) == 2 else None
            job = self._at_best_view(field) if field else self
            drawn, of_whole = job._draw_planes(self.saved, None, monitor), True
            analysis = field and self._analysis(field)
        picture = replace(self._painted(drawn), of_whole=of_whole, analysis=analysis)
        if self.beside is None:
            return picture
        if isinstance(self.beside, Recipe):
            other, other_whole = self._solved(
                self.beside, other_store, lambda step: monitor(replace(step, so_far=None))
            )
            beside, of_whole = self._painted(job._draw(other, monitor)), of_whole and other_whole
        else:
            beside = self._painted(job._draw_planes(self.beside, drawn, monitor))
        scores, peak = None, float(np.ptp(beside.values))
        alike = beside.values.shape == picture.values.shape
        if peak and alike and min(picture.values.shape[:2]) >= _LEAST_COMPARED_PX:
            scores = fidelity(picture.values, beside.values, peak)
        return replace(picture, beside=beside, scores=scores, of_whole=of_whole)

    def picture(self, so_far: Solved) -> Picture:
        """Of the work in hand."""
        return self._painted(self._draw(so_far, unwatched))

    def _analysis(self, solved: Solved) -> Any:
        try:
            return self.analyse and self.analyse(self.frames, solved, self.viewport)
        except ValueError as error:  # the picture still shows
            return explain(error)

    def _stores(self) -> list[dict[str, Any] | None]:
        """What the two methods carry from the last live frame, if only the pixels have changed."""
        if not self.follows_live:
            KEPT.carried()
            return [None, None]
        frames = self.frames
        setting = frames.shape, len(frames.frames), frames.distances_um, self.viewport
        other = self.beside if isinstance(self.beside, Recipe) else None
        return [*KEPT.carried(f"own {self.recipe} {setting}", f"other {other} {setting}")]

    def _solved(
        self, recipe: Recipe, store: dict[str, Any] | None, monitor: Monitor
    ) -> tuple[Solved, bool]:
        """Over the cut, and whether that is part of the whole frame's result."""
        shape = self.frames.shape
        is_whole = self.viewport is None or shape == self.frame_shape
        if not isinstance(recipe, KeptRecipe):
            with following(store):
                return recipe.apply(self.frames, monitor), is_whole
        if found := KEPT.find(recipe.key, self.viewport):
            return found
        if is_whole:
            return recipe.apply(self.frames, monitor), True
        KEPT.keep(recipe.key, solved := recipe.solving(self.frames)(monitor), shape, self.viewport)
        return solved, False

    def _at_best_view(self, solved: Solved) -> Self:
        best = self.picks_view and modality_named(self.frames.mode).display.best_view(solved)
        return replace(self, shown=best) if best else self

    @property
    def _view(self) -> View:
        return View(self.shown, self.viewport, self.recipe.extras)

    def _draw(self, solved: Solved, monitor: Monitor, *, of_whole: bool = False) -> Result:
        """The whole frame's verdict holds at any zoom."""
        modality = modality_named(self.frames.mode)
        if not (draw := modality.display.draw):
            return modality.result(self.frames, solved, Extras(), monitor)
        drawn = draw(self.frames, solved, self._view, monitor)
        if of_whole and self.viewport and self.viewport.binning > 1:
            return replace(drawn, advice=solved.advice, reliable=solved.reliable)
        return drawn

    def _draw_planes(self, planes: np.ndarray, like: Result | None, monitor: Monitor) -> Result:
        draw = modality_named(self.frames.mode).display.draw_comparison
        assert draw
        return draw(self.frames, planes, like, self._view, monitor)

    def _painted(self, result: Result) -> Picture:
        channel, values = next(iter(result.channels.items()))
        values = colours_last(values) if channel.planes else values
        low, high = display_levels(values)
        return Picture(
            values,
            channel.levels or ((0, max(high, 1e-9)) if channel.from_zero else (low, high)),
            channel,
            result.grid,
            self.viewport,
            self.frames.shape,
            [*result.advice, *report_lines(result.report)],
            result.reliable,
            views=self.views,
        )
