"""Frames reach the disk, and those that did not are known to be missing."""

import errno
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.app.benches import ASM, edit, frame, interrupted, recorded, stored
from tests.helpers import ROOT, run_command, wait_until
from unlensed.app import api
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.runs.manifest import read_manifest
from unlensed.app.runs.plan import Plan
from unlensed.app.storage import disk_sync
from unlensed.drivers.device import Cancelled

DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "short": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "gone": Path.unlink,
    "zeros": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "zeros at the end": lambda path: path.write_bytes(path.read_bytes()[:-4096] + bytes(4096)),
}


def never_closed(folder="run"):
    edit(f"{folder}/run.json", lambda run: run.update(status="recording"))


def test_all_that_a_run_needs_is_forced_to_disk_while_it_goes_on(bench, monkeypatch):
    forced, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: forced.add(os.fstat(file).st_ino) or fsync(file))

    def look(progress):
        if progress.state == "waiting":
            names = "dark.ome.tif", "run.json", "journal.jsonl", frame(0).name, frame(1).name
            wait_until(frame(1).exists)
            wait_until(lambda: {Path("run", name).stat().st_ino for name in names} <= forced)
            acquisition.cancel()

    bench.take_reference("dark")
    acquisition = Acquisition(bench, Plan(heights=2, time_points=2, interval_s=600), "run", look)
    with pytest.raises(Cancelled):
        acquisition.run()


def test_a_slow_flush_holds_up_no_frame_but_only_the_word_complete(bench, monkeypatch):
    released, statuses, force = threading.Event(), set(), disk_sync.force_file

    def slowly(path):
        assert released.wait(60)
        statuses.add(stored("run/run.json")["status"])
        force(path)

    def release(progress):
        if progress.state == "writing":
            wait_until(frame(199).exists)
            released.set()

    monkeypatch.setattr(disk_sync, "force_file", slowly)
    assert Acquisition(bench, Plan(burst=200), "run", release).run().status == "complete"
    assert statuses == {"recording"}


def test_a_frame_that_the_disk_refuses_late_fails_the_run(bench, monkeypatch):
    def refuse(path):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(disk_sync, "force_file", refuse)
    with pytest.raises(OSError, match=r"cannot write .*run: Input/output error"):
        recorded(bench, heights=1)
    assert stored("run/run.json")["status"] == "failed"


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_frames_are_missing_and_resume_takes_them_again(bench, damage):
    recorded(bench, heights=2, time_points=4)
    never_closed()
    for number in (0, 1, 5):
        DAMAGE[damage](frame(number))
    manifest = read_manifest(Path("run"))
    assert [len(stack) for stack in manifest.stacks()] == [0, 2, 1, 2]
    assert "3 of its 8 frames are missing, empty or short" in manifest.message
    before = {path: path.read_bytes() for path in Path("run").glob("frame*")}

    assert Acquisition.resuming(bench, "run").run().status == "complete"
    assert [len(stack) for stack in read_manifest(Path("run")).stacks()] == [0, 2, 1, 2, 2, 2]
    assert all(path.read_bytes() == old for path, old in before.items())
    api.export("run", "run.npz")
    assert np.load("run.npz")["intensity"].shape == (4, 2, 48, 64)
    assert np.load("run.npz")["intensity"].all()


@pytest.mark.parametrize("damage", DAMAGE)
def test_one_bad_frame_of_a_closed_run_blocks_nothing_else(bench, damage, capsys):
    recorded(bench, heights=2, time_points=3)
    DAMAGE[damage](frame(2))
    assert run_command("export", "run", "-o", "run.npz") == 0
    assert "frame_000002.ome.tif is missing, empty or short" in capsys.readouterr().out
    assert np.array_equal(np.load("run.npz")["intensity"][1, 0], tifffile.imread(frame(4)))
    assert run_command("reconstruct", "run", *ASM, "-o", "first") == 0
    status = run_command("reconstruct", "run", *ASM, "--time-point", 2, "-o", "second")
    told = capsys.readouterr()
    assert "frame_000002.ome.tif" in (told.err if status else told.out)
    assert run_command("batch", "run", *ASM, "-o", "out") == 1
    assert sorted(path.name for path in Path("out/run").iterdir()) == ["t00001", "t00003"]
    assert len(Acquisition.resuming(bench, "run").run().whole_stacks()) == 3
    assert run_command("batch", "run", *ASM, "-o", "out") == 0


def test_resume_passes_over_files_that_the_journal_lost(bench):
    interrupted(bench, 4, heights=2, time_points=3)
    edit("run/run.json", lambda run: run.update(status="recording", frames=run["frames"][:2]))
    Path("run/journal.jsonl").write_bytes(bytes(300))
    orphan = frame(2).read_bytes()
    assert len(Acquisition.resuming(bench, "run").run().whole_stacks()) == 3
    assert frame(2).read_bytes() == orphan


def test_a_run_that_lost_every_frame_says_so_and_is_resumed(bench, capsys):
    recorded(bench, heights=2)
    for number in (0, 1):
        DAMAGE["empty"](frame(number))
    assert run_command("reconstruct", "run", "-o", "out") == 1
    assert "2 of its 2 frames are missing" in capsys.readouterr().err
    Acquisition.resuming(bench, "run").run()
    assert api.open_run("run").holograms().distances_um == [800, 810]


@pytest.mark.parametrize("damage", ["empty", "short", "gone"])
def test_runs_of_an_earlier_release_are_checked_too(damage):
    shutil.copytree(ROOT / "tests/released/0.2.0/run", "run")
    DAMAGE[damage](frame(1))
    manifest = read_manifest(Path("run"))
    assert (manifest.status, len(manifest.frames), len(manifest.missing)) == ("failed", 1, 1)


def test_a_frame_that_was_compressed_afterwards_is_not_missing(bench):
    recorded(bench, heights=2)
    tifffile.imwrite(frame(1), tifffile.imread(frame(1)), compression="zlib")
    assert read_manifest(Path("run"), thorough=True).status == "complete"


def test_an_emptied_result_does_not_pass_for_done(bench, capsys):
    recorded(bench, heights=1, time_points=3)
    assert run_command("batch", "run", *ASM, "-o", "out") == 0
    Path("out/run/t00001/result.json").write_bytes(b"")
    os.truncate("out/run/t00002/phase.ome.tif", 5000)
    assert run_command("batch", "run", *ASM, "-o", "out") == 1
    assert capsys.readouterr().err.count("to have it made again") == 2
    assert len(api.export("out/run", "all.npz")) == 2
    assert np.load("all.npz")["phase"].shape == (48, 64)
