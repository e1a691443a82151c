import numpy as np
import pytest
import tifffile
from PIL import Image

from tests import fza_reference
from tests.fza_reference import psnr
from tests.helpers import fza_profile, run_command
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.runs.manifest import read_manifest
from unlensed.drivers.simulated.fza_camera import GAMMA, PLATES
from unlensed.drivers.simulated.zone_plates import colour_chart


def test_calibrate_record_in_colour_and_reconstruct(user, tmp_path):
    window = user.open(
        whole=fza_profile(
            fza={"centres_x": "", "centres_y": "", "phases": "0, 90", "distance": "300mm"}
        )
    )
    plates, panel, chart = (
        window.plates_panel,
        window.reconstruction_panel,
        colour_chart(150) ** GAMMA,
    )
    user.wait(lambda: "places are not set" in window.notes.text())
    assert (
        window.viewer.model.recipe.method,
        window.stage_panel.isVisible(),
        window.display_bar.shown.isEnabled(),
    ) == ("bp", False, False)
    user.click(plates.find_plates)
    user.wait_for_message("Found 0° at (398.3, 403.6), 90° at (1134.9, 396.2)")
    assert load_profile().setup.centres_x_px == pytest.approx(
        [plate[0] for plate in PLATES[:2]], abs=0.1
    )
    live = user.next_picture()
    assert (live.values.shape, psnr(live.values[None], chart.transpose(2, 0, 1)) > 17) == (
        (150, 150),
        True,
    )

    user.type(window.focus_bar.distance, "150mm")
    user.click(window.focus_bar.auto)
    user.wait(lambda: abs(window.viewer.model.distance_um - 3e5) < 3e4)
    focused_um = window.viewer.model.distance_um
    window.record_panel.usual.editors["colour"].setChecked(True)
    user.click(window.record_panel.start)
    user.wait_for_message("Recorded 3 frames")
    stored = read_manifest(window.session.last_run).bench.setup
    assert (stored.centres_y_px, stored.distance_um) == (
        load_profile().setup.centres_y_px,
        pytest.approx(focused_um),
    )

    user.type(window.focus_bar.distance, "300mm")
    user.type(panel.forms["mldm-ii"].editors["levels"], "500")
    panel.method.setCurrentText("mldm-ii")
    user.wait(lambda: "working" in window.panes.result.title.text())
    user.click(window.work.cancel)
    user.wait(lambda: not window.viewer._tickets)
    Image.fromarray((255 * colour_chart(600)).astype(np.uint8)).save(tmp_path / "chart.png")
    user.type(panel.forms["mldm-ii"].editors["levels"], "")
    panel.compare_with_file(tmp_path / "chart.png")
    picture = user.next_picture(lambda picture: picture.scores)
    assert psnr(picture.values.transpose(2, 0, 1), chart.transpose(2, 0, 1)) > 21
    assert picture.scores[0] > 20
    assert window.panes.result.box_um[2] == pytest.approx(75e3, rel=0.01)

    # These frames were never opened from the run, so the result keeps them.
    panel.method.setCurrentText("bp")
    user.click(window.saving.save)
    user.pick(tmp_path)
    user.wait_for_message("Saved the result")
    (saved,) = tmp_path.glob("*_bp")
    assert run_command("reconstruct", saved, "-o", tmp_path / "again") == 0
    assert np.allclose(
        *(tifffile.imread(each / "image.ome.tif") for each in (saved, tmp_path / "again")),
        atol=0.01,
    )

    window.tools.last_run.trigger()
    user.wait(lambda: user.title == window.session.last_run.name)
    assert user.settled_picture().values.shape[2] == 3


def test_regions_are_dragged_and_one_off_the_sensor_is_named(user):
    window = user.open(whole=fza_profile())
    plates = window.plates_panel
    user.next_picture()
    plates.regions[1].translate(57, 0)
    user.wait(lambda: window.session.bench.profile.setup.centres_x_px == (398, 1145, 406, 1142))
    user.click(plates.save)
    user.wait(lambda: load_profile().setup.centres_x_px[1] == 1145)
    plates.regions[1].translate(1000, 0)
    user.wait(lambda: "region of phase 90°" in window.notes.text())


def test_files_are_opened_as_fza_frames(user, tmp_path):
    for name, frame in zip("ab", fza_reference.shoot().frames, strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", frame, photometric="rgb")
    window = user.open()
    opened = window.opened_panel
    window.open_paths(sorted(tmp_path.glob("*.tif")))
    user.wait(opened.isVisible)
    opened.kind.setCurrentIndex(1)
    user.wait_for_message("need First zone's radius, r1, Plate to sensor, Phases")
    options = [*fza_reference.OPTIONS, "--phases", "0, 90"]
    for option, text in zip(options[::2], options[1::2], strict=True):
        user.type(opened.forms["fza"].editors[option[2:].replace("-", "_")], text)
    user.wait(lambda: window.viewer.scene and window.viewer.scene.modality.name == "fza")
    window.reconstruction_panel.method.setCurrentText("admm")
    assert psnr(user.settled_picture().values.transpose(2, 0, 1)) > 22
