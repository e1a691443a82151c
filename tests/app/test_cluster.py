"""The manual's Dask commands, with the nanny that they start."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.helpers import ROOT, profile, run_command, wait_until
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.processing.cluster import on_worker

pytestmark = pytest.mark.usefixtures("_in_scratch")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def from_manual(start):
    manual = (ROOT / "docs" / "commands.md").read_text("utf-8")
    return shlex.split(re.search(rf"^{start}[^#\n]*", manual, re.MULTILINE)[0])


def end_with_children(process):
    for each in (family := psutil.Process(process.pid)).children(recursive=True)[::-1]:
        with suppress(psutil.NoSuchProcess):
            family.suspend()  # or a nanny would start another
            each.kill()
    process.kill()
    process.wait()


@pytest.fixture
def address(monkeypatch):
    """Of a cluster of one worker, on a machine that seems to have 1.2 GB."""
    Path("small.py").write_text(
        "import distributed.system, sys, dask.cli\n"
        "distributed.system.MEMORY_LIMIT = 1_200_000_000\n"
        "if __name__ == '__main__': dask.cli.run_cli()"
    )
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with ExitStack() as running:

        def start(words, *more):
            command = [sys.executable, "small.py", *words[1:], *LOOPBACK, *more]
            running.callback(end_with_children, subprocess.Popen(command))

        file = Path("scheduler.json")
        start(from_manual("dask scheduler"), "--port", "0", "--scheduler-file", str(file))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), 90)
        address = json.loads(file.read_text())["address"]
        start([word.replace("ADDRESS", address) for word in from_manual("dask worker")])
        yield address


@pytest.mark.timeout(600)  # its threads wait for each other on a busy machine
def test_a_worker_keeps_within_its_memory_and_uses_every_core(address):
    import distributed
    from dask.system import CPU_COUNT

    def threads():
        import ducc0
        import torch

        return min(torch.get_num_threads(), ducc0.misc.thread_pool_size())

    def plan_on_a_sliver():
        """So that a small frame is too large."""
        from unlensed.reconstruction import memory

        memory._USABLE_SHARE = 0.004

    with distributed.Client(address) as client:
        cores = min(CPU_COUNT, psutil.cpu_count(logical=False) or CPU_COUNT)
        assert client.submit(on_worker, threads).result() == cores
        (worker,) = client.scheduler_info()["workers"].values()
        assert worker["nanny"]
        client.run(plan_on_a_sliver)

    with Bench(profile("simulated-cells", capture={"region": "320x320"})) as bench:
        api.record(bench, api.Plan(heights=1), "monday")
    options = ["--method", "asm", "--distance", "800um", "--device", "cpu"]
    assert run_command("batch", "monday", *options, "--scheduler", address, "-o", "out") == 0
    record = json.loads(Path("out/monday/result.json").read_bytes())
    assert "1.1 GB that this process may" in " ".join(record["advice"])
