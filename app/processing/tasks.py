"""Running many tasks, on this machine or on a Dask cluster."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

from unlensed.app.processing.cluster import on_worker
from unlensed.drivers.device import import_extra
from unlensed.reconstruction.result import Monitor, Step, portion, unwatched

_Value = TypeVar("_Value", covariant=True)


class Runnable(Protocol[_Value]):
    """Picklable."""

    def __call__(self, monitor: Monitor = unwatched) -> _Value: ...

    def failed(self, error: Exception) -> _Value:
        """What stands for its value if a cluster could not run it."""


def run_tasks(
    tasks: Sequence[Runnable[_Value]], scheduler: str | None, monitor: Monitor
) -> Iterator[_Value]:
    """Their values: in order on this machine, and as they come from a cluster."""
    here = (task(portion(monitor, done, len(tasks))) for done, task in enumerate(tasks))
    for done, value in enumerate(_on_cluster(tasks, scheduler) if scheduler else here, 1):
        yield value
        monitor(Step(done / len(tasks)))


def _on_cluster(tasks: Sequence[Runnable[_Value]], scheduler: str) -> Iterator[_Value]:
    """Dask gives a dead worker's tasks to the others."""
    distributed, name = import_extra("distributed", "cluster"), uuid.uuid4().hex
    with distributed.Client(scheduler, timeout="10s") as client:
        futures = {
            client.submit(on_worker, task, key=f"unlensed-{name}-{number}"): task
            for number, task in enumerate(tasks)
        }
        for future in distributed.as_completed(futures):
            task = futures.pop(future)
            try:
                yield future.result()
            except Exception as error:  # such as a task that has killed several workers
                yield task.failed(error)
