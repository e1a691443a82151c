"""A source, the pixels' active area and finer pixels, from the options to the files and window."""

import json

import numpy as np
import pytest
import tifffile

from tests.helpers import OPTICS, profile, run_command
from tests.optics_reference import record
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.common.fields import from_user
from unlensed.app.modalities.holography.modality import HOLOGRAPHY
from unlensed.app.ui.model import jobs
from unlensed.app.ui.model.opened import read_scene
from unlensed.app.ui.model.saved import read_saved
from unlensed.app.ui.model.view_model import ViewModel
from unlensed.drivers.image_files import list_images
from unlensed.reconstruction.result import unwatched

SOURCE = "--source-distance 2mm --source-size 5um --bandwidth 1nm --axis-x 20um --moves sensor"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, frame in enumerate(record("sparse", [200, 230], 64)[0].frames):
        tifffile.imwrite(f"h{number}.tif", frame)
    return ["h0.tif", "h1.tif"]


def shown(model, scene):
    model.show_scene(scene)
    picture = jobs.preview_job(model, scene.extent_um, 10**6)().run(unwatched)
    model.take_picture(scene, picture, model.names, model.state)
    return picture


def test_a_source_is_recorded_and_sets_every_scale(files, tmp_path):
    options = [*OPTICS, *SOURCE.split(), "--fill-factor", "0.6", "--distance", "500um"]
    assert run_command("reconstruct", files[0], *options, "--line", "0,0:40,0", "-o", "out") == 0
    saved = json.loads((tmp_path / "out/result.json").read_text("utf-8"))
    stated = {"source_distance_um": 2000, "source_size_um": 5, "bandwidth_um": 0.001}
    stated |= {"axis_x_um": 20, "moves": "sensor", "fill_factor": 0.6}
    assert saved["optics"].items() >= stated.items()
    pitch_um = pytest.approx(1.34 * 1500 / 2000)
    assert saved["grid"]["pitch_um"] == pitch_um
    assert list_images(tmp_path / "out/phase.ome.tif")[0].pitch_um == pitch_um
    assert np.loadtxt("out/profile.csv", delimiter=",", skiprows=1)[-1, 0] / 40 == pitch_um
    api.export("out", "out.npz")
    with np.load("out.npz") as arrays:
        assert float(arrays["pitch_um"]) == pitch_um
    assert api.recompute(tmp_path / "out", tmp_path / "again")["optics"] == saved["optics"]
    np.testing.assert_array_equal(
        *(tifffile.imread(f"{x}/phase.ome.tif") for x in ("out", "again"))
    )


def test_a_run_places_the_source_over_its_region_and_the_window_follows_the_focus(tmp_path):
    bench = profile(
        "simulated-pinhole",
        optics={"moves": "sensor", "axis_x": "100um"},
        camera={"sample": "blank"},
        capture={"region": "64x64+800+544"},
    )
    with Bench(bench) as connected:
        run = api.record(connected, api.Plan(heights=1, start_um=200), tmp_path / "run")
    optics = run.optics
    assert optics.source_distance_um == pytest.approx(bench.optics.source_distance_um + 200)
    assert (optics.axis_x_um, optics.axis_y_um) == pytest.approx((100 - 64 * 1.34, 0))
    model, (scene, *_) = ViewModel(), read_scene(run.frames, api.Request(), HOLOGRAPHY, 0)
    for model.offset_um in (0.0, 1000.0):
        near_um = optics.source_distance_um - scene.distance_um - model.offset_um
        assert shown(model, scene).pitch_um == pytest.approx(
            1.34 * near_um / optics.source_distance_um
        )
        assert model.result_layer().box_um == pytest.approx(scene.extent_um)


def test_zooming_past_a_stacks_pixels_offers_finer_ones_with_their_own_scale(files, tmp_path):
    geometry = api.Geometry(wavelength_um=0.532, pitch_um=1.34, distance_um=(200, 230))
    request, model = api.Request(geometry=geometry), ViewModel()
    scene, *_ = read_scene(request.open(*files), request, HOLOGRAPHY, 0)
    model.choices.method = "asm"
    shown(model, scene)
    assert model.finer_recipe(1 / 1.34) is None
    finer = model.finer_recipe(3 / 1.34)
    assert (finer.method, finer.settings) == ("multi-height", {"upsample": 2})
    model.choices.method = finer.method
    model.choices.settings = {finer.method: finer.settings | {"iterations": 4}}
    picture = shown(model, scene)
    assert model.finer_recipe(3 / 1.34) is None
    jobs.save_job(model, tmp_path / "fine", model.recipe)().run(unwatched)
    for each in (picture, shown(ViewModel(), read_saved(tmp_path / "fine")[0])):
        assert (each.values.shape, each.pitch_um) == ((128, 128), 0.67)
        assert each.box_um == pytest.approx(scene.extent_um)
    assert list_images(tmp_path / "fine/amplitude.ome.tif")[0].pitch_um == 0.67


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--axis-x 1mm", "give --source-distance too"),
        ("--source-size 1mm", "without the source's distance"),
        ("--source-distance 150um", "both distances count from the sensor"),
        ("--upsample 2", "it is a setting of multi-height"),
    ],
)
def test_options_that_cannot_hold_are_refused(files, capsys, line, message):
    options = [*OPTICS, "--distance", "200um", *line.split()]
    assert run_command("reconstruct", files[0], *options, "-o", "out") != 0
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("typed", ["632,8nm", "0,6328 µm", "632.8 nm"])
def test_one_wavelength_may_have_a_decimal_comma(typed):
    assert from_user(api.Geometry, {"wavelength": typed}).wavelength_um == (0.6328,)
