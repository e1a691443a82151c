"""What `batch` and recomputing take for a change, and what they do not."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pydantic import create_model

from tests import fza_reference
from tests.app.benches import ASM, edit, frame, recorded, stored
from tests.helpers import OPTICS, ROOT, run_command
from unlensed.app import api
from unlensed.app.recording import Recording
from unlensed.reconstruction.methods import methods

RELEASE = ROOT / "tests/released/0.2.0"


def brighten(path):
    tifffile.imwrite(path, tifffile.imread(path) + 1, photometric="minisblack")


def optics(**values):
    return lambda: edit("run/run.json", lambda run: run["bench"]["optics"].update(values))


@pytest.mark.parametrize(
    ("change", "options", "named"),
    [
        (optics(wavelength_um=0.633), [], "wavelength"),
        (optics(pitch_um=2.2), [], "pitch"),
        (optics(distance_at_zero_um=810), [], "distance"),
        (optics(black_level=9), [], "black level"),
        (lambda: brighten(frame(0)), [], "frames"),
        (lambda: brighten("run/background.ome.tif"), [], "background"),
        (None, ["--dark", "dark.tif"], "dark frame"),
        (None, ["--range", "500um:900um"], "distance"),
        (None, ["--distance", "800um"], "distance"),
        (None, ["--unwrap"], "unwrap"),
        (None, ["--method", "compressive"], "method"),
    ],
)
def test_batch_names_what_has_changed(bench, change, options, named, capsys):
    bench.take_reference("background")
    recorded(bench, heights=1)
    tifffile.imwrite("dark.tif", np.ones((48, 64), np.uint16))
    for told in ("1 done", "1 skipped"):
        assert run_command("batch", "run", "-o", "out") == 0
        assert told in capsys.readouterr().out
    if change:
        change()
    assert run_command("batch", "run", *options, "-o", "out") == 1
    assert f"other frames or settings ({named}" in capsys.readouterr().err


def test_a_setting_that_the_product_gains_is_no_change_until_it_is_used(bench, monkeypatch):
    recorded(bench, heights=1)
    assert run_command("batch", "run", *ASM, "-o", "out") == 0
    edit("out/run/result.json", lambda record: record["extras"].pop("depth_planes"))
    asm = methods()["asm"]
    grown = create_model("Grown", __base__=asm.settings, sharpen=(int, 1))
    monkeypatch.setitem(methods(), "asm", replace(asm, settings=grown))
    for settings, state in (
        ({}, "skipped"),
        ({"sharpen": 1}, "skipped"),
        ({"sharpen": 2}, "failed"),
    ):
        request = api.Request(settings=settings, geometry=api.Geometry(distance_um=(800,)))
        assert api.batch([Path("run")], request, Path("out"))[0].state == state


def test_fza_results_are_compared_too(capsys):
    shutil.copytree(RELEASE / "fza-run", "run")
    line = "batch", "run", "--method", "bp", "-o", "out"
    assert run_command(*line) == run_command(*line) == 0
    assert "1 skipped" in capsys.readouterr().out
    edit("run/run.json", lambda run: run["bench"]["fza"].update(gap_um=3000))
    assert run_command(*line) == 1
    assert "(gap)" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["dark", "background"])
@pytest.mark.parametrize("own", [True, False], ids=["the run's", "a file"])
def test_recomputing_checks_the_references(bench, kind, own, capsys):
    reference = bench.take_reference(kind)
    recorded(bench, heights=1)
    tifffile.imwrite("given.tif", reference.pixels)
    options = [] if own else [f"--{kind}", "given.tif"]
    assert run_command("reconstruct", "run", *ASM, *options, "-o", "first") == 0
    assert run_command("reconstruct", "first", "-o", "second") == 0
    brighten(f"run/{kind}.ome.tif" if own else "given.tif")
    assert run_command("reconstruct", "first", "-o", "third") == 1
    assert f"the {kind} " in (told := capsys.readouterr().err)
    assert "has changed since" in told


@pytest.mark.parametrize(("kind", "told"), [("psf", "PSF has changed"), ("dark", "dark frame has")])
def test_recomputing_checks_an_fza_pictures_references(kind, told, capsys):
    shot = fza_reference.shoot().frames[0][..., 0].astype(np.float32)
    for name, pixels in {"shot": shot, "psf": shot[::-1], "dark": 0 * shot}.items():
        tifffile.imwrite(f"{name}.tif", pixels)
    options = "--psf", "psf.tif", "--dark", "dark.tif", "--method", "bp"
    assert run_command("reconstruct", "shot.tif", *options, "-o", "first") == 0
    assert run_command("reconstruct", "first", "-o", "second") == 0
    brighten(f"{kind}.tif")
    assert run_command("reconstruct", "first", "-o", "third") == 1
    assert told in capsys.readouterr().err
    Path(f"{kind}.tif").unlink()
    assert run_command("reconstruct", "first", "-o", "third") == 1
    assert f"{kind}.tif has gone" in capsys.readouterr().err


def test_an_old_result_gets_todays_method_and_says_so(bench, capsys):
    recorded(bench, heights=1)
    assert run_command("reconstruct", "run", *ASM, "-o", "first") == 0
    assert not any("today" in line for line in api.recompute(Path("first"), "same")["advice"])
    edit("first/result.json", lambda record: record.update(software_version="0.0.1"))
    edit("first/result.json", lambda record: record["settings"].update(retired=3))
    assert run_command("reconstruct", "first", "-o", "second") == 0
    told = capsys.readouterr().out
    assert "from Unlensed 0.0.1. This was made by today's asm" in told
    assert "does not take retired = 3" in told


@pytest.mark.parametrize("weights", [[], ["--weights", "shipped"]])
def test_earlier_shipped_weights_give_way_to_todays_and_it_says_so(weights):
    tifffile.imwrite("a.tif", Recording(RELEASE / "run").holograms().frames[0])
    options = *OPTICS, "--distance", "800um", "--method", "istaholo", *weights
    assert run_command("reconstruct", "a.tif", *options, "-o", "first") == 0
    todays = stored("first/result.json")["weights_sha256"]

    def as_of_old(record):
        del record["weights_sha256"]
        record["report"]["weights"] = {"sha256": "0" * 64}

    edit("first/result.json", as_of_old)
    again = api.recompute(Path("first"), Path("second"))
    assert again["weights_sha256"] == todays
    assert any("shipped with an earlier release" in line for line in again["advice"])
