"""Holograms take a black level, and results say whether they are reliable."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.helpers import OPTICS, fza_profile, profile, run_command
from tests.optics_reference import record
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.frames.live_frames import LiveFrames
from unlensed.app.frames.opening import open_frames
from unlensed.app.modalities.holography.modality import HOLOGRAPHY
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.processing.solving import reconstruct_into
from unlensed.app.runs.shots import Shot
from unlensed.app.ui.model.opened import read_scene, request_from
from unlensed.app.ui.model.scene import live_scene
from unlensed.reconstruction.result import unwatched

ASM = "--method", "asm", "--distance", "300um"


def amplitude(folder):
    return tifffile.imread(f"{folder}/amplitude.ome.tif")


def record_of(folder):
    return json.loads(Path(folder, "result.json").read_bytes())


def bench_that_says(level, monkeypatch, **tables):
    bench = Bench(profile(**tables))
    snap = bench.camera.snap
    monkeypatch.setattr(bench.camera, "snap", lambda *a: replace(snap(*a), black_level=level))
    return bench


@pytest.fixture
def _files():
    frame = record("dense", [300], side=96)[0].frames[0].astype(np.float32)
    for name, pixels in {"plain": frame, "raised": frame + 500, "dark": 0 * frame + 500}.items():
        tifffile.imwrite(f"{name}.tif", pixels)


@pytest.mark.usefixtures("_files")
def test_files_take_the_option_and_a_dark_frame_replaces_it():
    for name, *options in (
        ("plain", "plain.tif"),
        ("ignored", "raised.tif"),
        ("level", "raised.tif", "--black-level", "500"),
        ("both", "raised.tif", "--black-level", "500", "--dark", "dark.tif"),
    ):
        assert run_command("reconstruct", *options, *OPTICS, *ASM, "-o", name) == 0
    assert run_command("reconstruct", "level", "-o", "again") == 0
    assert amplitude("ignored") != pytest.approx(amplitude("plain"), abs=0.01)
    for name in ("level", "both", "again"):
        assert amplitude(name) == pytest.approx(amplitude("plain"), abs=1e-4)
    assert [record_of(name)["black_level"] for name in ("level", "again", "both")] == [500, 500, 0]


@pytest.mark.usefixtures("_files")
def test_the_windows_form_takes_it():
    typed = {"wavelength": "532nm", "pitch": "1.34um", "black_level": "500"}
    request = request_from(typed, {})
    scene, *_ = read_scene(open_frames("raised.tif"), request, HOLOGRAPHY, 0)
    assert scene.data.black_level == 500


@pytest.mark.parametrize(("profiles", "expected"), [(None, 40), (25, 25), (0, 0)])
def test_the_option_then_the_profile_then_the_camera(profiles, expected, monkeypatch):
    with bench_that_says(40, monkeypatch, optics={"black_level": profiles}) as bench:
        run = api.record(bench, api.Plan(heights=1), "run")
        frame = bench.camera.snap()
        live = live_scene(LiveFrames(bench).hold([(frame, Shot())], ()), frame, "", passing=True)
    assert run.manifest.layout.black_level == 40
    assert run.holograms().black_level == live.data.black_level == expected
    given = api.Request(geometry=api.Geometry(black_level=7, distance_um=(800,)))
    assert api.save_result(run, given, "given")["black_level"] == 7
    origin = live.origin | {"first_frame": 3}  # as the window saves a later frame of a stack
    reconstruct_into("live", live.data, Recipe(method="asm"), origin, unwatched)
    assert api.recompute(Path("live"), Path("again"))["black_level"] == expected
    assert np.array_equal(amplitude("again"), amplitude("live"))


def test_an_fza_bench_has_its_level_in_one_place():
    with pytest.raises(ValueError, match=r"belongs in \[fza\]"):
        fza_profile(optics={"black_level": 3})


@pytest.mark.parametrize("reliable", [True, False])
def test_the_verdict_is_stored_and_told(reliable, monkeypatch, capsys):
    apply = Recipe.apply
    judged = {"reliable": reliable, "advice": () if reliable else ("The sample moved.",)}
    monkeypatch.setattr(Recipe, "apply", lambda *a: replace(apply(*a), **judged))
    with Bench(profile()) as bench:
        api.record(bench, api.Plan(heights=1), "run")
    assert run_command("reconstruct", "run", *ASM, "-o", "one") == 0
    assert record_of("one")["reliable"] is reliable
    said = "is reliable." if reliable else "is NOT reliable:\nThe sample moved."
    assert said in capsys.readouterr().out
    for _ in ("done", "skipped"):
        assert run_command("batch", "run", *ASM, "-o", "many") == 0
        out = capsys.readouterr().out
        assert ("Results: 1 reliable." if reliable else "NOT reliable: The sample moved.") in out
