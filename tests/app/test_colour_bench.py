"""Recording in colour on the simulated benches, and what the window makes of it."""

import shutil
from concurrent.futures import Future

import numpy as np
import pytest
import tifffile

from tests.helpers import ROOT, profile
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.exposure import expose_for
from unlensed.app.frames.live_frames import LiveFrames
from unlensed.app.modalities.holography.modality import HOLOGRAPHY
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.processing.solving import reconstruct_into
from unlensed.app.ui.model import jobs
from unlensed.app.ui.model.opened import read_scene, request_from
from unlensed.app.ui.model.saved import read_saved
from unlensed.app.ui.model.scene import live_scene
from unlensed.app.ui.model.view_model import ViewModel
from unlensed.drivers.simulated.scene import LIGHT_LEVELS
from unlensed.reconstruction.result import unwatched

COLOURS_UM = 0.638, 0.52, 0.45


@pytest.fixture(scope="module")
def in_turn(tmp_path_factory):
    """A run in colour and one in green, with references; and the scenes as the frames came."""
    folder, taken = tmp_path_factory.mktemp("colour"), []

    def keep(progress):
        if progress.frame:
            taken.append((progress.frame, progress.shot))

    with Bench(profile("simulated-colour")) as bench:
        bench.take_reference("dark")
        bench.take_reference("background")
        api.Acquisition(bench, api.Plan(heights=2, colour=True), folder / "run", keep).run()
        api.record(bench, api.Plan(heights=1), folder / "green")
        live = LiveFrames(bench)
        stacks = [live.hold(taken[:count], HOLOGRAPHY.together) for count in range(1, 7)]
        scenes = [live_scene(x, y[0], "", passing=True) for x, y in zip(stacks, taken, strict=True)]
    return folder, scenes


def loaded(run, **geometry):
    return (
        api.Request(geometry=api.Geometry(**geometry)).on(api.open_run(run).frames).loaded().frames
    )


def picture_of(scene, shown=""):
    model = ViewModel()
    model.show_scene(scene)
    model.choices.method, model.shown = "asm", shown
    return jobs.preview_job(model, scene.extent_um, 10**6)().run(unwatched)


def test_each_colour_has_its_frames_and_its_own_background(in_turn):
    run = api.open_run(in_turn[0] / "run")
    assert [frame.colour for frame in run.manifest.frames] == ["red", "green", "blue"] * 2
    holograms = run.holograms()
    assert holograms.colours_um == COLOURS_UM
    assert np.diff(holograms.distances_um) == pytest.approx([10], abs=0.5)
    levels = (holograms.background - holograms.dark[..., None]).mean((0, 1))
    assert levels / levels[1] == pytest.approx(LIGHT_LEVELS, rel=0.01)
    blue = loaded(in_turn[0] / "run", channel="blue")
    assert blue.optics.wavelength_um == 0.45
    np.testing.assert_array_equal(blue.frames[1], holograms.frames[1][..., 2])
    np.testing.assert_array_equal(blue.background, holograms.background[..., 2])


def test_a_run_in_one_colour_has_the_usual_light_and_its_background(in_turn):
    colour, green = (loaded(in_turn[0] / name) for name in ("run", "green"))
    assert green.optics.wavelength_um == 0.52
    np.testing.assert_array_equal(green.background, colour.background[..., 1])
    assert np.corrcoef(green.frames[0].ravel(), colour.frames[0][..., 1].ravel())[0, 1] > 0.95


@pytest.mark.parametrize("name", ["raw.ome.tif", "raw.npz"])
def test_an_exported_run_is_still_in_colour(in_turn, tmp_path, name):
    api.export(in_turn[0] / "run", tmp_path / name)
    again, original = loaded(tmp_path / name), loaded(in_turn[0] / "run")
    assert again.colours_um == COLOURS_UM
    np.testing.assert_array_equal(again.frames, original.frames)
    np.testing.assert_array_equal(again.background, original.background)


def test_the_live_view_is_in_colour_once_a_height_has_all_three(in_turn, tmp_path):
    scenes = in_turn[1]
    assert [scene.data.optics.wavelength_um for scene in scenes[:2]] == [0.638, 0.52]
    assert [len(scene.data.frames) for scene in scenes] == [1, 1, 1, 1, 1, 2]
    assert [picture_of(scene).values.ndim for scene in scenes[1:4]] == [2, 3, 3]
    scene = scenes[-1]
    reconstruct_into(tmp_path / "kept", scene.data, Recipe(method="asm"), scene.origin, unwatched)
    api.recompute(tmp_path / "kept", tmp_path / "again")
    kept, again = (tifffile.imread(tmp_path / x / "colour.ome.tif") for x in ("kept", "again"))
    np.testing.assert_array_equal(kept, again)


def test_the_window_shows_a_run_and_its_saved_result_alike(in_turn, tmp_path):
    run = api.open_run(in_turn[0] / "run")
    typed = HOLOGRAPHY.display.prefill(run.frames.stack({"time": 0}))
    request = request_from(typed | {"distance": "800um"}, {"time": 0})
    scene, count, _ = read_scene(run.frames, request, HOLOGRAPHY, 0)
    assert count == 2
    api.save_result(run, request.model_copy(update={"method": "asm"}), tmp_path / "result")
    saved, _ = read_saved(tmp_path / "result")
    for view in ("colour", "phase blue"):
        shown, stored = picture_of(scene, view), picture_of(saved, view)
        assert (shown.shown, shown.channel.linear_light) == (view, view == "colour")
        np.testing.assert_allclose(shown.values, stored.values, atol=1e-4)


def test_a_light_that_cannot_be_switched_is_asked_for_and_put_back(tmp_path):
    asked = []

    def ask(text):
        asked.append(text.split()[-2])
        (answer := Future()).set_result(True)
        return answer

    with Bench(profile("simulated-colour", light=None, camera={"sample": "blank"}), ask) as bench:
        api.record(bench, api.Plan(heights=1, colour=True), tmp_path / "colour")
        api.record(bench, api.Plan(heights=1), tmp_path / "green")
    assert asked == ["red", "green", "blue", "green"]


def test_a_visa_source_shines_in_one_colour_at_a_time(tmp_path):
    description = shutil.copy(ROOT / "tests" / "drivers" / "rgb.yaml", tmp_path)
    light = {
        "driver": "scpi",
        "resource": "ASRL1::INSTR",
        "visa_library": f"{description}@sim",
        "colour_channels": "3, 1, 2",
        "on_command": "OUTP{channel} ON",
        "off_command": "OUTP{channel} OFF",
        "state_query": "OUTP{channel}?",
    }
    seen = []

    def look(light):
        seen.append([k for k in (1, 2, 3) if light._instrument.query(f"OUTP{k}?") == "ON"])

    with Bench(profile("simulated-colour", light=light, camera={"sample": "blank"})) as bench:
        for colour in (False, True, False):
            api.Acquisition(
                bench,
                api.Plan(heights=1, colour=colour),
                tmp_path / str(len(seen)),
                lambda progress: progress.state == "exposing" and bench.light.call(look),
            ).run()
    assert seen == [[1], [3], [1], [2], [1]]


def test_the_exposure_suits_the_brightest_colour():
    with Bench(profile("simulated-colour", optics={"wavelength": "450nm"})) as bench:
        expose_for(bench)
        fills = []
        for colour in ("red", "green", "blue"):
            with bench.showing(colour):
                fills.append(np.quantile(bench.camera.snap().pixels, 0.9999) / 4095)
    assert 0.7 < max(fills) < 0.9


def test_a_colour_sensors_crosstalk_is_measured_and_stored(tmp_path):
    stated = profile("simulated-bayer")
    unknown = stated.optics.model_copy(update={"crosstalk": ()})
    with Bench(stated.model_copy(update={"optics": unknown})) as bench:
        run = api.record(bench, api.Plan(heights=1, colour=True), tmp_path / "run")
    assert len(run.manifest.frames) == 1
    assert run.holograms().crosstalk == pytest.approx(stated.optics.crosstalk, abs=0.01)
    red = loaded(tmp_path / "run", channel="red")
    assert red.optics.wavelength_um == 0.638
    np.testing.assert_allclose(
        red.frames[0][::2, ::2] - red.black_level,
        run.holograms().in_light(0).frames[0][::2, ::2],
        atol=0.01,
    )
