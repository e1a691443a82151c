"""Swimmers' tracks in the window."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.fast_clock import FastClock
from tests.helpers import profile
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.runs.plan import Plan
from unlensed.app.ui.analysis.tracks_panel import TracksPanel
from unlensed.app.ui.widgets.steps import Step
from unlensed.drivers.simulated.swimmers import Swimmers

CAMERA = {"repeat_px": 192, "max_rate_hz": 6, "seed": 3}


def test_tracks_lie_over_the_live_picture_and_over_a_movie(user, monkeypatch, tmp_path):
    clock, swimmers = FastClock(monkeypatch), Swimmers(192 * 1.34, 384, 40, seed=3)
    made = profile("simulated-swimmers", camera=CAMERA, capture={"region": "192x192"})
    with Bench(made) as bench:
        plan = Plan(heights=1, time_points=7)
        Acquisition(bench, plan, tmp_path / "run", clock.after_each(1, 0.15)).run()
    clock.age_s = 0
    window = user.open(whole=made)
    panel, viewer = window.findChild(TracksPanel), window.viewer

    def rings_um():
        rings, overlay = panel.overlay.rings, viewer.panes.result.overlay
        return [rings.mapToItem(overlay, each.pos()).toTuple() for each in rings.points()]

    window.steps.go(Step.MEASURE)
    user.click(panel.following)
    for _ in range(11):
        clock.skip(0.15)
        user.next_picture()
    user.wait(lambda: "Following" in panel.reading.text() and rings_um())
    for _ in range(2):  # the second is of a frame that was taken after the last skip
        user.next_picture()
    truth_um = swimmers.places_um(clock.age_s)[:, 1::-1]
    assert len(rings_um()) >= 2 and cdist(rings_um(), truth_um).min(1).max() < 8
    assert any(each.path().elementCount() for each in panel.overlay.paths)

    user.click(panel.following)
    assert not rings_um()
    window.open_paths([tmp_path / "run"])
    user.wait(lambda: not viewer.model.shows_bench and viewer.picture)
    user.click(panel.start)
    user.wait(lambda: panel.tracked and rings_um())
    truth_um = swimmers.places_um(0)
    assert panel.table.model().rowCount() == len(truth_um) and "µm/s" in panel.reading.text()
    assert cdist(rings_um(), truth_um[:, 1::-1]).min(1).max() < 0.7
    panel.table.selectRow(0)
    left, top, right, bottom = np.subtract(viewer.panes.visible_um, viewer.scene.extent_um[:2] * 2)
    apart_um = cdist([((top + bottom) / 2, (left + right) / 2)], truth_um[:, :2])
    assert apart_um.min() < 1
    assert viewer.model.distance_um == pytest.approx(800 + truth_um[apart_um.argmin(), 2], abs=6)
