"""Tracks that grow while frames arrive."""

from collections import deque
from dataclasses import replace

import numpy as np

from unlensed.reconstruction.core.still_background import median_background
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.tracking.locating import Locator
from unlensed.reconstruction.tracking.settings import TrackSettings
from unlensed.reconstruction.tracking.sizing import swimmers_size_um
from unlensed.reconstruction.tracking.tracks import Track, reach_of, tracks_of

FIRST_FRAMES = 7
"""How many frames it takes to tell what stays still."""
_STILL_FRAMES, _FRAMES_PER_RENEWAL, _TRAIL_FRAMES = 15, 4, 30


class LiveTracker:
    """For frames like the one in `holograms`. The background is the median of recent ones."""

    def __init__(
        self,
        holograms: Holograms,
        range_um: tuple[float, float],
        settings: TrackSettings,
        device: str = "auto",
    ) -> None:
        self._holograms, self._range_um = holograms, range_um
        self._settings, self._device = settings, device
        self._locator: Locator | None = None
        self._size_um, self.frame_count = 0.0, 0
        self._recent = deque[np.ndarray](maxlen=_STILL_FRAMES)
        """Raw frames at first, and then the locator's intensities."""
        self._sightings = deque[np.ndarray](maxlen=_TRAIL_FRAMES)
        self._times_s = deque[float](maxlen=_TRAIL_FRAMES)

    def add(self, pixels: np.ndarray, time_s: float) -> list[Track]:
        """The last stretch of each track that reaches this frame. Their numbers do not last."""
        self.frame_count += 1
        if not self._locator and self.frame_count < FIRST_FRAMES:
            self._recent.append(pixels.copy())
            return []
        locator, settings = self._locator or self._begun(), self._settings
        intensity = locator.intensity(pixels)
        if len(self._recent) < _STILL_FRAMES or not self.frame_count % _FRAMES_PER_RENEWAL:
            self._recent.append(intensity.cpu().numpy())
            locator.use_background(median_background(self._recent.__getitem__, len(self._recent)))
        self._sightings.append(locator.locate_in(intensity))
        self._times_s.append(time_s)
        reach_um = reach_of([self._sightings], self._size_um, settings.max_step_um)
        tracks = tracks_of(
            self._sightings, list(self._times_s), reach_um, settings.max_gap, settings.shortest
        )
        return [
            each
            for each in tracks
            if len(self._sightings) - each.frames[-1] <= settings.max_gap + 1
        ]

    def _begun(self) -> Locator:
        frames, settings = self._recent, self._settings
        still = replace(
            self._holograms, background=median_background(frames.__getitem__, len(frames))
        )
        self._size_um = settings.size_um or swimmers_size_um(
            still, frames, self._range_um, self._device
        )
        locator = Locator(
            self._holograms, self._range_um, self._size_um, settings.faintest, self._device
        )
        self._recent = deque((locator.intensity(x).cpu().numpy() for x in frames), _STILL_FRAMES)
        self._locator = locator
        return locator
