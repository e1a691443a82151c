import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.helpers import fza_profile
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.modalities.fza.calibration import calibrate
from unlensed.app.ui.bench import plates_panel
from unlensed.app.ui.fza.mask_dialog import MaskDialog
from unlensed.app.ui.fza.methods_panel import MethodsPanel
from unlensed.app.ui.fza.targets_panel import TargetsPanel
from unlensed.drivers.simulated.zone_plates import colour_chart
from unlensed.reconstruction.result import Step


def test_from_the_mask_to_the_six_methods(user, tmp_path, monkeypatch):
    def points_only(bench, cancel, monitor):  # the greys and colours take long, and have own tests
        monitor(Step(0.5))
        activities.append(window.session.activity)
        return calibrate(bench, cancel)

    activities = []
    monkeypatch.setattr(plates_panel, "calibrate_display", points_only)
    fza = {"centres_x": "", "centres_y": "", "phases": "0, 90", "bin": 6}
    window = user.open(whole=fza_profile(fza=fza))
    window.session.set_live(False)
    dialog = user.dialog(window.menus.added_tools[0], MaskDialog)
    user.type(dialog.form.editors["other_r1"], "0.2mm, 0.3mm")
    assert (dialog.save.isEnabled(), "one for each plate" in dialog.report.text()) == (False, True)
    user.type(dialog.form.editors["other_r1"], "0.2mm")
    assert "Finest zone: 10 µm" in dialog.report.text()
    user.click(dialog.save)
    user.pick(tmp_path)
    user.wait(lambda: "Drawn in" in dialog.report.text())
    assert (tmp_path / "mask" / "mask.gds").is_file()
    dialog.close()

    user.click(window.plates_panel.calibrate)
    user.wait_for_message("Saved in")
    assert (activities, len(load_profile().setup.centres_x_px)) == (["Calibrating, 50%"], 2)

    Image.fromarray((255 * colour_chart(128)).astype(np.uint8)).save(tmp_path / "chart.png")
    targets, methods = window.findChild(TargetsPanel), window.findChild(MethodsPanel)
    targets.add_pictures([tmp_path / "chart.png"] * 2)
    user.wait(targets.remove.isEnabled)
    user.click(targets.remove)
    user.click(targets.start)
    user.wait_for_message("Recorded 1 target")
    user.click(methods.export)
    user.pick(tmp_path)
    user.wait(methods.scores.text)
    lines = [line.split() for line in methods.scores.text().splitlines()]
    scores = {method: float(psnr_db) for method, psnr_db, *_ in lines}
    assert (len(scores), scores["mldm-i:"] > 22) == (6, True)
    assert len(list(tmp_path.glob("*_methods/pictures/1_chart/*.png"))) == 7


def test_the_other_ways_to_calibrate_and_showing_a_target(user, tmp_path):
    window = user.open(whole=fza_profile(fza={"centres_x": "", "centres_y": "", "bin": 6}))
    session, panel, targets = window.session, window.plates_panel, window.findChild(TargetsPanel)
    window.viewer.cancel(pause=True)
    session.set_live(False)
    user.click(panel.patterns)
    user.pick(tmp_path)
    user.wait_for_message("The patterns are in")
    user.click(panel.from_images)
    user.pick(tmp_path)
    user.wait_for_message("has no frame named point")

    user.type(window.camera_panel.exposure, "300 ms")
    (frames := tmp_path / "frames").mkdir()
    for name in ("point", "point-black"):
        targets.add_pictures([tmp_path / "patterns" / f"{name}.png"])
        user.wait(lambda: not session.activity and session.bench.camera.capture.exposure_s == 0.3)
        user.click(targets.show_one)
        user.wait(lambda: session.live and not session.activity)
        session.set_live(False)
        tifffile.imwrite(frames / f"{name}.tif", session.bench.camera.snap().pixels)
    user.click(panel.from_images)
    user.pick(frames)
    user.wait_for_message("Saved in")
    found, true = load_profile().setup, fza_profile().setup
    assert found.centres_x_px == pytest.approx(true.centres_x_px, abs=1.5)

    user.wait(panel.flat.isEnabled)
    user.click(panel.flat)
    assert "mask off" in user.answer()
    assert "mask back" in user.answer()
    user.wait(lambda: load_profile().setup.flat and not session.activity)
    assert tifffile.imread(load_profile().setup.flat).squeeze().shape == (1536, 1536)
    assert panel.measured.typed()["flat"] == str(load_profile().setup.flat)
