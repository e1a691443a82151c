import atexit
import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import wait_until
from tests.optics_reference import OPTICS, record
from tests.processes import has_ended
from unlensed.app.modalities.holography.viewport import Cutter, viewport_of
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.worker.client import JobFailed, Worker, WorkerLost
from unlensed.app.worker.preview import PreviewJob
from unlensed.drivers.device import Cancelled
from unlensed.reconstruction import Holograms, reconstruct
from unlensed.reconstruction.result import Step, unwatched


@dataclass
class Echo:
    value: object

    def run(self, monitor):
        if isinstance(self.value, Exception):
            raise self.value
        return self.value


class Endless:
    def run(self, monitor):
        while True:
            monitor(Step(0.5, 0.25))
            time.sleep(0.01)


class Greedy:
    def run(self, monitor):
        import torch

        return torch.empty(2**50)


@pytest.fixture(scope="module")
def losses():
    return []


@pytest.fixture(scope="module")
def worker(losses):
    with closing(Worker(losses.append)) as made:
        yield made
    assert not psutil.pid_exists(made.pid)


def ask(worker, job):
    return worker.submit(lambda: job).future.result(150)


def test_arrays_of_any_size_and_order_cross_intact(worker):
    large = np.random.default_rng(0).integers(0, 4096, (5000, 5000), np.uint16)
    for arrays in ([large[3:90:2, ::-5], np.zeros((0, 3))], [large, large.T], [np.arange(3.0)]):
        assert all(map(np.array_equal, ask(worker, Echo(arrays)), arrays))
    assert worker.pid != os.getpid()


def test_only_the_newest_skippable_job_runs_and_others_go_first(worker):
    updates, order = [], []
    running = worker.submit(Endless, updates.append)
    wait_until(lambda: updates)
    skippable = [
        worker.submit(lambda n=n: order.append(n) or Echo(n), skippable=True) for n in range(3)
    ]
    worker.submit(lambda: order.append("save") or Echo(0))
    running.cancel()
    assert isinstance(running.future.exception(30), Cancelled)
    assert skippable[-1].future.result(30) == 2
    assert (order, updates[0].residual) == (["save", 2], 0.25)


def test_a_failed_job_keeps_the_process(worker):
    ask(worker, Echo(0))
    pid = worker.pid
    with pytest.raises(JobFailed, match="no good"):
        ask(worker, Echo(ValueError("no good")))
    assert (ask(worker, Echo(1)), worker.pid) == (1, pid)


@pytest.mark.parametrize("how", ["idle", "busy", "memory"])
def test_a_lost_process_is_reported_and_restarted(worker, losses, how):
    ask(worker, Echo(0))
    pid, updates = worker.pid, []
    losses.clear()
    if how != "idle":
        ticket = worker.submit(Greedy if how == "memory" else Endless, updates.append)
    if how != "memory":
        wait_until(lambda: updates or how == "idle")
        psutil.Process(pid).kill()
    wait_until(lambda: losses)
    assert ("out of memory" if how == "memory" else "killed") in losses[0]
    assert how == "idle" or isinstance(ticket.future.exception(), WorkerLost)
    assert ask(worker, Echo(1)) == 1
    assert not psutil.pid_exists(pid)


def test_no_process_outlives_a_killed_window():
    script = (
        "import time; from unlensed.app.worker.client import Worker; w = Worker()\n"
        "while not w.devices: time.sleep(0.05)\n"
        "print(flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as window:
        window.stdout.readline()
        children = psutil.Process(window.pid).children(recursive=True)
        window.kill()
    assert children
    wait_until(lambda: all(map(has_ended, children)), 120)


class NotesItsTeardown:
    def __init__(self, path):
        self.path = path

    def run(self, monitor):
        atexit.register(self.path.touch)


def test_the_process_ends_without_taking_torch_apart(tmp_path):
    """That takes 0.3 s of a core, which at a low priority on a busy machine is many seconds."""
    with closing(Worker()) as worker:
        ask(worker, NotesItsTeardown(tmp_path / "torn down"))
        process = psutil.Process(worker.pid)
        worker._pipe.close()  # as when the window is killed
        wait_until(lambda: has_ended(process), 120)
    assert not (tmp_path / "torn down").exists()


def preview(holograms, box):
    viewport = viewport_of(holograms, box)
    return PreviewJob(
        Cutter().cut(holograms, viewport), viewport, Recipe(method="asm"), "phase"
    ).run(unwatched)


def test_a_zoomed_region_matches_the_whole_frames_reconstruction():
    holograms, _ = record("dense", [400], side=600)
    picture = preview(holograms, (251.5, 210.2, 380, 300))
    assert (picture.viewport.binning, picture.viewport.box) == (1, (251, 210, 380, 300))
    whole = reconstruct(holograms).phase[210:300, 251:380]
    assert np.abs(picture.values - whole).mean() < 0.03 * whole.std()


@given(left=st.floats(-3000, 5000), top=st.floats(-3000, 4000), size=st.floats(0.5, 9000))
def test_any_view_is_covered_at_a_bounded_cost(left, top, size):
    holograms = Holograms([np.broadcast_to(np.uint8(1), (3521, 4650))], [800], OPTICS)
    shown = np.clip([left, top, left + size, top + size], 0, [4650, 3521] * 2)
    viewport = viewport_of(holograms, (left, top, left + size, top + size))
    if viewport is None:
        assert shown[0] == shown[2] or shown[1] == shown[3]
        return
    assert viewport.box == pytest.approx(shown, abs=viewport.binning + 1)
    cut = np.array([part.stop - part.start for part in (viewport.rows, viewport.columns)])
    assert (cut // viewport.binning).prod() < 4e6
    assert all(
        0 <= part.start < part.stop <= n // viewport.binning
        for part, n in zip(viewport.inner, cut, strict=True)
    )
    assert viewport.binning == 1 or size > 1400
