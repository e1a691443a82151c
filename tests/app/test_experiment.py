"""The paper's experiment from the command line and Python."""

import csv
import threading
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests import fza_reference
from tests.helpers import fza_profile, profile, run_command
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile_files import save_profile
from unlensed.app.experiment.comparison import METHODS, compare_methods
from unlensed.app.experiment.targets import record_targets
from unlensed.drivers.device import Cancelled

FILES = ["a.tif", "b.tif", *fza_reference.OPTIONS, "--phases", "0,90"]


@pytest.fixture
def files():
    for name, frame in zip(FILES, fza_reference.shoot().frames, strict=False):
        tifffile.imwrite(name, frame, photometric="rgb")


@pytest.fixture
def targets():
    Path("targets").mkdir()
    for name, place, value in (("10 left.png", np.s_[:, :20], 255), ("9.png", np.s_[:20], 150)):
        picture = np.zeros((40, 40), np.uint8)
        picture[place] = value
        Image.fromarray(picture).save(Path("targets", name))


def test_a_reference_as_large_as_the_frame_is_laid_on_the_object(files, capsys):
    linear = cv2.resize(fza_reference.scene().transpose(1, 2, 0), (128, 128))
    Image.fromarray((255 * linear).round().astype(np.uint8)).save("shown.png")
    assert run_command("compare", *FILES, "--reference", "shown.png", "-o", "out") == 0
    with Path("out/scores.csv").open(encoding="utf-8") as file:
        scores = {row["method"]: float(row["psnr_db"]) for row in csv.DictReader(file)}
    assert tuple(scores) == METHODS
    assert 15 < scores["bp"] < scores["admm"] < scores["mldm-i"] > 23
    assert f"mldm-i: {scores['mldm-i']:.2f} dB" in capsys.readouterr().out
    picture, reference = (
        np.asarray(Image.open(f"out/pictures/a/{name}.png")) / 255 for name in ("admm", "reference")
    )
    assert -10 * np.log10(np.mean((picture - reference) ** 2)) == pytest.approx(
        scores["admm"], abs=0.05
    )
    assert Path("out/comparison.pdf").is_file()


def test_each_target_gets_a_run_that_holds_it(targets):
    save_profile(fza_profile(), Path("bench.toml"))
    assert run_command("targets", "targets", "--bench", "bench.toml", "-o", "runs") == 0
    runs = sorted(Path("runs").iterdir())
    assert [run.name for run in runs] == ["1_9", "2_10-left"]
    for run in runs:
        picture = api.reconstruct(api.open_run(run), "bp").pixels
        target = cv2.resize(np.asarray(Image.open(run / "target.png")), (150, 150))
        assert fza_reference.psnr(picture, target.transpose(2, 0, 1) / target.max()) > 15
    with pytest.raises(ValueError, match="of one scene, but there are 2 runs"):
        compare_methods(["runs"], "out", reference="targets/9.png")


def test_stopping_keeps_the_finished_runs_and_the_exposure(targets):
    cancel = threading.Event()
    with Bench(fza_profile()) as bench:
        before = bench.camera.capture

        def starting(acquisition, number, count):
            if number == 2:
                assert bench.camera.capture.exposure_s != before.exposure_s
                cancel.set()

        with pytest.raises(Cancelled):
            record_targets(bench, ["targets"], api.Plan(), "runs", cancel=cancel, starting=starting)
        assert bench.camera.capture == before
    assert [path.as_posix() for path in Path().glob("runs/*/target.png")] == ["runs/1_9/target.png"]


def test_a_bad_target_is_found_before_any_is_recorded(targets):
    Path("targets/99.png").write_text("no picture")
    with Bench(fza_profile()) as bench, pytest.raises(ValueError, match=r"99\.png"):
        record_targets(bench, ["targets"], api.Plan(), "runs")
    with Bench(profile()) as bench, pytest.raises(ValueError, match="1 to 10,000 pictures"):
        record_targets(bench, [], api.Plan(), "runs")
    assert not Path("runs").exists()


def test_each_plate_is_drawn_with_its_own_r1(capsys):
    mask = ["mask", "--r1", "0.4mm", "--aperture", "2mm", "--phases", "0,90", "--other-r1"]
    assert run_command(*mask, "0.25mm", "-o", "mask") == 0
    circles = [each.attrib for each in ElementTree.parse("mask/mask.svg").iter() if each.get("r")]
    for x_um, r1_um, half_turns in ((-1500, 400, 0), (1500, 250, 0.5)):
        radii = np.array([float(each["r"]) for each in circles if float(each["cx"]) == x_um])
        edges = radii[(radii > 0) & (radii < 1000)]
        assert len(edges) >= 6
        assert np.cos(np.pi * ((edges / r1_um) ** 2 + half_turns)) == pytest.approx(0, abs=1e-3)
    assert run_command(*mask, "0.25mm,0.3mm", "-o", "other") == 1
    assert "one for each plate but the first" in capsys.readouterr().err
