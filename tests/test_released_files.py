"""What each release wrote still opens whole, and can be used."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from safetensors.numpy import load_file

from tests import readers
from tests.helpers import ROOT, run_command
from unlensed.app import api
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.processing.result_record import read_record
from unlensed.app.recording import Recording
from unlensed.reconstruction.networks.metadata import identity
from unlensed.reconstruction.version import software_version


def each(name):
    """Every release's file or folder of this name."""
    found = sorted((ROOT / "tests" / "released").glob(f"*/{name}"))
    assert found
    return pytest.mark.parametrize("old", found, ids=lambda path: path.parent.name)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(path):
    return json.loads(path.read_bytes())


def holds(now, then):
    """Whether every stored value is still there. More may have been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def field(folder):
    amplitude, phase = (tifffile.imread(folder / f"{x}.ome.tif") for x in ("amplitude", "phase"))
    return amplitude * np.exp(1j * phase)


def recomputed(old):
    """Its record, which must tell of the same inputs, and of the change of release."""
    assert run_command("reconstruct", old, "-o", "again") == 0
    then, now = read_record(old), read_record(Path("again"))
    same = "method", "time_point", "frames_crc32", "optics", "given_distances_um", "extras"
    same += "dark_applied", "plate", "pitch_um", "bin", "black_level", "centres_px"
    assert holds(now, {key: then[key] for key in same if key in then})
    told = f"from Unlensed {then['software_version']}. This was made by today's {then['method']}"
    is_older = then["software_version"] != software_version()
    assert any(told in line for line in now["advice"]) == is_older
    return now


@each("bench.toml")
def test_the_profile(old):
    bench = load_profile(old)
    assert bench.optics.model_dump(exclude_defaults=True) == {
        "wavelength_um": 0.532,
        "pitch_um": 1.34,
        "distance_at_zero_um": 800,
    }
    assert (bench.limits.away, bench.limits.min_um, bench.limits.max_um) == ("+z", -600, 2000)
    assert (bench.capture.exposure_s, bench.camera.options) == (0.01, {"sample": "usaf"})
    with api.open_bench(old) as opened:
        opened.camera.adjust(region="64x48")
        run = api.record(opened, api.Plan(heights=2), "run")
    assert run.holograms().distances_um == [800, 810]


@each("fza-bench.toml")
def test_the_fza_profile(old):
    assert load_profile(old).setup == Recording(old.parent / "fza-run").manifest.bench.setup


@each("*run")
def test_a_run_opens_whole_and_is_exported(old):
    manifest = Recording(old, thorough=True).manifest
    assert holds(manifest.model_dump(mode="json"), stored(old / "run.json"))
    assert run_command("export", old, "-o", "run.ome.tif") == 0
    frames = [tifffile.imread(path, is_ome=False) for path in sorted(old.glob("frame*"))]
    assert np.array_equal(readers.ome_tiff(Path("run.ome.tif"))[0][0, :, 0], frames)


@each("run")
def test_the_runs_holograms(old):
    run = Recording(old)
    holograms = run.holograms()
    assert (holograms.distances_um, holograms.shape) == ([800, 850], (48, 64))
    assert (run.manifest.plan.sample, holograms.dark.shape) == ("cells", (48, 64))


@each("result")
def test_the_result_is_exported_and_computed_again(old):
    assert run_command("export", old, "-o", "a.npz") == 0
    exported = readers.npz("a.npz")
    for path in old.glob("*.ome.tif"):
        name = path.name.removesuffix(".ome.tif").removesuffix("_nm")
        assert np.array_equal(exported[name], tifffile.imread(path))
    assert json.loads(exported["record"].item()) == stored(old / "result.json")

    method = recomputed(old)["method"]
    assert {path.name for path in old.iterdir()} <= {path.name for path in Path("again").iterdir()}
    then, now = field(old), field(Path("again"))
    if method == "compressive":
        assert np.angle(now) == pytest.approx(np.angle(then), abs=0.02)
    else:  # today's solver finds broad phase that earlier ones missed
        then, now = then - then.mean(), now - now.mean()
        assert abs(np.vdot(then, now)) / np.linalg.norm(then) / np.linalg.norm(now) > 0.7


@each("fza-result")
def test_the_fza_result_is_exported_and_computed_again(old):
    then = tifffile.imread(old / "image.ome.tif")
    assert run_command("export", old, "-o", "a.npz") == 0
    assert np.array_equal(readers.npz("a.npz")["intensity"], then)
    record = recomputed(old)
    assert tifffile.imread("again/image.ome.tif").shape == then.shape
    # Its regions are narrower than the object, which ruined it then too. Today that is said.
    assert (record["reliable"], "fit this geometry poorly" in record["advice"][0]) == (False, True)


@each("sound-fza-result")
def test_a_sound_fza_result_comes_out_as_it_did(old):
    assert recomputed(old)["reliable"]
    then, now = (tifffile.imread(folder / "image.ome.tif") for folder in (old, Path("again")))
    assert np.linalg.norm(now - then) < 0.02 * np.linalg.norm(then)


@each("*result")
def test_batch_takes_the_result_for_done(old):
    record = stored(old / "result.json")
    run = (old / record["inputs"][0]).resolve()
    shutil.copytree(old, Path("out", run.name))
    request = api.Request(
        method=record["method"],
        geometry=api.Geometry(distance_um=(800,) * (record["distance_source"] == "given")),
        extras=record.get("extras", {}),
    )
    (outcome,) = api.batch([run], request, Path("out"))
    assert (outcome.state, outcome.reason) == ("skipped", "")


@each("weights.safetensors")
def test_the_weights_reconstruct(old):
    options = "--method", "istaholo", "--distance", "800um"
    run = old.parent / "run"
    assert run_command("reconstruct", run, *options, "--weights", old, "-o", "old") == 0
    assert run_command("reconstruct", run, *options, "-o", "shipped") == 0
    assert read_record(Path("old"))["weights_sha256"] == identity(old)["sha256"]
    assert np.abs(field(Path("old"))).mean() == pytest.approx(1, abs=0.2)
    assert not np.allclose(field(Path("old")), field(Path("shipped")), atol=1e-3)


@each("patches")
def test_the_data_set_trains_the_weights_and_scores_them(old):
    weights = old.parent / "weights.safetensors"
    options = "--start", weights, "--steps", 1, "--batch", 2
    assert run_command("train", old, *options, "-o", "tuned") == 0
    then, now = load_file(weights), load_file("tuned/weights.safetensors")
    assert then.keys() == now.keys()
    assert 0 < max(np.abs(now[name] - then[name]).max() for name in then) < 0.05
    assert run_command("evaluate", old, "--weights", weights, "--weights", "tuned", "-o", "x") == 0
    with Path("x/table.csv").open(encoding="utf-8") as file:
        scores = {row["method"]: float(row["psnr_db"]) for row in csv.DictReader(file)}
    assert scores["tuned"] == pytest.approx(scores[old.parent.name], abs=3)
