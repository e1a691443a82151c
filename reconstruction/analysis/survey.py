"""The objects that one plane shows, and where each would be in focus."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unlensed.reconstruction.analysis.levelling import levelled
from unlensed.reconstruction.analysis.object_focus import CLEAR, OwnFocus, own_focus
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.segmentation import Segments, segment

_BLURRED_GAIN, _LEAST_CLARITY = 1.02, 0.6
_LEAST_EXPLAINED = 0.2  # of what an object lacks in clarity, by a focus that is far away
_GLOWING = 0.01


@dataclass(frozen=True)
class Survey:
    image: SampleImage
    """Over its background, and unwrapped."""
    contrast: np.ndarray
    segments: Segments
    focus: OwnFocus

    @classmethod
    def of(cls, image: SampleImage, span_um: tuple[float, float]) -> Self:
        level = levelled(image)
        image = replace(image, amplitude=level.amplitude, phase=level.phase)
        segments = segment(level)
        focus = own_focus(image, segments.inside.boxes, span_um)
        return cls(image, level.contrast, segments, focus)

    @property
    def at_edge(self) -> np.ndarray:
        boxes = self.segments.inside.boxes
        return np.asarray(((boxes[:, :2] == 0) | (boxes[:, 2:] == self.image.shape)).any(1))

    @property
    def has_focus(self) -> np.ndarray:
        """Whether each has one that can be trusted."""
        focus = self.focus
        as_it_is = focus.clarity / focus.gains.clip(1e-6)
        explains = focus.clarity - as_it_is > _LEAST_EXPLAINED * (1 - as_it_is)
        return np.asarray(
            (focus.clarity > _LEAST_CLARITY) & (explains | ~self._far) & ~self.at_edge
        )

    @property
    def _far(self) -> np.ndarray:
        return np.asarray(abs(self.focus.offsets_um) > self.image.near_um)

    @property
    def ringed(self) -> np.ndarray:
        """Whether each has bright fringes and no clear focus, as when it is far from that."""
        focus = self.focus
        return np.asarray((focus.glow > _GLOWING) & (focus.clarity < CLEAR) & ~self.at_edge)

    @property
    def blurred(self) -> np.ndarray:
        """Whether each is so far from its focus that its outline is not to be trusted."""
        return np.asarray(self._far & (self.focus.gains > _BLURRED_GAIN) & self.has_focus)
