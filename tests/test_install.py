"""The built package, installed away from the checkout, with this environment's dependencies."""

import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import tifffile
import tomlkit

from tests.helpers import ROOT, profile
from unlensed.app.bench.profile_tables import profile_to_tables
from unlensed.app.recording import Recording

FOLDERS = ("app", "drivers", "reconstruction", "resources")
PIP = [
    sys.executable,
    "-m",
    "pip",
    "install",
    "--quiet",
    "--no-deps",
    "--no-index",
    "--no-build-isolation",
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        subprocess.run(["git", *command], cwd=copy, check=True, capture_output=True)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=source,
        check=True,
        capture_output=True,
    )
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_and_claims_one_name(source, wheel):
    files = (path for name in FOLDERS for path in (source / name).rglob("*") if path.is_file())
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {f"unlensed/{path.relative_to(source).as_posix()}" for path in files}


def install(site, *packages):
    """Returns a way to run Python there, without `site`, so that the editable install of the
    checkout cannot stand in for it."""
    subprocess.run([*PIP, "--target", site, *packages], check=True)
    paths = os.pathsep.join([str(site), *(path for path in sys.path if "site-packages" in path)])
    environment = os.environ | {"PYTHONPATH": paths, "UNLENSED_TEST_SITE": str(site)}
    return lambda *arguments: subprocess.run(
        [sys.executable, "-S", *map(str, arguments)], cwd=site.parent, env=environment, check=True
    )


def test_an_install_from_git_does_the_main_job(source, tmp_path):
    python = install(site := tmp_path / "site", f"git+{source.as_uri()}")
    python("-m", "unlensed.app", "record", "--roi", "200x100", "--heights", 2, "-o", "run")
    python("-m", "unlensed.app", "reconstruct", "run", "--method", "istaholo", "-o", "out")
    assert list(site.glob("*/unlensed")) + list(site.glob("*/unlensed.exe"))
    assert tifffile.imread(tmp_path / "out" / "amplitude.ome.tif").shape == (100, 200)


@pytest.mark.timeout(450)
def test_a_whole_day_in_the_installed_window(wheel, tmp_path, monkeypatch):
    (tmp_path / "screen.json").write_text('{"screens": [{"width": 1366, "height": 768}]}')
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen:configfile=screen.json")
    day = ROOT / "tests" / "window" / "whole_day.py"
    ended = install(tmp_path / "site", wheel)(
        "-m", "pytest", day, "-n0", "--basetemp", "day", "-p", "no:cacheprovider"
    )
    assert (ended.returncode, bool(list(tmp_path.glob("day/*/export0.mp4")))) == (0, True)


def test_another_package_adds_a_camera_a_stage_and_a_method(wheel, tmp_path):
    python = install(
        tmp_path / "site", wheel, shutil.copytree(ROOT / "tests" / "plug_in", tmp_path / "plug_in")
    )
    tables = profile_to_tables(profile()) | {
        "camera": {"driver": "ramp", "start": 100},
        "capture": {},
        "stage": {"driver": "instant"},
    }
    (tmp_path / "bench.toml").write_text(tomlkit.dumps(tables), "utf-8")
    python(
        "-m", "unlensed.app", "record", "--bench", "bench.toml", "--stage-at", "0um", "-o", "run"
    )
    python(
        "-m",
        "unlensed.app",
        "reconstruct",
        "run",
        "--distance",
        "1mm",
        "--method",
        "root",
        "--delay",
        "133nm",
        "-o",
        "out",
    )
    assert tifffile.imread(tmp_path / "out" / "amplitude.ome.tif")[0, 0] == pytest.approx(10)
    assert tifffile.imread(tmp_path / "out" / "phase.ome.tif") == pytest.approx(np.pi / 2)
    # The run also opens here, where the package is not installed.
    assert Recording(tmp_path / "run").holograms().distances_um == [800, 810, 820, 830, 840, 850]


def test_reconstruction_and_training_need_neither_qt_nor_any_driver_package(tmp_path):
    blocked = ["PySide6", "pyqtgraph", "harvesters", "genicam", "serial", "pyvisa", "ducc0"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked}))\n"
        "import unlensed.app.api, unlensed.app.cli.reconstruct\n"
        "from tests.fza_reference import shoot\n"
        "from tests.optics_reference import record\n"
        "from unlensed.app.cli.train import command\n"
        "from unlensed.reconstruction import reconstruct\n"
        "print(reconstruct(record('cells', [100, 120], 48)[0]).phase.shape)\n"
        "print(reconstruct(shoot(), 'mldm-i', levels=2).pixels.shape)\n"
        "command(['simulated', '--steps', '1', '--batch', '1', '-o', sys.argv[1]])"
    )
    told = subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=ROOT, text=True)
    assert told.startswith("(48, 48)\n(3, 128, 128)\nWeights")
