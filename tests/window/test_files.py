"""Other programs' files, and saved results, in the window."""

import shutil

import numpy as np
import pytest
import tifffile

from tests.files.writers import pictures, write_tiff, write_video
from tests.helpers import fza_profile, profile
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.ui.dialogs.export_dialog import ExportDialog
from unlensed.app.ui.widgets.steps import Step

MOVIE = pictures(4, dtype="u1", most=255)


def give(user, form, **texts):
    for key, text in texts.items():
        user.type(form.editors[key], text)


def shows(window, pixels):
    return window.viewer.scene and np.array_equal(window.viewer.scene.pixels, pixels)


def test_files_get_their_own_axes_and_never_the_benchs_pitch(user, tmp_path):
    window = user.open()
    panel = window.opened_panel
    form = panel.forms["holography"]
    window.open_paths([write_video(tmp_path / "a.avi", MOVIE, "ffv1", "gray")])
    user.wait_for_message("need Wavelength")
    assert window.viewer.scene is None
    assert not form.typed()
    give(user, form, wavelength="532nm", distance="500um", pitch="5.86um")
    user.wait(lambda: shows(window, MOVIE[0]))
    panel.time_point.setValue(3)
    give(user, form, background="median")
    user.wait(lambda: shows(window, MOVIE[2]) and window.viewer.scene.data.background is not None)
    assert window.viewer.scene.pitch_um == 5.86

    dialog = user.dialog(window.tools.export, ExportDialog)
    dialog.what.setCurrentText("every time point, reconstructed")
    dialog.export_to(tmp_path / "all")
    user.wait_for_message("Exported")
    assert tifffile.imread(tmp_path / "all.ome.tif").shape[:2] == (4, 2)

    names = "z-100", "z-50", "z0", "z50"
    paths = [write_tiff(tmp_path / f"{x}.tif", y) for x, y in zip(names, MOVIE, strict=True)]
    window.open_paths([paths[k] for k in (2, 1, 3, 0)])
    user.wait(lambda: user.title == "z-100.tif")
    give(user, form, distance="500um", step="50um")
    user.wait(lambda: window.viewer.scene.stacked)
    np.testing.assert_array_equal(window.viewer.scene.data.frames, MOVIE)

    MOVIE[1, :32].tofile(tmp_path / "a.raw")
    window.open_paths([tmp_path / "a.raw"])
    user.wait_for_message("give Frame size and Pixel format")
    give(user, panel.reading, frame_size="64x32", pixel_format="Mono8")
    user.wait_for_message("need Pixel size")  # another size suggests another camera
    give(user, form, distance="500um", pitch="2um")
    user.wait(lambda: shows(window, MOVIE[1, :32]))


def test_a_saved_result_is_listed_with_its_run_and_opens_again(user):
    with Bench(profile(capture={"region": "128x96"})) as bench:
        for name in "first", "second":
            api.record(bench, api.Plan(heights=1, sample=f"{name} slide"), user.folder / name)
    window = user.open()
    window.steps.go(Step.RUNS)
    window.open_paths([user.folder / "first"])
    user.wait(lambda: user.title == "first")
    user.click(window.saving.save)
    user.pick(user.folder)
    user.wait_for_message("Saved the result")
    (result,) = user.folder.glob("*_first-slide-asm")
    runs = window.browser.runs
    user.wait(lambda: runs.count() == 3 and "Result of asm" in runs.item(2).text())
    assert all("first slide" in runs.item(row).text() for row in (1, 2))

    marked = tifffile.imread(result / "amplitude.ome.tif") * 3
    write_tiff(result / "amplitude.ome.tif", marked)
    shutil.rmtree(user.folder / "first")
    runs.itemActivated.emit(runs.item(2))
    user.wait(lambda: "as saved" in window.panes.result.title.text())
    assert user.settled_picture().values == pytest.approx(marked, abs=1e-5)
    assert not window.saving.save.isEnabled()
    window.open_paths([user.folder / "second"])
    user.wait(window.saving.save.isEnabled)


def test_a_saved_fza_result_opens_again(user):
    with Bench(fza_profile()) as bench:
        run = api.record(bench, api.Plan(heights=1), user.folder / "run")
    api.save_result(run, "bp", user.folder / "result")
    window = user.open()
    window.open_paths([user.folder / "result" / "image.ome.tif"])
    user.wait(lambda: "bp, as saved" in window.panes.result.title.text())
    saved = tifffile.imread(user.folder / "result" / "image.ome.tif")
    assert np.isin(user.settled_picture().values, saved).all()
    user.click(window.opened_panel.open_frames)
    user.wait(lambda: window.opened_panel.frames and user.title and not window.viewer.scene.saved)
