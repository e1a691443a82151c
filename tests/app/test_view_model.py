"""What the window shows, with no window."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT
from unlensed.app import api
from unlensed.app.frames.opening import open_frames
from unlensed.app.modalities.modality import modality_for
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.ui.model import jobs, places
from unlensed.app.ui.model.opened import read_scene
from unlensed.app.ui.model.view_model import Change, PictureState, ViewModel
from unlensed.drivers.device import Cancelled
from unlensed.reconstruction.result import unwatched

RELEASE = ROOT / "tests/released/0.2.0"


def scene_of(name, index=0):
    frames, request = open_frames(RELEASE / name), api.Request()
    return read_scene(frames, request, modality_for(frames, request), index)[0]


def with_picture(model, visible_um):
    picture = jobs.preview_job(model, visible_um, 10**6)().run(unwatched)
    assert model.take_picture(model.scene, picture, model.names, PictureState.FINISHED)
    return picture


def test_it_needs_neither_qt_nor_torch():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['PySide6', 'pyqtgraph', 'torch']))\n"
        "from unlensed.app.ui.model.view_model import ViewModel; print(ViewModel().recipe.method)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "asm"


def test_a_picture_lies_where_its_part_of_the_sensor_does():
    model = ViewModel()
    model.show_scene(replace(scene_of("run"), corner_px=(100, 200)))
    model.choices.method = "asm"
    model.shown, box_um = "phase", tuple(1.34 * np.array([110.5, 205.5, 129.5, 224.5]))
    with_picture(model, box_um)
    layer = model.result_layer()
    assert layer.box_um == pytest.approx(1.34 * np.array([110, 205, 130, 225]))
    assert (layer.title, layer.colours, layer.unit) == ("Phase: asm", "grey", "rad")
    assert layer.levels == pytest.approx((layer.values.min(), layer.values.max()))
    model.colours = "cyclic"
    assert (model.result_layer().levels, model.linked) == ((-np.pi, np.pi), True)
    assert str(places.line_px(model, [box_um[:2], box_um[2:]])) == "10,5:29,24"
    with pytest.raises(Cancelled):
        jobs.preview_job(model, (0, 0, 10, 10), 10**6)()


def test_another_modality_drops_the_picture_and_any_that_comes_late():
    model, holograms = ViewModel(), scene_of("run")
    assert model.show_scene(holograms) == Change.MODALITY | Change.EXTENT
    assert model.show_scene(holograms.at_frame(1)) == Change.NOTHING
    late = with_picture(model, holograms.extent_um)
    assert Change.MODALITY in model.show_scene(scene_of("fza-run"))
    assert not model.take_picture(holograms, late, model.names, PictureState.FINISHED)
    assert (model.result_layer(), model.state, model.linked) == (None, PictureState.AWAITED, False)
    model.choices.method = "bp"
    with_picture(model, (0, 0, 1, 1))
    left, top, right, bottom = model.result_layer().box_um
    assert (left, top) == pytest.approx((-right, -bottom))


def test_the_bench_keeps_its_focus_while_a_run_is_on_show():
    model = ViewModel()
    model.show_scene(scene_of("run", index=1))
    model.focus_at(900)
    job = jobs.save_job(model, Path("out"), Recipe(method="asm"))()
    assert (job.frames.distances_um, job.origin["first_frame"]) == ([900], 2)
    job = jobs.save_job(model, Path("out"), Recipe(method="multi-height"))()
    assert job.frames.distances_um == [850, 900]
    model.switch_source(to_bench=False)
    assert model.distance_um == 850
    model.switch_source(to_bench=True)
    assert model.distance_um == 900
