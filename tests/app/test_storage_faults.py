"""Damaged records, disks that refuse, and files that Windows will not let go of."""

import errno
import json
import os
import shutil
import tracemalloc
from contextlib import ExitStack
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import ome_types
import pytest
import tifffile

from tests.app.benches import ASM, frame, recorded, stored
from tests.helpers import OPTICS, ROOT, posix_only, run_command, wait_until
from unlensed.app import api
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.common.errors import explain, is_expected
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.processing import results
from unlensed.app.runs import ome
from unlensed.app.runs.manifest import read_manifest
from unlensed.app.runs.plan import Plan
from unlensed.app.storage import files
from unlensed.drivers import image_files

RELEASE = ROOT / "tests/released/0.2.0"
RUN = RELEASE / "run"
_GONE = object()


def places(value, above=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value[:1])
    for key, each in inner:
        yield *above, key
        if isinstance(each, dict | list):
            yield from places(each, (*above, key))


def damaged_copies(text):
    for *above, key in places(json.loads(text)):
        for wrong in (_GONE, None, "x", -1, []):
            holder = reduce(getitem, above, values := json.loads(text))
            holder.__delitem__(key) if wrong is _GONE else holder.__setitem__(key, wrong)
            yield (*above, key, wrong), json.dumps(values)


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def _impatient(monkeypatch):
    monkeypatch.setattr(files, "time", type("Time", (), {"sleep": lambda seconds: None}))


def hold(monkeypatch, name, times=None):
    """As Windows refuses to replace a file, or rename a folder, that another program has open."""
    refusals = []
    for call in ("rename", "replace"):

        def refusing(source, target, real=getattr(Path, call)):  # noqa: B008
            held = Path(target).name == name and (times is None or len(refusals) < times)
            if held and (Path(source).is_dir() or Path(target).exists()):
                refusals.append(target)
                raise PermissionError(errno.EACCES, "Access is denied", str(source))
            return real(source, target)

        monkeypatch.setattr(Path, call, refusing)


@pytest.mark.parametrize("name", ["run/run.json", "result/result.json", "fza-result/result.json"])
def test_no_damage_to_a_record_gives_a_traceback(name, monkeypatch):
    shutil.copytree(RELEASE, "old")
    path = Path("old", name)
    monkeypatch.setattr(Recipe, "apply", raising(ValueError("far enough")))
    uses = [lambda: api.export(path.parent, "a.npz")]
    if name.startswith("run"):
        uses.append(lambda: api.save_result(api.open_run(path), given, "out"))
        given = api.Request(geometry=api.Geometry(distance_um=(800,)))
    else:
        uses.append(lambda: api.recompute(path.parent, Path("out")))
    for damage, text in damaged_copies(path.read_text("utf-8")):
        path.write_text(text, "utf-8")
        Path("a.npz").unlink(missing_ok=True)
        for use in uses:
            try:
                use()
            except Exception as error:
                assert is_expected(error), (damage, error)


@pytest.mark.parametrize("name", ["run", "result"])
@pytest.mark.parametrize(
    ("text", "told"),
    [
        (b"", "is damaged: it is empty"),
        (bytes(900), "is damaged: it is empty"),
        (b'{"format_version": 1, "sta', "is damaged: Unterminated string"),
        (b"\xff\xfe\xfd", "is damaged"),
        (b"[" * 100_000, "is damaged"),
        (b"{}", "is damaged: it has no format_version"),
        (b'{"format_version": 2}', "needs a newer Unlensed"),
    ],
    ids=range(7),
)
def test_a_damaged_record_is_named(name, text, told, capsys):
    shutil.copytree(RELEASE / name, name)
    Path(name, f"{name}.json").write_bytes(text)
    assert run_command("reconstruct", name, "-o", "out") == 1
    assert f"{name}.json " in (said := capsys.readouterr().err)
    assert told in said


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "the disk is full"),
        (OSError("Not enough free space to write 64 bytes"), "the disk is full"),
        (OSError(errno.EROFS, "Read-only file system"), "the disk is read-only"),
        (OSError(errno.EACCES, "Permission denied"), "access is denied"),
        (OSError(errno.EIO, "Input/output error"), "Input/output error"),
    ],
)
def test_a_refused_write_gives_its_true_cause(bench, error, told, monkeypatch, capsys):
    for module, name in ((ome, "write_frame"), (results, "write_image"), (np, "savez")):
        monkeypatch.setattr(module, name, raising(error))
    with pytest.raises(OSError, match=told):
        recorded(bench, heights=1)
    assert told in read_manifest(Path("run")).message
    assert run_command("reconstruct", RUN, *ASM, "-o", "out") == 1
    assert f"out: {told}" in capsys.readouterr().err
    assert run_command("export", RUN, "-o", "a.npz") == 1
    assert f"a.npz: {told}" in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["run"]


@posix_only
def test_a_folder_that_vanishes_while_it_is_recorded_into(bench):
    def move_away(progress):
        if (progress.state, progress.done) == ("exposing", 1):
            Path("run").rename("elsewhere")

    with pytest.raises(OSError, match="its folder has vanished"):
        Acquisition(bench, Plan(heights=3), "run", move_away).run()
    assert not Path("run").exists()


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(bench, monkeypatch, capsys):
    monkeypatch.setattr(Recipe, "apply", raising(AssertionError("too late")))
    monkeypatch.setattr(Path, "mkdir", raising(OSError(errno.EROFS, "Read-only file system")))
    assert run_command("reconstruct", RUN, *ASM, "-o", "out") == 1
    assert "out: the disk is read-only" in capsys.readouterr().err
    with pytest.raises(OSError, match="run: the disk is read-only"):
        recorded(bench, heights=1)


def test_an_export_into_a_read_only_folder(monkeypatch, capsys):
    monkeypatch.setattr(Path, "touch", raising(OSError(errno.EACCES, "Permission denied")))
    assert run_command("export", RUN, "-o", "a.mat") == 1
    assert "a.mat: access is denied; the folder is read-only" in capsys.readouterr().err


def test_a_failing_gpu_is_told_as_such():
    error = RuntimeError("cuFFT error: CUFFT_INTERNAL_ERROR")
    assert (is_expected(error), "use --device cpu" in explain(error)) == (True, True)


def test_a_drive_that_is_not_there(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="drive or share"):
        patch.setattr(Path, "exists", lambda path: False)
        files.checked_writable("out")


@pytest.mark.usefixtures("_impatient")
@pytest.mark.parametrize("name", ["run.companion.ome", "run.json"])
def test_a_viewer_that_holds_a_file_of_the_run_cannot_fail_it(bench, name, monkeypatch):
    def open_it(progress):
        if (progress.state, progress.done) == ("exposing", 1):
            wait_until(Path("run/run.companion.ome").exists)
            held.enter_context(Path("run", name).open("rb"))  # noqa: SIM115
            if os.name != "nt":  # where opening it is enough
                hold(monkeypatch, name)

    with ExitStack() as held:
        assert Acquisition(bench, Plan(heights=3), "run", open_it).run().status == "complete"
    manifest = read_manifest(Path("run"))
    assert (manifest.status, len(manifest.frames)) == ("complete", 3)
    companion = name.replace("run.c", "run_2.c") if "ome" in name else "run.companion.ome"
    assert ome_types.from_xml(Path("run", companion).read_bytes()).images[0].pixels.size_z == 3
    assert (companion in manifest.message) == ("ome" in name)


@pytest.mark.usefixtures("_impatient")
def test_a_results_folder_is_renamed_patiently_and_never_thrown_away(monkeypatch, capsys):
    hold(monkeypatch, "briefly", times=4)
    hold(monkeypatch, "for ever")
    assert run_command("reconstruct", RUN, *ASM, "-o", "briefly") == 0
    assert run_command("reconstruct", RUN, *ASM, "-o", "for ever") == 1
    kept = capsys.readouterr().err.split("is kept in ")[1].strip()
    assert stored(f"{kept}/result.json") == stored("briefly/result.json")


def test_the_working_folder_can_take_a_result_or_a_run(bench, monkeypatch):
    for name in ("result", "run"):
        Path(name).mkdir()
    monkeypatch.chdir("result")
    assert run_command("reconstruct", RUN, *ASM, "-o", ".") == 0
    assert sorted(path.name for path in Path().iterdir()) == [
        "amplitude.ome.tif",
        "phase.ome.tif",
        "preview.png",
        "result.json",
    ]
    assert run_command("reconstruct", RUN, *ASM, "-o", ".") == 1
    monkeypatch.chdir("../run")
    recorded(bench, ".", heights=1)
    assert frame(0, ".").exists()


def test_millions_of_tiny_frames_are_refused_from_the_header(capsys):
    np.lib.format.open_memmap("many.npy", "w+", np.uint8, (3_000_000, 5, 5)).flush()
    assert run_command("reconstruct", "many.npy", *OPTICS, *ASM, "-o", "out") == 1
    assert "over 100,000 frames" in capsys.readouterr().err
    tracemalloc.start()
    with pytest.raises(ValueError, match="over 100,000 frames"):
        api.open_run("many.npy")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10e6


def test_the_limit_of_frames_holds_for_every_kind_of_file(monkeypatch):
    monkeypatch.setattr(image_files.planes, "MAX_FRAMES", 5)
    pages = np.ones((6, 8, 8), np.uint8)
    tifffile.imwrite("pages.tif", pages)
    tifffile.imwrite("imagej.tif", pages, imagej=True, truncate=True)
    tifffile.imwrite("five.tif", pages[:5])
    assert len(api.open_run("five.tif").stack().images) == 5
    for names in (["pages.tif"], ["imagej.tif"], ["five.tif", "five.tif"]):
        with pytest.raises(ValueError, match="over 5 frames"):
            api.open_run(*names)
