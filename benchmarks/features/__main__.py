"""`python -m benchmarks.features [GROUP...]` prints the table, or only the groups that are
named."""

import os
import sys
import tempfile
from contextlib import chdir, closing
from importlib import import_module

from benchmarks.features.fronts import Desk
from benchmarks.features.table import HEADER

GROUPS = (
    "start_up",
    "files",
    "holography",
    "finer",
    "colour",
    "measuring",
    "tracking",
    "fza",
    "runs",
    "exports",
    "training",
)

if __name__ == "__main__":
    groups = [import_module(f"{__package__}.{name}") for name in sys.argv[1:] or GROUPS]
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["UNLENSED_HOME"] = scratch
        with closing((desk := Desk()).window):
            print(HEADER)
            for group in groups:
                group.rows(desk)
