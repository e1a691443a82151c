import json
import threading
import weakref
from contextlib import closing

import numpy as np
import psutil
import pytest
import tifffile
from PySide6.QtCore import QLocale, Qt
from PySide6.QtWidgets import QMessageBox

from tests.drivers.rigs import EMULATED, micromanager_options
from tests.helpers import posix_only, wait_until
from tests.optics_reference import record
from tests.processes import break_torch, has_ended, with_ctrl_c
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.runs.manifest import read_manifest
from unlensed.app.runs.plan import Plan
from unlensed.app.ui.bench.feature_dialog import FeatureDialog
from unlensed.app.ui.dialogs.export_dialog import ExportDialog
from unlensed.app.ui.dialogs.setup_dialog import SetupDialog


def sharpness(picture):
    return np.abs(np.diff(picture.values)).max()


def test_connect_view_record_reopen_reconstruct(user, tmp_path):
    window = user.open("simulated")
    viewer = window.viewer
    assert user.next_picture().viewport.binning > 1
    user.wait(lambda: "CPU" in window.status.rates.text() or "NVIDIA" in window.status.rates.text())
    assert window.menus.simulated.isVisible()
    assert all(
        word in window.status.rates.text() for word in ("Camera", "Reconstruction", "Latency")
    )

    window.panes.result.canvas.box.scaleBy((0.1, 0.1))
    assert np.array(window.panes.camera.canvas.box.viewRange()) == pytest.approx(
        np.array(window.panes.result.canvas.box.viewRange()), abs=2
    )
    user.next_picture(lambda picture: picture.viewport.binning == 1)
    length_um, width_px = window.panes.result.canvas.scale_bar()
    left, _, right, _ = window.panes.visible_um
    assert (length_um in (100, 200), width_px / window.panes.result.canvas.width()) == (
        True,
        pytest.approx(length_um / (right - left), rel=0.01),
    )

    user.type(window.camera_panel.region, "512x400")
    user.wait(lambda: viewer.scene.data.shape == (400, 512))
    heights, working = set(), []
    viewer.worked.connect(working.append)
    viewer.picture_shown.connect(lambda: heights.add(round(viewer.model.distance_um)))
    user.click(window.record_panel.start)
    user.wait_for_message("Recorded 6 frames")
    user.settled_picture()
    assert (len(heights) >= 4, viewer.model.distance_um) == (True, 800)
    (run,) = user.folder.iterdir()

    window.tools.open_run.trigger()
    user.pick(run)
    user.wait(lambda: user.title == run.name)
    assert window.opened_panel.isVisible() and not window.session.live
    window.opened_panel.frame.setValue(3)
    user.wait(lambda: window.focus_bar.distance.text() == "820 µm")

    retrieved = user.settled_picture()
    assert window.panes.result.title.text() == "Amplitude: multi-height"
    assert "Converged" in " ".join(retrieved.notes)
    assert any(update and update.picture and update.residual for update in working)
    user.click(window.saving.save)
    user.pick(tmp_path)
    user.wait_for_message("Saved the result")
    (saved,) = tmp_path.glob("*multi-height")
    amplitude = tifffile.imread(saved / "amplitude.ome.tif")
    assert amplitude.shape == (400, 512)
    assert amplitude == pytest.approx(viewer.picture.values, abs=0.05)
    assert json.loads((saved / "result.json").read_text("utf-8"))["distances_um"] == pytest.approx(
        [800, 810, 820, 830, 840, 850], abs=1
    )

    window.tools.live.trigger()
    user.wait(window.camera_panel.isVisible)


def test_a_recorded_stack_stays_on_show_until_it_is_retrieved(user):
    window = user.open()
    user.next_picture()
    assert window.panes.result.title.text() == "Amplitude: asm"
    user.click(window.record_panel.start)
    user.wait_for_message("Recorded 6 frames")
    user.wait(lambda: not window.viewer._tickets)
    assert (len(window.viewer.scene.data.frames), window.session.live) == (6, False)
    assert window.panes.result.title.text().endswith(": multi-height")
    assert "px of drift" in window.notes.text()
    assert not window.finer_offer.isVisible()
    window.viewer.zoom(6)
    user.wait(window.finer_offer.isVisible)
    assert "px of drift" in window.notes.text()

    export = user.dialog(window.tools.export, ExportDialog)
    export.what.setCurrentText("the raw frames")
    export.export_to(user.folder / "raw")
    user.wait_for_message("Exported")
    assert tifffile.imread(user.folder / "raw.ome.tif").shape == (6, 384, 384)


def test_an_escape_that_closes_a_list_does_not_end_a_time_lapse(user):
    window = user.open()
    for key, text in (("time_points", "2"), ("interval", "1h")):
        user.type(window.record_panel.more.editors[key], text)
    user.click(window.record_panel.start)
    user.wait(lambda: "waiting" in window.record_panel.progress.format())
    window.display_bar.shown.showPopup()
    user.qtbot.keyClick(window.display_bar.shown.view(), Qt.Key.Key_Escape)
    assert not window.session.acquisition._cancel.is_set()
    user.qtbot.keyClick(window, Qt.Key.Key_Escape)
    user.wait_for_message("was cancelled")

    window.session.record(Plan(burst=5000), user.folder / "burst")
    user.wait(lambda: window.session.is_streaming)
    user.qtbot.keyClick(window.focus_bar.distance, Qt.Key.Key_Escape)
    user.wait_for_message(f"are in {user.folder / 'burst'}")


def test_frames_are_freed_without_the_cycle_collector(user):
    viewer = user.open().viewer
    user.next_picture()
    user.window.collector.timer.stop()
    shown = weakref.ref(viewer.scene.pixels)
    user.wait(lambda: shown() is None)


def test_cycles_are_collected_but_only_on_the_event_loop(user):
    tasks, collected_on = user.open().tasks, []

    class Cycle:
        def __init__(self):
            self.itself = self

        def __del__(self):
            collected_on.append(threading.current_thread())

    tasks.run(lambda: all(Cycle() for _ in range(20_000)))
    user.wait(lambda: len(collected_on) >= 19_000)
    assert set(collected_on) == {threading.main_thread()}


def test_camera_controls(user):
    window = user.open()
    panel, camera = window.camera_panel, window.session.bench.camera
    QLocale.setDefault(QLocale("de_DE"))
    try:
        user.type(panel.exposure, "1,30 ms")
        user.wait(lambda: camera.capture.exposure_s == 0.0013)
    finally:
        QLocale.setDefault(QLocale.c())
    user.type(panel.exposure, "30 um")
    user.wait_for_message("Cannot read")
    user.type(panel.exposure, "40")  # in the unit that the field shows
    user.wait(panel.warning.text)
    assert (camera.capture.exposure_s, window.messages.isVisible()) == (0.04, False)
    user.click(panel.auto)
    user.wait(lambda: not panel.warning.text() and not window.session.activity)
    user.click(panel.dark)
    user.wait(lambda: window.viewer.scene.data.dark is not None and panel.isEnabled())
    user.type(panel.gain, "3")
    user.wait(lambda: window.viewer.scene.data.dark is None)
    user.wait(lambda: "settings differ" in panel.references.text())


def test_the_focus_follows_the_slider_the_stage_and_autofocus(user):
    window = user.open()
    bar, stage = window.focus_bar, window.stage_panel
    in_focus = sharpness(user.next_picture())
    bar.slider.setSliderDown(True)
    bar.slider.setValue(600)
    user.next_picture(lambda picture: sharpness(picture) < 0.7 * in_focus)
    bar.slider.setSliderDown(False)
    user.click(bar.auto)
    user.wait(lambda: abs(window.viewer.model.distance_um - 800) < 8)
    assert window.focus_bar.plot.isVisible()
    assert len(window.focus_bar.plot.curve.xData) > 100

    user.click(stage.further)
    user.wait(lambda: stage.position.text().startswith("z = 10.0 µm, 810"))
    user.type(stage.target, "0.1mm")
    user.click(stage.go)
    user.wait(lambda: abs(window.viewer.model.distance_um - 900) < 8)
    user.type(stage.target, "-0.7mm")
    user.click(stage.go)
    user.wait_for_message("beyond the limits")

    user.type(bar.distance, "1.1mm")
    bar.follow.setChecked(True)
    user.wait(lambda: abs(window.viewer.model.distance_um - 900) < 9)


@posix_only
@pytest.mark.parametrize("way", ["button", "escape", "close"])
def test_stopping_a_real_stage_in_mid_recording(user, way):
    with closing(EMULATED["asi"]()) as rig:
        window = user.open(whole=rig.profile())
        user.wait(window.stage_panel.doubt.isVisible)
        user.click(window.record_panel.start)
        user.wait_for_message("home it or confirm")
        assert not rig.controller.axis.targets_um
        user.type(window.stage_panel.actual, "0um")
        user.click(window.stage_panel.vouch)
        user.wait(lambda: not window.stage_panel.doubt.isVisible())

        rig.slow_down()
        user.type(window.record_panel.usual.editors["step"], "290um")
        user.click(window.record_panel.start)
        user.wait(lambda: rig.controller.axis.true_um > 5)
        if way == "escape":
            user.qtbot.keyClick(window.focus_bar.distance, Qt.Key.Key_Escape)
        else:
            window.close() if way == "close" else user.click(window.menus.stop)
        user.wait(lambda: not rig.controller.axis.moving)
        assert rig.controller.axis.true_um < 280
        (run,) = user.folder.iterdir()
        user.wait(lambda: read_manifest(run).status == "aborted")
        assert len(read_manifest(run).frames) == 1


@posix_only
def test_homing_asks_first_and_a_lost_stage_can_be_reconnected(user):
    with closing(EMULATED["asi"]()) as rig:
        window = user.open(whole=rig.profile())
        user.click(window.stage_panel.home)
        assert "away from the sensor" in user.answer(QMessageBox.StandardButton.Cancel)
        assert not rig.controller.axis.targets_um
        user.click(window.stage_panel.home)
        user.answer()
        user.wait(lambda: not window.session.bench.stage.state.doubt)
        rig.controller.fault = "silent"
        user.wait(lambda: "contact was lost" in window.stage_panel.doubt.text())
        window.tools.connection.trigger()
        user.wait(window.tools.connection.isEnabled)
        rig.controller.fault = None
        window.tools.connection.trigger()
        user.wait(lambda: "just been connected" in window.stage_panel.doubt.text())


def test_a_manual_stage_prompts_in_the_window(user):
    window = user.open(stage={"driver": "manual"}, limits={"backlash": "0um"})
    user.type(window.stage_panel.actual, "0um")
    user.click(window.stage_panel.vouch)
    user.wait(lambda: not window.session.bench.stage.state.doubt)
    user.type(window.record_panel.usual.editors["heights"], "2")
    user.click(window.record_panel.start)
    assert [user.answer(), user.answer()] == ["Set the stage to 0 µm.", "Set the stage to 10 µm."]
    assert user.answer() == "Set the stage to 0 µm."
    user.wait_for_message("Recorded 2 frames")


def test_recording_through_micromanager(user):
    table = {"driver": "micromanager", **micromanager_options()}
    window = user.open(camera=table, stage=table)
    user.type(window.stage_panel.actual, "0um")
    user.click(window.stage_panel.vouch)
    user.wait(lambda: not window.session.bench.stage.state.doubt)
    user.click(window.record_panel.start)
    user.wait_for_message("Recorded 6 frames")


def test_a_killed_worker_is_restarted_and_the_recording_goes_on(user):
    window = user.open()
    user.next_picture()
    messages = []
    window.session.progressed.connect(lambda _: messages.append(window.messages.label.text()))
    window.session.progressed.connect(
        lambda progress: (
            (progress.state, progress.done) == ("exposed", 1)
            and psutil.Process(window.worker.pid).kill()
        )
    )
    user.click(window.record_panel.start)
    user.wait_for_message("Recorded 6 frames")
    assert any("was killed or crashed, and was restarted" in text for text in messages)
    assert user.next_picture().values.any()
    assert read_manifest(window.session.last_run).status == "complete"


def test_a_worker_that_cannot_start_says_why_and_recording_works(user, tmp_path, monkeypatch):
    break_torch(monkeypatch, tmp_path, "raise OSError('not enough memory to load c10.dll')")
    window = user.open()
    user.wait_for_message("cannot start: not enough memory to load c10.dll")
    user.wait(lambda: "c10.dll" in window.notes.text())
    user.wait(lambda: "No reconstruction process" in window.status.rates.text())
    assert window.panes.result.title.text() == "No reconstruction"
    user.click(window.record_panel.start)
    user.wait_for_message("Recorded 6 frames")


def test_a_slow_start_is_not_called_work(user, tmp_path, monkeypatch):
    break_torch(monkeypatch, tmp_path, "import time; time.sleep(600)")
    window = user.open()
    user.wait(lambda: "Loading PyTorch" in window.panes.result.title.text())


def test_image_files_are_opened_focused_and_measured(user, tmp_path):
    holograms, truth = record("cells", [350, 380])
    paths = [tmp_path / "全息 10.tif", tmp_path / "全息 9.tif"]
    for path, frame in zip(paths[::-1], holograms.frames, strict=True):
        tifffile.imwrite(path, frame)
    window = user.open()
    panel = window.reconstruction_panel
    window.open_paths([tmp_path / "absent.png"])
    user.wait_for_message("absent.png")
    window.open_paths(paths)
    user.wait_for_message("need Wavelength")
    for key, text in ("wavelength", "532nm"), ("pitch", "1.34um"):
        user.type(window.opened_panel.forms["holography"].editors[key], text)
    user.wait(lambda: abs((window.viewer.model.distance_um or 0) - 350) < 5)
    user.wait(lambda: not window.menus.simulated.isVisible())

    user.type(window.opened_panel.forms["holography"].editors["step"], "30um")
    user.wait(
        lambda: window.viewer.scene.stacked and abs(window.viewer.model.distance_um - 350) < 5
    )
    panel.method.setCurrentText("multi-height")
    window.display_bar.shown.setCurrentText("optical path")
    picture = user.next_picture(lambda picture: picture.shown == "optical path" and picture.notes)
    path_nm = np.angle(truth) * 532 / (2 * np.pi)
    assert np.abs(picture.values - path_nm)[30:-30, 30:-30].mean() < 1

    row, column = np.array(np.unravel_index(path_nm[40:-40, 40:-40].argmax(), (176, 176))) + 40
    window.ruler_panel.profile.set_open(True)
    window.ruler_panel.line.setPos(
        *(
            np.array([column + 0.5, row + 0.5]) * 1.34
            - np.mean(window.ruler_panel.line_ends_um(), 0)
        )
    )
    assert np.nanmax(window.ruler_panel.plot.curve.yData) == pytest.approx(
        picture.values[row, column - 8 : column + 8].max(), rel=0.02
    )
    window.display_bar.shown.setCurrentText("all in focus")
    user.wait(lambda: window.viewer.picture.shown == "all in focus")

    user.type(panel.forms["multi-height"].editors["weight"], "0.004")
    user.wait(window.work.cancel.isEnabled)
    user.click(window.work.cancel)
    user.wait(lambda: not window.viewer._tickets)
    assert "Cancelled" in window.notes.text()


@posix_only
def test_setting_up_a_genicam_camera_and_a_stage(user, monkeypatch):
    genicam = pytest.importorskip("genicam")
    monkeypatch.setenv("GENICAM_GENTL64_PATH", genicam.__path__[0])
    with closing(EMULATED["asi"]()) as rig:
        window = user.open("simulated")
        dialog = user.dialog(window.tools.set_up, SetupDialog)
        user.click(dialog.search)
        user.wait(lambda: "Viky, serial number 1" in dialog.message.text())
        dialog.bench.pages["stage"].choose("asi")
        assert dialog.bench.pages["light"].name is None
        user.click(dialog.test)
        assert (dialog.step, list(dialog.bench.pages["stage"].form.errors)) == ("stage", ["port"])
        dialog.bench.pages["stage"].form.fill("port", rig.controller.port)
        dialog.bench.forms["limits"].fill("away", "-z")
        assert rig.controller.received == b""
        user.click(dialog.test)
        user.wait(lambda: "reads z = 0" in dialog.message.text())
        assert "sent a frame of 800 × 800" in dialog.message.text()
        for step in ("optics", "distance"):  # the simulated bench's values do not pass unseen
            user.click(dialog.save)
            assert (dialog.step, bool(dialog.bench.forms[step].typed())) == (step, True)
        user.click(dialog.save)
        user.wait(lambda: user.title == "Viky 0" and not window.menus.simulated.isVisible())
        saved = load_profile()
        assert (saved.camera.driver, saved.limits.away, saved.limits.min_um) == (
            "genicam",
            "-z",
            None,
        )
        assert not rig.controller.axis.targets_um

        user.click(window.camera_panel.features)
        features = window.findChild(FeatureDialog)
        user.wait(lambda: features.editors)
        user.type(features.editors["Width"], "320")
        user.wait(lambda: window.viewer.scene.data.shape == (800, 320))
        window.close()


def test_the_program_never_loads_torch_and_closes_on_ctrl_c(tmp_path):
    script = (
        "os.environ['QT_QPA_PLATFORM'] = 'offscreen'\n"
        "from unlensed.app.ui import launch; from unlensed.app.ui.view import viewer\n"
        "draw = viewer.Viewer._show\n"
        "tell = lambda: print('torch' in sys.modules, flush=True)\n"
        "viewer.Viewer._show = lambda *a, **k: (draw(*a, **k), tell())\n"
        "sys.exit(launch.launch(None))"
    )
    with with_ctrl_c(script, key := tmp_path / "key") as program:
        assert program.stdout.readline() == "False\n"
        children = psutil.Process(program.pid).children()
        key.touch()
        _, errors = program.communicate(timeout=90)
    assert (program.returncode, "Traceback" in errors, "leaked" in errors) == (0, False, False)
    wait_until(lambda: all(map(has_ended, children)), 120)
