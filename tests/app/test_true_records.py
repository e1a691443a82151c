"""Short stacks, heights, times and replicates are what the records say they are."""

import logging
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import wakepy
import zarr

from tests import readers
from tests.app.benches import ASM, edit, interrupted, recorded, stored
from tests.helpers import fza_profile, profile, run_command
from unlensed.app import api
from unlensed.app.acquisition import clock
from unlensed.app.acquisition.awake import kept_awake
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.series import Series
from unlensed.app.export.arrays import write_mat, write_npz
from unlensed.app.runs.plan import Plan
from unlensed.drivers.device import DeviceError
from unlensed.reconstruction.result import unwatched

QUICK = "--distance", "800um", "--iterations", 2


def units(path):
    axes = zarr.open_group(path).attrs["multiscales"][0]["axes"]
    return "".join(axis["name"] for axis in axes if "unit" in axis)


def test_after_a_resume_the_whole_stack_is_the_default_and_the_stump_is_named(bench, capsys):
    interrupted(bench, 1, heights=3)
    assert run_command("reconstruct", "run", "--distance", "800um", "-o", "early") == 0
    assert "has only 1 of its 3 frames" in capsys.readouterr().out
    Acquisition.resuming(bench, "run").run()
    assert run_command("reconstruct", "run", *QUICK, "-o", "whole") == 0
    assert "The first whole one, 2, was used" in capsys.readouterr().out
    record = stored("whole/result.json")
    assert (record["method"], record["time_point"], record["short"]) == ("multi-height", 2, False)
    assert api.open_run("run").holograms().distances_um == [800, 810, 820]
    assert run_command("reconstruct", "run", *ASM, "--time-point", 1, "-o", "stump") == 0
    assert "has only 1 of its 3 frames" in capsys.readouterr().out


@pytest.mark.parametrize("time_points", [1, 2])
def test_the_export_of_a_batch_leaves_out_what_a_resume_has_replaced(bench, time_points, capsys):
    interrupted(bench, 1, heights=2, time_points=time_points)
    assert run_command("batch", "run", *ASM, "-o", "out") == 0
    assert "has only 1 of its 2 frames" in capsys.readouterr().out
    assert "cut short" in api.export("out/run", "stump.npz")[0]
    Acquisition.resuming(bench, "run").run()
    assert run_command("batch", "run", *ASM, "-o", "out") == 0
    assert "It was left out" in capsys.readouterr().out
    api.export("out/run", "all.npz")
    assert len(np.load("all.npz")["time_s"]) == time_points
    assert '"time_point": 2' in np.load("all.npz")["record"].item()


def test_results_of_different_methods_are_not_joined(bench):
    recorded(bench, heights=1, time_points=2)
    assert run_command("batch", "run", *ASM, "-o", "out") == 0
    edit("out/run/t00002/result.json", lambda record: record.update(method="compressive"))
    with pytest.raises(ValueError, match="differ in their method"):
        api.export("out/run", "all.npz")


def test_an_unknown_position_is_exported_as_unknown(bench):
    recorded(bench, heights=1, time_points=2)
    edit("run/run.json", lambda run: run["frames"][1].update(z_measured_um=None))
    for name in ("a.npz", "a.mat", "a.ome.tif", "a.ome.zarr"):
        api.export("run", name)
    assert readers.npz("a.npz")["z_um"].size == readers.mat(Path("a.mat"))["z_um"].size == 0
    data, pixels = readers.ome_tiff("a.ome.tif")
    assert (data.shape[:2], {plane.position_z for plane in pixels.planes}) == ((2, 1), {None})
    assert units("a.ome.zarr") == "tyx"


def test_each_time_point_is_exported_with_its_own_z_and_uneven_axes_get_no_step(bench):
    recorded(bench, z_um=(0, 10, 50), time_points=2)
    edit("run/run.json", lambda run: run["frames"][3].update(z_measured_um=0.5))
    for name in ("a.npz", "a.ome.tif", "a.ome.zarr"):
        api.export("run", name)
    heights = [800, 810, 850, 800.5, 810, 850]
    assert [plane.position_z for plane in readers.ome_tiff("a.ome.tif")[1].planes] == heights
    assert readers.npz("a.npz")["z_by_time_um"].ravel().tolist() == heights
    assert units("a.ome.zarr") == "tyx"


@pytest.mark.parametrize("step_s", [3600, -3600])
@pytest.mark.parametrize("plan", [{"heights": 1, "time_points": 4}, {"burst": 4}])
def test_a_step_of_the_clock_stays_out_of_the_time_axis(bench, plan, step_s, monkeypatch):
    keep, stamps = Acquisition._keep, []

    def stepped(self, frame, *rest):
        stamps.append(frame.time_s)
        keep(self, replace(frame, time_s=frame.time_s + step_s * (len(stamps) > 2)), *rest)

    monkeypatch.setattr(Acquisition, "_keep", stepped)
    recorded(bench, **plan)
    api.export("run", "a.npz")
    times_s = readers.npz("a.npz")["time_s"]
    assert times_s == pytest.approx(np.subtract(stamps, stamps[0]), abs=60)
    assert (np.diff(times_s) > 0).all()


@pytest.mark.parametrize(
    ("system_steps_s", "stamp_steps_s"),
    [
        ([0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5]),  # between frames, and smaller than their interval
        ([0, -50, -50, -50], [0, 0, -50, -50]),  # in the middle of an exposure
        ([0, 0, 50, 50], [-300] * 4),  # files from a slow clock, which is not set with ours
        ([0] * 4, [0] * 4),
    ],
)
def test_times_stay_exact(system_steps_s, stamp_steps_s, monkeypatch):
    now_s, step_s, times_s = 0.0, 0.0, []
    monkeypatch.setattr(clock, "steady_s", lambda: now_s)
    monkeypatch.setattr(clock, "time", type("Time", (), {"time": lambda: 1e9 + now_s + step_s}))
    run = clock.RunClock()
    for number, stamp_step_s in enumerate(stamp_steps_s):
        now_s = 100.0 * number
        run.awaiting()
        now_s, step_s = now_s + 5, system_steps_s[number]
        times_s.append(run.time_of(1e9 + now_s - 4 + stamp_step_s))
    assert times_s == pytest.approx(1e9 + 1 + stamp_steps_s[0] + 100 * np.arange(4), abs=1e-4)


def test_a_resumed_run_never_goes_back_in_time():
    later_s = time.time() + 3600
    assert clock.RunClock(after_s=later_s).time_of(time.time()) == pytest.approx(later_s, abs=1e-3)


def test_replicates_share_their_heights(bench):
    bench.stage.move_to(30)
    first, second = (recorded(bench, name, heights=3) for name in ("first", "second"))
    assert first.heights_um == second.heights_um == (30, 40, 50)
    assert bench.stage.state.z_um == 30


def test_a_stopped_run_leaves_the_stage_where_it_halted(bench):
    interrupted(bench, 2, heights=3)
    assert bench.stage.refresh().z_um == 10


def test_a_stage_that_fails_on_its_way_back_costs_no_frame(bench, monkeypatch):
    def fail(progress):
        def stall(z_um):
            raise DeviceError("the stage stalled")

        if progress.state == "writing":
            monkeypatch.setattr(bench.stage, "approach", stall)

    with pytest.raises(DeviceError, match=r"run is complete, but .* stalled"):
        Acquisition(bench, Plan(heights=2), "run", fail).run()
    assert stored("run/run.json")["status"] == "complete"


def test_the_computer_is_kept_awake_just_while_it_records(bench):
    seen = set()
    Acquisition(bench, Plan(heights=1), "run", lambda _: seen.add(wakepy.modecount())).run()
    assert (seen, wakepy.modecount()) == ({1}, 0)


def test_a_long_run_says_if_the_computer_cannot_be_kept_awake(monkeypatch, caplog):
    monkeypatch.setenv("WAKEPY_FORCE_FAILURE", "1")
    for plan, told in ((Plan(), False), (Plan(time_points=2, interval_s=3600), True)):
        with caplog.at_level(logging.WARNING), kept_awake(profile(), plan):
            assert ("cannot be kept awake" in caplog.text) == told


@pytest.mark.parametrize("write", [write_mat, write_npz])
def test_the_limit_of_2_gb_counts_the_complex_field(write):
    channels = Channel(name="amplitude"), Channel(name="phase")
    series = Series(list, channels, (3456, 4608), Grid(pitch_um=1), times_s=range(9))
    with pytest.raises(ValueError, match=r"holds 2 GB, and the images are 2\.29 GB"):
        write(Path("a"), series, unwatched)


def test_the_limit_of_a_runs_frames_counts_its_colours():
    with Bench(fza_profile()) as bench, pytest.raises(ValueError, match="at most 1,000,000"):
        recorded(bench, colour=True, time_points=400_000)


def test_a_run_that_was_moved_keeps_its_results(bench, capsys):
    recorded(bench, heights=1)
    assert run_command("batch", "run", *ASM, "-o", "out") == 0
    shutil.move("run", "archive/run")
    assert run_command("batch", "archive/run", *ASM, "-o", "out") == 0
    assert "1 skipped" in capsys.readouterr().out
