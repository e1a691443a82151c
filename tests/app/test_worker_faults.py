"""A reconstruction process that cannot start, and shared memory that is full."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from multiprocessing.context import SpawnProcess

import numpy as np
import pytest

from tests.helpers import ROOT, wait_until
from tests.processes import break_torch
from unlensed.app.worker import client
from unlensed.app.worker.client import JobFailed, Worker, WorkerUnavailable

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/shm")


@dataclass
class Ones:
    count: int
    sent: object = None

    def run(self, monitor):
        return np.ones(self.count, np.uint8)


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


class FillsSharedMemory:
    def run(self, monitor):
        os.posix_fallocate = no_space


def outcome(worker, job):
    future = worker.submit(lambda: job).future
    return future.exception(150) or future.result()


def check_start_fails(cause):
    """A job that was waiting, a later one and the window all get the cause, the last only once."""
    told = []
    with closing(Worker(told.append)) as worker:
        errors = [outcome(worker, Ones(1)) for _ in range(2)]
        wait_until(lambda: told)
    assert all(isinstance(error, WorkerUnavailable) for error in errors)
    assert [*map(str, errors), worker.failure] == told * 3
    assert "cannot start" in told[0] and cause in told[0]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("raise ImportError('DLL load failed while importing _C')", "DLL load failed"),
        ("import os; os._exit(7)", "status 7"),
        pytest.param(
            "import os, signal; os.kill(os.getpid(), signal.SIGKILL)", "Killed", marks=linux_only
        ),
    ],
)
def test_torch_does_not_load(code, cause, tmp_path, monkeypatch):
    break_torch(monkeypatch, tmp_path, code)
    check_start_fails(cause)


def test_loading_never_ends(tmp_path, monkeypatch):
    break_torch(monkeypatch, tmp_path, "import time; time.sleep(600)")
    monkeypatch.setattr(client, "_START_S", 0.5)
    check_start_fails("not ready after 0.5 s")


def test_the_system_refuses_another_process(monkeypatch):
    def refuse(process):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(SpawnProcess, "start", refuse)
    check_start_fails("Too many open files")


@linux_only
def test_full_shared_memory_fails_the_job_and_nothing_else(monkeypatch):
    told = []
    with closing(Worker(told.append)) as worker:
        assert outcome(worker, Ones(10, np.ones(10))).sum() == 10
        outcome(worker, FillsSharedMemory())
        monkeypatch.setattr(os, "posix_fallocate", no_space)
        going, coming = (outcome(worker, job) for job in (Ones(1, np.ones(10**6)), Ones(10**6)))
        assert "/dev/shm is full: this needs 8.0 MB" in str(going)
        assert isinstance(coming, JobFailed) and "/dev/shm is full: this needs 1.0" in str(coming)
        assert outcome(worker, Ones(10, np.ones(10))).sum() == 10
    assert not told


@linux_only
def test_a_small_dev_shm_does_not_kill_the_window():
    """A real one, which only this test's own process sees."""
    mount = 'mount -t tmpfs -o size=1m none /dev/shm && exec "$@"'
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*confined, "true"]).returncode:
        pytest.skip("needs a mount namespace of its own")
    script = (
        "import contextlib, numpy; from unlensed.app.worker.slots import Sender\n"
        "with contextlib.closing(Sender()) as sender: sender.pack(numpy.ones(10**6))"
    )
    ended = subprocess.run(
        [*confined, sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert "/dev/shm is full: this needs 8.0 MB, and 1.0 MB are free" in ended.stderr
