import errno
import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import pytest
import tifffile
import torch

from tests.helpers import UNLENSED, profile, run_command, wait_until
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.processing import batch as batches
from unlensed.app.processing import solving
from unlensed.app.processing.results import SavedResult
from unlensed.drivers.device import Cancelled
from unlensed.reconstruction.networks import metadata
from unlensed.reconstruction.networks.weights import read_network, write_tensors


@pytest.fixture(autouse=True)
def _runs(_in_scratch):
    with Bench(profile("simulated-cells")) as bench:
        api.record(bench, api.Plan(heights=2, step_um=50), "one")
        api.record(bench, api.Plan(heights=1, time_points=12), "lapse")


def results(folder):
    return {
        path.relative_to(folder): tifffile.imread(path)
        for depth in ("[!.]*", "[!.]*/[!.]*")  # hidden folders are at work, and may vanish
        for path in Path(folder).glob(f"{depth}/phase.ome.tif")
    }


def test_a_bad_run_does_not_stop_the_others_and_what_is_done_is_skipped(capsys):
    Path("empty").mkdir()
    shutil.move("lapse/frame_000004.ome.tif", "aside")
    assert (
        run_command("batch", "empty", "lapse", "one", "./one", "--method", "asm", "-o", "out") == 1
    )
    told = capsys.readouterr()
    assert "12 done, 0 skipped, 2 failed" in told.out
    assert all(words in told.err for words in ("empty: ", "lapse, time point 5: "))
    assert Path("out/one/amplitude.ome.tif").exists()
    shutil.move("aside", "lapse/frame_000004.ome.tif")
    assert run_command("batch", "lapse", "one", "--method", "asm", "--pad", "-o", "out") == 0
    assert "1 done, 12 skipped, 0 failed" in capsys.readouterr().out
    assert json.loads(Path("out/lapse/t00005/result.json").read_bytes())["time_point"] == 5


def test_other_settings_never_replace_a_result(capsys):
    assert run_command("batch", "one", "--method", "asm", "-o", "out") == 0
    before = Path("out/one/result.json").read_bytes()
    assert run_command("batch", "one", "--method", "asm", "--no-pad", "-o", "out") == 1
    assert "other frames or settings" in capsys.readouterr().err
    assert Path("out/one/result.json").read_bytes() == before
    shutil.copytree("one", "elsewhere/one")
    assert run_command("batch", "one", "elsewhere/one", "-o", "both") == 1
    assert "2 of the runs are named one" in capsys.readouterr().err


def test_a_cluster_that_loses_a_worker_gives_the_same_results():
    arguments = ["batch", "lapse", "one", "--method", "compressive", "--distance", "800um"]
    with ExitStack() as running:

        def start(*command):
            process = running.enter_context(
                subprocess.Popen(
                    command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
                )
            )
            running.callback(process.kill)
            return process

        dask = [sys.executable, "-m", "dask"]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start(*dask, "scheduler", *local, "--port", "0", "--scheduler-file", "scheduler.json")
        wait_until(
            lambda: Path("scheduler.json").exists() and Path("scheduler.json").stat().st_size, 60
        )
        address = json.loads(Path("scheduler.json").read_text())["address"]
        worker = [*dask, "worker", address, *local, "--nthreads", "1", "--no-nanny"]
        doomed = start(*worker)
        batch = start(*UNLENSED, *arguments, "--scheduler", address, "-o", "cluster")
        wait_until(lambda: len(results("cluster")) >= 2, 120)
        psutil.Process(doomed.pid).kill()
        assert len(results("cluster")) < 13
        start(*worker)
        assert (batch.wait(120), "13 done" in batch.stdout.read()) == (0, True)
    assert run_command(*arguments, "-o", "here") == 0
    here, cluster = results("here"), results("cluster")
    assert (here.keys() == cluster.keys(), len(here)) == (True, 13)
    assert all(np.allclose(here[name], cluster[name], atol=1e-4) for name in here)


def test_new_shipped_weights_do_not_pass_for_the_old(monkeypatch, capsys):
    line = "batch", "one", "--method", "istaholo", "-o", "out"
    assert run_command(*line) == 0
    trained = read_network(metadata.shipped("istaholo"), torch.device("cpu"))
    write_tensors(
        newer := Path("newer"),
        trained.network.state_dict(),
        trained.metadata.model_copy(update={"provenance": {}}),
    )
    monkeypatch.setattr(metadata, "shipped", lambda name: newer)
    assert run_command(*line) == 1
    assert "other frames or settings" in capsys.readouterr().err


def test_a_write_that_fails_behind_the_next_result_is_told_and_a_cancel_loses_none(monkeypatch):
    write, numbers, told = solving.write_result, count(1), []

    def failing_once(*given):
        if next(numbers) == 2:
            raise OSError(errno.ENOSPC, "full")
        write(*given)

    def monitor(step):
        if step.fraction >= 4 / 12:
            raise Cancelled

    monkeypatch.setattr(solving, "write_result", failing_once)
    request = api.Request(method="asm", geometry=api.Geometry(distance_um=(800,)))
    with pytest.raises(Cancelled):
        batches.batch(["lapse"], request, Path("out"), monitor=monitor, tell=told.append)
    assert [(x.time_point, x.state) for x in told] == [(1, "done"), (2, "failed"), (3, "done")]
    assert sorted(x.name for x in Path("out/lapse").iterdir()) == ["t00001", "t00003", "t00004"]
    assert SavedResult.open(Path("out/lapse/t00004")).record["time_point"] == 4
