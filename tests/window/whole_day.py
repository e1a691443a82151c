"""A working day in the window. `test_install.py` runs this on the installed wheel."""

import json
import os

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from scipy.ndimage import label

import unlensed.app
from tests import readers
from tests.helpers import profile, run_command
from unlensed.app.analysis.files import read_table
from unlensed.app.common.log import log_path, start_log
from unlensed.app.common.numbers import plain_number
from unlensed.app.ui.analysis.objects_panel import ObjectsPanel
from unlensed.app.ui.analysis.tracks_panel import TracksPanel
from unlensed.app.ui.dialogs.export_dialog import ExportDialog
from unlensed.app.ui.dialogs.figure_dialog import FigureDialog
from unlensed.app.ui.dialogs.setup_dialog import SetupDialog
from unlensed.app.ui.widgets.steps import Step


@pytest.mark.timeout(400)
def test_a_whole_day(user, tmp_path):
    assert unlensed.app.__file__.startswith(os.environ["UNLENSED_TEST_SITE"])
    start_log(rotate=True)
    window = user.open("simulated")
    viewer = window.viewer
    camera = window.camera_panel
    panel = window.reconstruction_panel
    ruler, display = window.ruler_panel, window.display_bar

    # Set up.
    dialog = user.dialog(window.tools.set_up, SetupDialog)
    dialog.bench.pages["camera"].form.fill("sample", "cells")
    dialog.bench.forms["capture"].fill("region", "480x400")
    dialog.bench.forms["capture"].fill("exposure", "1ms")
    while dialog.next.isEnabled():
        user.click(dialog.next)
    assert dialog.step == "distance"
    user.click(dialog.save)
    user.wait(lambda: user.title and viewer.scene.pixels.shape == (400, 480) and camera.isEnabled())

    # Expose, and take references.
    user.click(camera.auto)
    user.wait(lambda: viewer.scene.pixels.max() > 3000 and camera.isEnabled())
    user.click(camera.dark)
    user.wait(lambda: viewer.scene.data.dark is not None and camera.isEnabled())
    user.click(camera.background)
    assert "sample out" in user.answer()
    user.wait(lambda: "background" in window.session.bench.references)
    assert "sample back" in user.answer()
    user.wait(lambda: viewer.scene.data.background is not None and camera.isEnabled())

    # Focus, and record.
    user.wait(lambda: viewer.scene.pixels.dtype == np.uint16 and viewer.scene.pixels.std() > 100)
    user.type(window.focus_bar.distance, "0.6mm")
    user.click(window.focus_bar.auto)
    user.wait(lambda: abs(viewer.model.distance_um - 800) < 25)
    for form, key, text in (
        ("usual", "heights", "3"),
        ("usual", "step", "60um"),
        ("usual", "sample", "Cells"),
        ("more", "time_points", "2"),
        ("more", "notes", "<b>first</b> try"),
    ):
        user.type(getattr(window.record_panel, form).editors[key], text)
    user.click(window.record_panel.start)
    user.wait_for_message("Recorded 6 frames")
    run = window.session.last_run
    assert user.settled_picture().reliable  # the best picture comes by itself
    assert window.panes.result.title.text() == "Phase: multi-height"

    # Find it in the browser, and reconstruct it three ways.
    window.steps.go(Step.RUNS)
    runs = window.browser.runs
    user.wait(
        lambda: (
            runs.count() and "complete, 6 frames\nCells\n<b>first</b> try" in runs.item(0).text()
        )
    )
    assert not runs.item(0).icon().isNull()
    user.qtbot.mouseClick(
        runs.viewport(), Qt.MouseButton.LeftButton, pos=runs.visualItemRect(runs.item(0)).center()
    )
    user.wait(lambda: user.title == run.name)
    window.display_bar.shown.setCurrentText("phase")
    panel.beside.setCurrentText("multi-height")
    scores = {}
    for method in ("asm", "compressive", "istaholo"):
        panel.method.setCurrentText(method)
        scores[method] = user.settled_picture().scores[0]
    assert min(scores["compressive"], scores["istaholo"]) > scores["asm"] + 3
    for entry, level in ((display.black, "-0.2"), (display.white, "1.3")):
        user.type(entry, level)
    for pane in (window.panes.camera, window.panes.result):
        assert pane.canvas.colour_bar == ("grey", "-0.2", "1.3 rad")

    # Measure the cell in the middle, which delays the light by 1 rad, and count them all.
    window.steps.go(Step.MEASURE)
    middle = np.array([240, 200]) * 1.34
    ruler.profile.set_open(True)
    ruler.line.setPos(*(middle - np.mean(ruler.line_ends_um(), 0)))
    objects = window.findChild(ObjectsPanel)
    user.click(objects.finding)
    user.wait(lambda: objects.seen)
    picture, table = user.settled_picture(), objects.seen.objects.table
    assert np.nanmax(ruler.plot.curve.yData) == pytest.approx(1, abs=0.15)
    assert ruler.reading.text() == f"{np.ptp(ruler.line_ends_um(), 0)[0]:.4g} µm"
    assert np.hypot(table["x_um"] - middle[0], table["y_um"] - middle[1]).min() < 2
    assert len(table["x_um"]) == pytest.approx(label(picture.values > 0.3)[1], rel=0.15)
    objects.save_into(tmp_path / "counted")
    user.wait_for_message("objects counted")
    (counted,) = tmp_path.glob("counted/*/measured/objects.csv")
    assert len(read_table(counted)["x_um"]) == len(table["x_um"])
    user.click(objects.finding)
    user.settled_picture()
    canvas = window.panes.result.canvas
    canvas.scene().sigMouseMoved.emit(canvas.box.mapViewToScene(QPointF(*(middle + 0.5))))
    assert (
        window.status.pointer.text()
        == f"x = 322.1 µm, y = 268.5 µm: {plain_number(picture.values[200, 240], 5)} rad"
    )

    # Save, export, and read each export back.
    user.click(window.saving.save)
    user.pick(tmp_path)
    user.wait_for_message("Saved the result in")
    (saved,) = tmp_path.glob("*istaholo")
    phase = tifffile.imread(saved / "phase.ome.tif")
    assert phase == pytest.approx(picture.values, abs=1e-3)

    def exported(suffix, what=0, **typed):
        dialog = user.dialog(window.tools.export, ExportDialog)
        dialog.what.setCurrentIndex(what)
        dialog.format.setCurrentIndex(dialog.format.findData(suffix))
        for key, text in typed.items():
            user.type(dialog.form.editors[key], text)
        dialog.export_to(tmp_path / f"export{what}")
        user.wait_for_message(f"Exported {(path := tmp_path / f'export{what}{suffix}')}")
        return path

    data, pixels = readers.ome_tiff(exported(".ome.tif"))
    assert (
        np.array_equal(data[0, 0, 1], phase),
        pixels.physical_size_y,
        pixels.planes[0].position_z,
    ) == (True, 1.34, 800)
    data, scale = readers.ome_zarr(exported(".ome.zarr", 1))
    assert (data.shape, scale[3:], np.array_equal(data[0, 1, 0], phase)) == (
        (2, 2, 1, 400, 480),
        [1.34, 1.34],
        True,
    )
    data, pixels = readers.ome_tiff(exported(".ome.tif", 2))
    assert (data.shape, pixels.physical_size_z) == ((2, 3, 1, 400, 480), 60)
    for variables in (readers.mat(exported(".mat")), np.load(exported(".npz"))):
        assert (np.angle(variables["field"]), variables["pitch_um"]) == (
            pytest.approx(phase, abs=1e-5),
            1.34,
        )
    table = np.genfromtxt(exported(".csv"), delimiter=",", names=True)
    assert table["position_um"][-1] == pytest.approx(np.ptp(ruler.line_ends_um(), 0)[0], abs=0.1)
    assert table["phase_rad"].max() == pytest.approx(np.nanmax(ruler.plot.curve.yData), abs=0.02)
    frames, _ = readers.movie(exported(".mp4", sweep="200um", planes="5"))
    assert (len(frames), readers.bar_share(frames[0])) == (5, pytest.approx(100 / 643.2, abs=0.01))

    # A figure of the middle, one column wide, in the levels of the window.
    viewer.zoom(2)
    composer = user.dialog(window.tools.figure, FigureDialog)
    user.wait(lambda: composer.shown)
    composer.rows["amplitude"].tick.setChecked(False)
    user.type(composer.form.editors["width"], "89")
    user.wait(lambda: composer.shown)
    assert (composer.shown.levels, composer.settings().crop.width < 300) == ([(-0.2, 1.3)], True)
    composer.export_to(tmp_path / "figure")
    user.wait_for_message("figure.png")
    with Image.open(tmp_path / "figure.png") as figure:
        assert figure.size == composer.shown.size_px == (1051, figure.height)
        assert json.loads(figure.text["Description"])["optics"]["pitch_um"] == 1.34
    composer.close()
    assert not list(tmp_path.glob(".*"))

    # The next morning: the layout is as it was, and the run gives the saved result again.
    window.sides.setSizes([480, 900])
    display.colours.setCurrentText("viridis")
    sizes = window.sides.sizes()
    window.close()
    window = user.open(again=True)
    assert (window.sides.sizes()[0], window.display_bar.colours.currentText()) == (
        sizes[0],
        "viridis",
    )
    assert window.recent.entries == [[run]]
    (dropped := QMimeData()).setUrls([QUrl.fromLocalFile(run)])
    window.dropEvent(
        QDropEvent(
            QPointF(),
            Qt.DropAction.CopyAction,
            dropped,
            Qt.MouseButton.LeftButton,
            Qt.KeyboardModifier.NoModifier,
        )
    )
    user.wait(lambda: user.title == run.name)
    window.reconstruction_panel.method.setCurrentText("istaholo")
    window.reconstruction_panel.compare_with_file(saved / "amplitude.ome.tif")
    assert user.next_picture(lambda picture: picture.scores).scores[0] > 60
    assert run_command("reconstruct", saved, "-o", tmp_path / "again") == 0
    assert tifffile.imread(tmp_path / "again" / "phase.ome.tif") == pytest.approx(phase, abs=1e-4)
    assert "Recorded 6 frames" in log_path().read_text("utf-8")

    # Then a stained slide in colour, and a burst of swimmers.
    window.reconstruction_panel.method.setCurrentText("automatic")
    window.reconstruction_panel.beside.setCurrentIndex(0)

    def record_on(bench, usual, more):
        window.session.connect_bench(bench)
        user.wait(lambda: user.title and window.viewer.scene.origin.get("bench") == bench.name)
        window.record_panel.usual.fill_all(usual)
        window.record_panel.more.fill_all(more)
        before = window.session.last_run
        user.click(window.record_panel.start)
        user.wait(lambda: window.session.last_run != before and not window.session.activity)

    small = {"region": "128x128"}
    record_on(profile("simulated-colour", capture=small), {"colour": True, "heights": 3}, {})
    stained = user.settled_picture()
    red, green, _ = stained.values.mean((0, 1))
    assert (stained.shown, red > green) == ("colour", True)
    window.viewer.zoom(3)
    user.wait(window.finer_offer.isVisible)

    camera = {"repeat_px": 192, "max_rate_hz": 6, "seed": 3}
    swimming = profile("simulated-swimmers", camera=camera, capture={"region": "192x192"})
    record_on(swimming, {"heights": 1}, {"burst": 7})
    window.tools.last_run.trigger()
    user.wait(lambda: user.title == window.session.last_run.name and window.viewer.picture)
    user.click((tracks := window.findChild(TracksPanel)).start)
    user.wait(lambda: tracks.tracked)
    assert tracks.table.model().rowCount() >= 2
