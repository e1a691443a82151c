"""Drift, identity, divisions and the doubling time."""

import numpy as np
import pytest

from unlensed.reconstruction.analysis.drift import drift_between
from unlensed.reconstruction.analysis.growth import doubling
from unlensed.reconstruction.analysis.lineage import followed


def cells(*rows):
    x, y, mass = np.reshape(rows, (-1, 3)).astype(float).T
    none = np.zeros(len(x), bool)
    table = {"x_corrected_um": x, "y_corrected_um": y, "dry_mass_pg": mass}
    return table | {"diameter_um": 0 * x + 16, "at_edge": none, "opaque": none}


@pytest.mark.parametrize("count", [5, 300, 3000])
def test_drift_is_found_though_it_is_larger_than_the_spacing(count):
    rng, side = np.random.default_rng(1), 60 * count**0.5
    before = rng.uniform(0, side, (count, 2))
    after = (before + np.array([95, -40]) + rng.normal(0, 1, before.shape))[count // 5 :]
    shift, step = drift_between(before, after, 20)
    assert shift == pytest.approx([95, -40], abs=1.5) and step < 3
    assert not drift_between(before[:1], after[:1], 20)[0].any()  # one object may move by itself


def test_daughters_name_their_mother_but_a_newcomer_is_no_daughter():
    pytest.importorskip("trackpy")
    series = [
        cells((0, 0, 90), (100, 0, 60), (200, 0, 50)),
        cells((101, 0, 62), (-7, 0, 45), (7, 0, 47), (116, 0, 40)),
        cells(),
        cells((201, 1, 52), (8, 1, 49), (-8, 0, 47)),
    ]
    first, second, _, last = followed(iter(series), 12)
    assert (first.ids.tolist(), second.ids.tolist()) == ([1, 2, 3], [2, 4, 5, 6])
    assert (second.divisions, second.parents.tolist()) == ([(1, 1, 2)], [0, 1, 1, 0])
    assert (last.ids.tolist(), last.parents.tolist()) == ([3, 5, 4], [0, 1, 1])


@pytest.mark.parametrize("memory", [0, 0.6])
def test_the_doubling_times_interval_holds_the_truth_nearly_as_often_as_it_says(memory):
    rng, times, held = np.random.default_rng(0), np.arange(40.0), 0
    for noise in rng.normal(0, 0.03, (200, 40)):
        for at in range(1, 40):
            noise[at] += memory * noise[at - 1]
        fit = doubling(times, 100 * 2 ** (times / 20 + noise))
        held += abs(fit.time - 20) < fit.uncertainty
    assert 0.87 < held / 200 < 0.99


def test_what_does_not_grow_has_no_doubling_time():
    for values in ([5, 5, 5, 5], [5, 6, 5, 6], [9, 7, 5, 3], [0, 0, 4, 8]):
        assert doubling([0, 1, 2, 3], values) is None
