"""Objects, regions and growth curves in the window."""

import gc

import numpy as np
import pytest
from PySide6.QtCore import Qt
from scipy.spatial.distance import cdist

from tests.fast_clock import FastClock
from tests.helpers import profile
from unlensed.app.analysis.files import read_table
from unlensed.app.runs.plan import Plan
from unlensed.app.ui.analysis.objects_panel import ObjectsPanel
from unlensed.app.ui.widgets.steps import Step
from unlensed.drivers.simulated.culture import Culture

SIDE_UM = 256 * 1.34


def test_objects_are_outlined_weighed_chosen_saved_and_followed(user, monkeypatch, tmp_path):
    clock, camera = FastClock(monkeypatch), {"repeat_px": 256, "max_rate_hz": 3}
    window = user.open(
        whole=profile("simulated-culture", camera=camera, capture={"region": "256x256"})
    )
    clock.skip(45)
    places_um, masses_pg = Culture(SIDE_UM, 60).cells(45)
    panel, viewer = window.findChild(ObjectsPanel), window.viewer
    window.steps.go(Step.MEASURE)
    user.click(panel.finding)
    user.wait(lambda: panel.seen and len(panel.seen.objects) == len(masses_pg))
    assert f"{len(masses_pg)} objects counted" in panel.reading.text()
    table = panel.seen.objects.table
    assert sorted(table["dry_mass_pg"]) == pytest.approx(sorted(masses_pg), rel=0.05)
    assert (
        panel.histogram.plot.bars.opts["height"].sum()
        == panel.table.model().rowCount()
        == len(masses_pg)
    )
    drawn = panel.outlines.counted.path().toSubpathPolygons()
    middles_um = [each.boundingRect().center().toTuple()[::-1] for each in drawn]
    assert cdist(middles_um, places_um).min(1).max() < 1.5

    panel.table.sortByColumn(2, Qt.SortOrder.DescendingOrder)
    panel.table.selectRow(0)
    heaviest = masses_pg.argmax()
    left, top, right, bottom = np.subtract(viewer.panes.visible_um, viewer.scene.extent_um[:2] * 2)
    assert [(top + bottom) / 2, (left + right) / 2] == pytest.approx(places_um[heaviest], abs=1)
    user.next_picture()
    assert panel.table.model().rowCount() == len(masses_pg)  # it stands still
    user.click(panel.back)

    viewer.model.shown = "optical path"
    user.click(panel.region.wanted)
    alone = np.sort(cdist(places_um, places_um), 1)[:, 1].argmax()
    centre_um = places_um[alone, ::-1] + viewer.scene.extent_um[:2]
    panel.region.polygon.setPoints(
        (centre_um + np.array([[-22, 12], [22, 12], [0, -26]])).tolist(), True
    )
    user.click(panel.region.limits)
    user.wait(lambda: len(panel.seen.objects) == 1 and "Dry mass" in panel.region.reading.text())
    weighed_pg = float(panel.region.reading.text().split("Dry mass ")[1].split()[0])
    assert weighed_pg == pytest.approx(masses_pg[alone], rel=0.05)
    user.click(panel.region.wanted)

    for span_um in range(100, 300, 20):  # a deleted polygon must leave nothing to be painted
        viewer.go_to(150, 150, span_um=span_um)
        for _ in range(2):
            user.click(panel.region.wanted)
            gc.collect(1)
            viewer.panes.result.canvas.viewport().repaint()
    viewer.fit()

    panel.save_into(tmp_path / "tables")
    user.wait_for_message(f"{len(masses_pg)} objects counted")
    (saved,) = (tmp_path / "tables").glob("*/measured/objects.csv")
    assert read_table(saved)["dry_mass_pg"].sum() == pytest.approx(masses_pg.sum(), rel=0.03)

    growth, session = panel.growth, window.session
    session.time_point_recorded.connect(lambda: clock.skip(6))
    session.record(Plan(heights=1, time_points=1000, interval_s=2), tmp_path / "run")
    user.wait(lambda: growth.points.xData is not None and len(growth.points.xData) >= 3)
    assert session.is_recording
    session.stop()
    user.wait(lambda: growth.growth.finished)
    assert growth.growth.fits["doubling_time_s"] == pytest.approx(60, rel=0.1)
    assert (growth.folder / "growth.png").exists()
