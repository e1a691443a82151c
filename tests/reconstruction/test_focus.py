from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import find_peaks

from tests.optics_reference import record
from unlensed.reconstruction import autofocus
from unlensed.reconstruction.core.peaks import peaks_of


@pytest.mark.parametrize("kind", ["sparse", "cells", "soft cells", "dense", "tissue"])
def test_one_default_finds_every_kind_of_sample(kind):
    holograms, _ = record(kind, [430], side=320, seed=3)
    for range_um in ((150, 1300), None):
        assert autofocus(holograms, range_um).distance_um == pytest.approx(430, rel=0.02)


def test_a_stack_finds_what_one_noisy_frame_cannot():
    holograms, _ = record("cells", np.arange(8) * 15 + 300, electrons=6)
    assert autofocus(holograms.only(0), (100, 900)).distance_um is None
    assert autofocus(holograms.focused_at(0), (100, 900)).distance_um == pytest.approx(
        300, rel=0.05
    )


def test_a_reversed_stack_is_recognised():
    holograms, _ = record("dense", [300, 330, 360])
    focus = autofocus(replace(holograms, frames=holograms.frames[::-1]), (100, 900))
    assert (focus.distance_um, focus.reversed) == (pytest.approx(360, rel=0.01), True)


@pytest.mark.parametrize("metric", ["rings", "tog"])
def test_a_blank_field_has_no_focus(metric):
    holograms, _ = record("blank", [400])
    for frame in (holograms.frames[0], np.full((64, 64), 9)):
        focus = autofocus(replace(holograms, frames=[frame]), (100, 900), metric=metric)
        assert focus.distance_um is None
        assert focus.reason


@pytest.mark.parametrize("range_um", [(100, 330), (520, 1200)])
def test_a_focus_outside_the_range_is_not_replaced_by_an_echo(range_um):
    focus = autofocus(record("dense", [400])[0], range_um)
    assert focus.distance_um is None
    assert "outside the range, near 40" in focus.reason
    assert range_um[0] <= min(focus.distances_um) < max(focus.distances_um) <= range_um[1]


def test_tog_is_the_maximum_of_its_curve():
    focus = autofocus(record("dense", [400])[0], (300, 600), metric="tog")
    assert focus.distance_um == pytest.approx(400, rel=0.05)
    assert focus.distance_um == pytest.approx(focus.distances_um[np.argmax(focus.scores)])


@pytest.mark.parametrize("seed", range(5))
def test_peaks_agree_with_scipy(seed):
    curve = np.random.default_rng(seed).standard_normal(300).cumsum()
    places, shapes = find_peaks(curve, np.median(curve), prominence=0, width=0, rel_height=1 / 3)
    expected = np.column_stack(
        [places, *(shapes[key] for key in ("prominences", "left_ips", "right_ips"))]
    )
    assert [
        (peak.place, peak.prominence, *peak.edges) for peak in peaks_of(curve, np.median(curve))
    ] == pytest.approx(expected)
