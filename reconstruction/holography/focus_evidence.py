"""Which of the measures of focus to believe, asking the costly ones only when in doubt.

The limits here were set on simulated samples of many kinds on thirteen benches, and on real frames.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from unlensed.reconstruction.core.peaks import Summit, summits
from unlensed.reconstruction.holography.edge_focus import edge_scores
from unlensed.reconstruction.holography.fit_focus import Patch, clear, compact
from unlensed.reconstruction.holography.fit_search import (
    Dip,
    deepest_dip,
    fits_further,
    patch_for,
    polished_um,
)
from unlensed.reconstruction.holography.focus_patches import Pyramid
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.rings import LEAST_SCORE
from unlensed.reconstruction.result import Monitor

# A peak of rings: its least score, and its most width. A round sample's own spectrum has rings too,
# but they make a broad or a weak peak.
_CERTAIN, _LIKELY, _PASSABLE = (8.0, 0.055), (12.0, 0.15), (LEAST_SCORE, 0.2)
_PULL = 0.8  # of a peak's width: the most that lenses in the sample draw it towards the sensor
_FAINT_RINGS, _FAINT_EDGES, _STRONG_EDGES = 4.0, 0.25, 2.0
_EDGE_STEP, _COMPACT_STEP, _CLEAR_STEP = 0.045, 0.24, 0.12
_LEAST_EDGE_SPREAD_PX = 30  # narrower fringes are no wider than the edges that they come from
_FAINT_LEAD, _LEAST_LEAD = 0.05, 0.15
_SHARP, _SHARP_IF_CLEAR = 1.5, 0.8  # a dip's lead over its width
_VAGUE = 0.7  # the same; below it, a dip alone is right only for a plain silhouette
_NARROW, _BROAD = 0.1, 0.42  # a peak or dip that is broad may be the focus of a lens
_AGREEING = 0.05


@dataclass(frozen=True)
class Finding:
    distance_um: float
    plausible_um: tuple[float, float]
    distances_um: np.ndarray
    scores: np.ndarray
    """The curve of the measure that decided."""


class RingCurve:
    """Ring scores, and their best peak: one within the range, unless far better lies outside."""

    def __init__(
        self, distances_um: np.ndarray, scores: np.ndarray, range_um: tuple[float, float]
    ) -> None:
        self.curve = distances_um, scores
        peaks = summits(distances_um, scores, _FAINT_RINGS)
        self.peaks = [peak for peak in peaks if peak.prominence > 0.4 * peak.height]
        # A peak has weaker echoes at multiples of its distance.
        self.best = min(
            (peak for peak in self.peaks if peak.height >= 0.7 * self.peaks[0].height),
            key=lambda peak: (peak.width > _BROAD, not range_um[0] <= peak.place <= range_um[1]),
            default=None,
        )

    def are(self, grade: tuple[float, float]) -> bool:
        return bool(self.best and self.best.height >= grade[0] and self.best.width <= grade[1])

    def have_shoulder(self) -> bool:
        """Strong lenses make the highest peak, and their rims a lower one just beyond it."""
        assert self.best
        distances_um, scores = self.curve
        beyond = distances_um / self.best.place - 1
        shoulder = scores[(beyond > self.best.width) & (beyond < _LIKELY[1])]
        return bool(shoulder.max(initial=0) > 0.6 * self.best.height)

    def finding(self) -> Finding:
        assert self.best
        place, width = self.best.place, self.best.width
        plausible = place * (1 - _PULL / 2 * width), place * (1 + _PULL * width)
        return Finding(place, plausible, *self.curve)

    def support(self, distance_um: float) -> bool:
        if not self.best:
            return False
        pull = _PULL * self.best.width if self.best.width <= _BROAD else 0
        return -_AGREEING < math.log(distance_um / self.best.place) < max(pull, _AGREEING)


def weighed(
    measurement: Measurement, rings: RingCurve, range_um: tuple[float, float], monitor: Monitor
) -> Finding | None:
    """The first frame's distance, which may lie outside the range. None if it is in doubt."""
    if rings.are(_CERTAIN) and not rings.have_shoulder():
        return rings.finding()
    # Once the first fringe fills the frame, a periodic grid only shows echoes of the frame itself.
    optics, near_um = measurement.optics, range_um[0]
    radius_um = min(measurement.shape) * optics.pitch_um / 2
    if (far_um := min(range_um[1], radius_um**2 / optics.medium_wavelength_um)) <= near_um:
        return None
    return _Inquiry(Pyramid(measurement), rings, (near_um, far_um), monitor).finding()


class _Inquiry:
    def __init__(
        self, pyramid: Pyramid, rings: RingCurve, range_um: tuple[float, float], monitor: Monitor
    ) -> None:
        self._pyramid, self._rings, self._monitor = pyramid, rings, monitor
        self._near_um, self._far_um = range_um
        self._likely = rings.are(_LIKELY)
        self._guess = rings.best
        self._edges: Summit | None = None
        self._strong_edges: Finding | None = None
        if not self._likely:
            self._scan_edges()

    def finding(self) -> Finding | None:
        rings, guess = self._rings, self._guess
        if not guess:
            return self._silhouette()
        guess_um = min(max(guess.place, self._near_um), self._far_um)
        if self._likely and not _near(guess_um, guess.place, guess.width):
            return rings.finding()
        patch = patch_for(self._pyramid, guess_um, self._monitor)
        narrow = self._likely and guess.width < _NARROW
        if (
            narrow
            and not rings.have_shoulder()
            and not fits_further(patch, guess_um, _PULL * guess.width)
        ):
            return rings.finding()
        shaded = patch.is_shaded()
        faint = self._compact_dip(patch, guess_um, shaded=shaded)
        dip = faint if faint and faint.lead > _LEAST_LEAD else None
        if dip and dip.lead > _SHARP * dip.width:
            return self._or_further_rings(_found(dip, polished_um(dip, compact), 0.15))
        if dip and shaded:
            return self._within(dip)
        if narrow:
            return rings.finding()
        if faint and self._rings_second(faint):
            return self._or_further_rings(_found(faint, polished_um(faint, compact), 0.25))
        if not shaded and (smooth := self._clear_dip(guess_um)):
            return self._or_further_rings(_found(smooth, smooth.distance_um, 0.2))
        if self._likely or self._rings_stand(dip, guess.place):
            return rings.finding()
        edges = self._strong_edges
        if shaded or not edges:
            return edges
        if faint and faint.width < _BROAD and _near(faint.distance_um, edges.distance_um):
            return self._or_further_rings(_found(faint, polished_um(faint, compact), 0.5))
        return None

    def _silhouette(self) -> Finding | None:
        """A shadow far wider than its fringes shows neither rings nor edges, yet can be fitted."""
        guess_um = math.sqrt(self._near_um * self._far_um)
        patch = patch_for(self._pyramid, guess_um, self._monitor)
        dip = self._compact_dip(patch, guess_um, shaded=True) if patch.is_opaque() else None
        return self._within(dip) if dip and dip.lead > _LEAST_LEAD else None

    def _scan_edges(self) -> None:
        ends = math.log(self._near_um / 1.3), math.log(self._far_um * 1.3)
        distances_um = np.exp(np.arange(*ends, _EDGE_STEP))
        spreads_px = self._pyramid.levels[0].optics.fresnel_px(1) * distances_um
        distances_um = distances_um[spreads_px > _LEAST_EDGE_SPREAD_PX]
        scores = edge_scores(self._pyramid, distances_um, self._monitor)
        best = max(summits(distances_um, scores, 0), key=lambda peak: peak.prominence, default=None)
        self._edges = edges = best if best and best.prominence > _FAINT_EDGES else None
        if edges and edges.prominence > _STRONG_EDGES:
            plausible_um = _around(edges.place, max(edges.width, 2 * _AGREEING))
            self._strong_edges = Finding(edges.place, plausible_um, distances_um, scores)
        if self._strong_edges or not self._guess or self._guess.height < LEAST_SCORE:
            self._guess = edges

    def _span(self, distance_um: float, nearer: float, further: float) -> tuple[float, float]:
        if self._likely:
            nearer, further = 1.5, 1.8
        return (
            max(distance_um / nearer, self._near_um / 3),
            min(distance_um * further, self._far_um * 2),
        )

    def _compact_dip(self, patch: Patch, guess_um: float, *, shaded: bool) -> Dip | None:
        # The bright spot behind a round shadow gathers at many times its distance.
        span_um = self._span(guess_um, 24 if shaded else 4, 3.5)
        dip = deepest_dip(patch, compact, guess_um, span_um, _COMPACT_STEP)
        if not dip or self._likely:
            return dip
        better = patch_for(self._pyramid, dip.distance_um, self._monitor)
        if better.optics == patch.optics:
            return dip
        span_um = self._span(dip.distance_um, 3, 3)
        return deepest_dip(better, compact, dip.distance_um, span_um, _COMPACT_STEP)

    def _clear_dip(self, guess_um: float) -> Dip | None:
        # The guess may be a lens's focus, and the fine fringes of its rim must not be binned away.
        patch = patch_for(self._pyramid, guess_um / (1 if self._likely else 1.5), self._monitor)
        dip = deepest_dip(patch, clear, guess_um, self._span(guess_um, 3.6, 3.2), _CLEAR_STEP)
        if not dip:
            return None
        # Rings never lie far beyond a sample, so one that fits nearer than they do is not clear.
        if self._rings.are((_CERTAIN[0], _PASSABLE[1])) and (
            self._rings.finding().distance_um > (1 + _AGREEING) * dip.distance_um
        ):
            return None
        alone = dip.lead > max(_LEAST_LEAD, _SHARP_IF_CLEAR * dip.width)
        seconded = (dip.width < 0.2 and self._rings.support(dip.distance_um)) or (
            self._strong_edges and _near(self._strong_edges.distance_um, dip.distance_um)
        )
        return dip if alone or (seconded and dip.lead > _FAINT_LEAD) else None

    def _rings_second(self, dip: Dip) -> bool:
        # Where noise is most of the cost no dip can lead, though a stack's rings still add up.
        noisy = np.ptp(dip.costs) < _LEAST_LEAD and self._rings.are((_CERTAIN[0], math.inf))
        counts = (dip.width < _BROAD and (noisy or dip.lead > _FAINT_LEAD)) or (
            dip.lead > _LEAST_LEAD and self._rings.are(_PASSABLE)
        )
        return counts and self._rings.support(dip.distance_um)

    def _rings_stand(self, dip: Dip | None, guess_um: float) -> bool:
        """Whether a modest peak of rings is left with nothing against it."""
        if not (peak := self._rings.best) or not self._rings.are(_PASSABLE):
            return False
        return (
            _holds(dip.distance_um, dip.width / 3, peak) if dip else self._rings.support(guess_um)
        )

    def _within(self, dip: Dip) -> Finding | None:
        """A thick sample's dip is broad and too near, so a narrower peak in it is better."""
        distance_um = polished_um(dip, compact)
        peaks = [peak for peak in self._rings.peaks if peak.width < _PASSABLE[1]]
        peaks += [self._edges] if self._edges and self._edges.width < _BROAD else []
        reach = min(0.55 * dip.width, 0.28)
        held = [
            each for each in peaks if each.width < dip.width and _holds(distance_um, reach, each)
        ]
        best = min(held, key=lambda peak: peak.width, default=None)
        seconded = best or any(_near(each.place, distance_um, _NARROW) for each in peaks)
        if not seconded and dip.lead < _VAGUE * dip.width and not dip.patch.is_opaque():
            return None
        return _found(dip, best.place if best else distance_um, 0.25)

    def _or_further_rings(self, found: Finding) -> Finding:
        """Both err towards the sensor, so where they nearly agree the further is right."""
        if not self._rings.are((_CERTAIN[0], _NARROW)):
            return found
        theirs = self._rings.finding()
        if not 1 < theirs.distance_um / found.distance_um < 1.1:
            return found
        nearest_um = min(found.distance_um, theirs.plausible_um[0])
        return replace(theirs, plausible_um=(nearest_um, theirs.plausible_um[1]))


def _holds(dip_um: float, reach: float, peak: Summit) -> bool:
    """A dip errs only towards the sensor."""
    return -0.03 < math.log(peak.place / dip_um) < reach


def _near(one_um: float, other_um: float, share: float = _AGREEING) -> bool:
    return abs(math.log(one_um / other_um)) < share


def _found(dip: Dip, distance_um: float, share: float) -> Finding:
    """To within this share of the dip's width."""
    plausible_um = _around(distance_um, max(share * dip.width, 0.02))
    return Finding(distance_um, plausible_um, dip.distances_um, dip.costs.max() - dip.costs)


def _around(distance_um: float, share: float) -> tuple[float, float]:
    return distance_um / (1 + share), distance_um * (1 + share)
