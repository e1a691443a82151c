"""Small runs, whole and interrupted, for the tests of records."""

import json
from pathlib import Path

import pytest

from tests.helpers import profile
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.runs.plan import Plan
from unlensed.drivers.device import Cancelled

ASM = "--method", "asm", "--distance", "800um"


@pytest.fixture(scope="module")
def quick_bench():
    with Bench(profile(stage={"speed": "5mm/s"}, capture={"region": "64x48"})) as made:
        yield made


@pytest.fixture
def bench(quick_bench):
    quick_bench.references.clear()
    quick_bench.stage.move_to(0)
    return quick_bench


def recorded(bench, folder="run", **plan):
    return Acquisition(bench, Plan(**plan), folder).run()


def interrupted(bench, after, folder="run", **plan):
    def cancel(progress):
        if progress.done == after:
            acquisition.cancel()

    acquisition = Acquisition(bench, Plan(**plan), folder, cancel)
    with pytest.raises(Cancelled):
        acquisition.run()


def stored(path):
    return json.loads(Path(path).read_bytes())


def edit(path, change):
    change(values := stored(path))
    Path(path).write_text(json.dumps(values))


def frame(number, folder="run"):
    return Path(folder, f"frame_{number:06d}.ome.tif")
