"""`python -m benchmarks.features [--slow] [GROUP...]` prints the table, or only those groups.

`--slow` adds the largest sizes of colour stacks, finer pixels and tracking: minutes each.
"""

import compileall
import os
import sys
import tempfile
from contextlib import chdir, closing
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks.features.fronts import Desk
from benchmarks.features.table import HEADER
from benchmarks.timing import seconds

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
    names = [each for each in sys.argv[1:] if each != "--slow"] or GROUPS
    groups = [import_module(f"{__package__}.{name}") for name in names]
    # As pip does. Under PYTHONDONTWRITEBYTECODE, every command would compile the source anew.
    for package in ("app", "drivers", "reconstruction", "resources"):
        compileall.compile_dir(Path(import_module(f"unlensed.{package}").__file__).parent, quiet=1)
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["UNLENSED_HOME"] = scratch
        with closing((desk := Desk()).window):
            print(HEADER)
            for name, group in zip(names, groups, strict=True):
                print(f"{name} took {seconds(partial(group.rows, desk)):.0f} s", file=sys.stderr)
