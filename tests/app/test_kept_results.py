"""The window solves nothing twice. Its jobs run in this process here, where they can be counted."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from tests import readers
from tests.helpers import wait_until
from tests.optics_reference import record
from unlensed.app import api
from unlensed.app.export.settings import ExportSettings
from unlensed.app.frames.opening import open_frames
from unlensed.app.modalities import recipe
from unlensed.app.modalities.modality import modality_for
from unlensed.app.ui.model import jobs
from unlensed.app.ui.model.opened import read_scene
from unlensed.app.ui.model.view_model import PictureState, ViewModel
from unlensed.app.worker import jobs as worker_jobs
from unlensed.app.worker.kept import KEPT
from unlensed.reconstruction.result import unwatched

PITCH_UM = 1.34


@pytest.fixture
def solved(monkeypatch):
    """Each method that has run, with the shape of its frames."""
    calls, reconstruct = [], recipe.reconstruct

    def counted(frames, method, **options):
        calls.append((method, frames.shape))
        return reconstruct(frames, method, **options)

    monkeypatch.setattr(recipe, "reconstruct", counted)
    KEPT._entries.clear()
    return calls


@pytest.fixture
def model(tmp_path):
    holograms, _ = record("cells", [100, 120, 160], side=192)
    tifffile.imwrite(path := tmp_path / "stack.tif", holograms.frames, photometric="minisblack")
    geometry = api.Geometry(wavelength_um=0.532, pitch_um=PITCH_UM, distance_um=(100, 120, 160))
    request = api.Request(geometry=geometry)
    frames = open_frames(path, intent=request.intent_for(["height"]))
    made = ViewModel()
    made.show_scene(read_scene(frames, request, modality_for(frames, request), 0)[0])
    return made


def look(model, *box_px):
    picture = jobs.preview_job(model, tuple(PITCH_UM * at for at in box_px), 10**6)().run(unwatched)
    model.take_picture(model.scene, picture, model.names, PictureState.FINISHED)
    return model.picture


def test_the_part_in_view_is_solved_first_then_the_whole_and_then_nothing(model, solved, tmp_path):
    look(model, 60, 60, 110, 110)
    inside = look(model, 70, 70, 100, 100)
    ((method, shape),) = solved
    assert (method, max(shape) < 192, model.needs_filling) == ("multi-height", True, True)

    jobs.fill_job(model)().run(unwatched)
    wait_until(lambda: KEPT.fill_state.ended, 120)
    whole = look(model, 0, 0, 192, 192)
    assert (whole.shown, model.needs_filling) == ("phase", False)  # clear cells show best in it
    assert inside.values == pytest.approx(whole.values[70:100, 70:100], abs=0.1)
    corner = look(model, 150, 0, 192, 30)
    assert corner.values == pytest.approx(whole.values[:30, 150:], abs=1e-5)
    assert (corner.notes, corner.reliable) == (whole.notes, whole.reliable)

    model.shown, model.beside = "optical path", model.choices.recipe_of("asm")
    assert look(model, 0, 0, 192, 192).scores
    source = jobs.save_job(model, tmp_path / "saved", model.recipe)()
    source.run(unwatched)
    worker_jobs.ExportJob(source, tmp_path / "a.npz", ExportSettings()).run(unwatched)
    worker_jobs.FigureJob(source, ExportSettings(), (300, 200)).run(unwatched)
    assert readers.npz(tmp_path / "a.npz")["phase"] == pytest.approx(whole.values, abs=1e-5)
    assert solved[1:] == [("multi-height", (192, 192)), ("asm", (192, 192))]


def test_other_pixels_focus_or_settings_are_solved_anew_and_the_old_ones_stay(model, solved):
    model.choices.method, scene = "asm", model.scene
    first = look(model, 0, 0, 192, 192).values
    flipped = replace(scene.data, frames=[each[::-1].copy() for each in scene.data.frames])
    changes = [
        lambda: model.focus_at(140),
        lambda: model.choices.settings.update(asm={"pad": True}),
        lambda: model.show_scene(scene.at_frame(1)),
        lambda: model.show_scene(replace(scene, load=lambda: flipped)),
    ]
    for count, change in enumerate(changes, 2):
        change()
        look(model, 0, 0, 192, 192)
        assert len(solved) == count
    model.choices.settings.clear()
    model.show_scene(scene)
    model.focus_at(100)
    assert (np.array_equal(look(model, 0, 0, 192, 192).values, first), len(solved)) == (True, 5)
