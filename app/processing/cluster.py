"""Running a task on a Dask worker, in its share of the machine."""

import os
from collections.abc import Callable
from typing import TypeVar

import psutil

from unlensed.reconstruction.core.host import tune_process
from unlensed.reconstruction.core.memory_limit import limited_to

_Value = TypeVar("_Value")


def on_worker(task: Callable[[], _Value]) -> _Value:
    """A worker's nanny kills it near its memory limit, and by default leaves it one core."""
    from distributed import get_worker

    tune_process()  # a Dask worker is there to run this, so it counts as one of our programs
    worker = get_worker()
    if os.environ.get("OMP_NUM_THREADS", "1") == "1":  # any other number is the user's choice
        _use_share_of_cores(worker.address)
    limit_bytes = worker.memory_manager.memory_limit
    with limited_to(limit_bytes and limit_bytes // worker.state.nthreads):
        return task()


def _use_share_of_cores(address: str) -> None:
    """Worked out for each task, as workers come and go."""
    from dask.system import CPU_COUNT
    from distributed import get_client
    from distributed.comm.addressing import get_address_host

    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):  # ducc0 sizes its pool once, as it loads
        os.environ.pop(name, None)
    from unlensed.reconstruction.core.compute import use_threads

    host = get_address_host(address)
    threads = get_client().nthreads()  # type: ignore[no-untyped-call]
    tasks_here = sum(count for other, count in threads.items() if get_address_host(other) == host)
    cores = min(CPU_COUNT, psutil.cpu_count(logical=False) or CPU_COUNT)
    use_threads(max(cores // max(tasks_here, 1), 1))
