"""The picture that the window shows. torch is imported only when the job runs."""

from dataclasses import dataclass, field, replace

import numpy as np

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.pictures import colours_last, display_levels
from unlensed.app.common.result import Result
from unlensed.app.common.viewport import Box, Viewport
from unlensed.app.modalities.display import View
from unlensed.app.modalities.modality import modality_named
from unlensed.app.modalities.recipe import Extras, Recipe, summary
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.metrics import fidelity
from unlensed.reconstruction.result import Image, Monitor, Reconstruction, unwatched

_LEAST_COMPARED_PX = 7  # the side of SSIM's window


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

    def run(self, monitor: Monitor) -> Picture:
        if self.saved is None:
            drawn = self._draw(self.recipe.apply(self.frames, monitor), monitor)
        else:
            drawn = self._draw_planes(self.saved, None, monitor)
        picture = self._painted(drawn)
        if self.beside is None:
            return picture
        if isinstance(self.beside, Recipe):
            other = self.beside.apply(self.frames, lambda step: monitor(replace(step, so_far=None)))
            beside = self._painted(self._draw(other, monitor))
        else:
            beside = self._painted(self._draw_planes(self.beside, drawn, monitor))
        scores, peak = None, float(np.ptp(beside.values))
        if peak and min(picture.values.shape[:2]) >= _LEAST_COMPARED_PX:
            scores = fidelity(picture.values, beside.values, peak)
        return replace(picture, beside=beside, scores=scores)

    def picture(self, so_far: Reconstruction | Image) -> Picture:
        """Of the work in hand."""
        return self._painted(self._draw(so_far, unwatched))

    @property
    def _view(self) -> View:
        return View(self.shown, self.viewport, self.recipe.extras)

    def _draw(self, solved: Reconstruction | Image, monitor: Monitor) -> Result:
        modality = modality_named(self.frames.mode)
        if draw := modality.display.draw:
            return draw(self.frames, solved, self._view, monitor)
        return modality.result(self.frames, solved, Extras(), monitor)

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
            (0, max(high, 1e-9)) if channel.from_zero else (low, high),
            channel,
            result.grid,
            self.viewport,
            self.frames.shape,
            [*result.advice, *summary(result.report)],
            result.reliable,
        )
