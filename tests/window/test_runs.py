import json
import shutil

import numpy as np
import tifffile

from tests.helpers import profile, run_command
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.ui.dialogs.training_dialog import TrainingDialog
from unlensed.app.ui.widgets.steps import Step


def recorded(folder, region="128x96", **plan):
    with Bench(profile(capture={"region": region})) as bench:
        api.record(bench, api.Plan(**plan), folder)
    return folder


def test_a_run_is_scrubbed_and_replayed(user):
    run = recorded(user.folder / "run", heights=2, time_points=3)
    window = user.open()
    opened, seen = window.opened_panel, []
    window.open_paths([run])
    user.wait(lambda: user.title == "run")
    for number in (2, 3, 1, 3):
        opened.time_point.setValue(number)
    opened.frame.setValue(2)
    user.wait(
        lambda: np.array_equal(
            window.viewer.scene.pixels, tifffile.imread(run / "frame_000005.ome.tif")
        )
    )
    opened.scene_ready.connect(
        lambda scene: seen.append((scene.origin["time_point"], scene.distance_um))
    )
    user.click(opened.replay)
    user.wait(lambda: len(seen) >= 6)
    assert seen[:6] == [(number, z_um) for number in (1, 2, 3) for z_um in (800, 810)]
    user.click(window.source_bar.back)
    user.wait(lambda: user.title == "Simulated camera" and not opened.replay.isChecked())


def test_a_long_run_opens_without_reading_its_other_frames(user):
    run = recorded(user.folder / "run", burst=2)
    manifest = json.loads((run / "run.json").read_bytes())
    manifest["frames"] = [
        manifest["frames"][0] | {"time_point": k, "file": f"frame_{k:06d}.ome.tif"}
        for k in range(10_000)
    ]
    (run / "run.json").write_text(json.dumps(manifest))
    shutil.copy(run / "frame_000001.ome.tif", run / "frame_009999.ome.tif")
    window = user.open()
    window.open_paths([run])
    user.wait(lambda: window.opened_panel.time_point.maximum() == 10_000 and user.title == "run")
    window.opened_panel.time_point.setValue(10_000)
    user.wait(lambda: window.viewer.scene.origin["time_point"] == 10_000)


def test_the_browser_searches_and_shows_a_damaged_run(user):
    for name in ("yeast", "beads"):
        recorded(user.folder / name, heights=1, notes=f"about {name}")
    (user.folder / "bad").mkdir()
    (user.folder / "bad" / "run.json").write_text("{")
    browser = user.open().browser
    user.window.steps.go(Step.RUNS)

    def texts():
        return [
            item.text()
            for item in map(browser.runs.item, range(browser.runs.count()))
            if not item.isHidden()
        ]

    user.wait(lambda: len(texts()) == 3 and all("\n" in text for text in texts()))
    assert "Unreadable" in texts()[0]
    user.qtbot.keyClicks(browser.search, "About Yeast")
    assert texts() == ["yeast\ncomplete, 1 frame\nabout yeast"]


def test_a_result_of_live_frames_can_be_computed_again(user, tmp_path):
    window = user.open()
    user.next_picture()
    window.saving.save_into(tmp_path / "live")
    user.wait_for_message("Saved the result")
    assert run_command("reconstruct", tmp_path / "live", "-o", tmp_path / "again") == 0
    assert np.array_equal(
        *(tifffile.imread(tmp_path / name / "phase.ome.tif") for name in ("live", "again"))
    )


def test_a_result_of_a_later_frame_of_a_run_can_be_computed_again(user, tmp_path):
    run = recorded(user.folder / "run", heights=2, time_points=2)
    window = user.open()
    window.open_paths([run])
    user.wait(lambda: user.title == "run")
    window.reconstruction_panel.method.setCurrentText("asm")
    window.opened_panel.time_point.setValue(2)
    window.opened_panel.frame.setValue(2)
    last = tifffile.imread(run / "frame_000003.ome.tif")
    user.wait(lambda: np.array_equal(window.viewer.scene.pixels, last))
    window.saving.save_into(tmp_path / "saved")
    user.wait_for_message("Saved the result")
    assert run_command("reconstruct", tmp_path / "saved", "-o", tmp_path / "again") == 0
    assert np.array_equal(
        *(tifffile.imread(tmp_path / name / "phase.ome.tif") for name in ("saved", "again"))
    )


def test_from_a_run_to_ones_own_weights_in_the_live_view(user):
    run = recorded(user.folder / "run", "300x200", heights=2, step_um=50)
    window = user.open()
    dialog = user.dialog(window.tools.train, TrainingDialog)
    dialog.add_run(run)
    for key, text in (("patches", "9"), ("side", "48")):
        user.type(dialog.patches.editors[key], text)
    user.click(dialog.build)
    user.wait(lambda: "6 samples to train on" in dialog.log.toPlainText())
    user.type(dialog.usual.editors["steps"], "12")
    user.click(dialog.train)
    user.wait(dialog.use.isEnabled)
    assert len(dialog.loss_curve.yData) > 1
    user.click(dialog.evaluate)
    user.wait(dialog.scores.rowCount)
    titles = [dialog.scores.horizontalHeaderItem(column).text() for column in range(3)]
    assert (titles, "|" in dialog.log.toPlainText()) == (["Score", "asm", "shipped"], False)
    assert float(dialog.scores.item(0, 2).text().split()[0]) > 0
    user.click(dialog.use)
    window.reconstruction_panel.beside.setCurrentText("asm")
    user.next_picture(lambda picture: picture.beside)
    weights = window.viewer.model.recipe.settings["weights"]
    assert weights.parent.name.endswith("_weights")
    assert [pane.title.text() for pane in (window.panes.camera, window.panes.result)] == [
        "Amplitude: asm",
        f"Amplitude: istaholo (own weights: {weights.parent.name}/{weights.name})",
    ]


def test_every_mode_fits_a_small_screen(user):
    window = user.open()
    window.ruler_panel.profile.set_open(True)
    window.opened_panel.show()
    window.opened_panel._geometry.set_open(True)
    window.opened_panel.forms["holography"].hide()
    least = window.minimumSizeHint()
    assert (least.width() <= 1366, least.height() <= 700) == (True, True)
