"""The built package, installed away from the checkout, with this environment's dependencies."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import tifffile

from tests.helpers import ROOT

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


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_does_the_main_job(source, wheel, way, tmp_path):
    site = tmp_path / "site"
    subprocess.run(
        [*PIP, "--target", site, wheel if way == "wheel" else f"git+{source.as_uri()}"], check=True
    )
    # Without `site`, so that the editable install of the checkout cannot stand in for it.
    paths = os.pathsep.join([str(site), *(path for path in sys.path if "site-packages" in path)])
    for arguments in (
        ["record", "--roi", "200x100", "--heights", "2", "-o", "run"],
        ["reconstruct", "run", "--method", "asm", "-o", "out"],
    ):
        subprocess.run(
            [sys.executable, "-S", "-m", "unlensed.app", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": paths},
            check=True,
        )
    assert list(site.glob("*/unlensed")) + list(site.glob("*/unlensed.exe"))
    assert tifffile.imread(tmp_path / "out" / "amplitude.ome.tif").shape == (100, 200)


def test_reconstruction_needs_neither_qt_nor_any_driver_package():
    blocked = ["PySide6", "pyqtgraph", "harvesters", "genicam", "serial", "pyvisa", "ducc0"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked}))\n"
        "import unlensed.app.cli.reconstruct\n"
        "from tests.optics_reference import record\n"
        "from unlensed.reconstruction import reconstruct\n"
        "print(reconstruct(record('cells', [100, 120], 48)[0]).phase.shape)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "(48, 48)\n"
    )
