import sys
import time
from pathlib import Path

import pytest

from unlensed.app.bench.profile_files import load_profile
from unlensed.app.bench.profile_tables import profile_from_tables, profile_to_tables
from unlensed.app.cli.main import main
from unlensed.drivers.device import Surroundings

ROOT = Path(__file__).parents[1]
UNLENSED = [sys.executable, "-m", "unlensed.app"]
OPTICS = ["--wavelength", "532nm", "--pitch", "1.34um"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals or signals")


def profile(base="simulated", **tables):
    """A built-in profile with a small region. A table that names a driver replaces the old one."""
    merged = profile_to_tables(load_profile(base))
    merged["capture"]["region"] = "128x96"
    merged["camera"]["max_rate_hz"] = 500
    merged["limits"]["settle"] = "0s"
    for key, table in tables.items():
        if table is None:
            del merged[key]
        else:
            merged[key] = table if "driver" in table else merged[key] | table
    if merged["camera"]["driver"] != "simulated":
        merged["capture"] = tables.get("capture", {})
    return profile_from_tables(merged, Path())


def fza_profile(**tables):
    merged = profile_to_tables(load_profile("simulated-fza"))
    for key, table in tables.items():
        merged[key] = table if "driver" in table else merged[key] | table
    return profile_from_tables(merged, Path())


def surroundings(**more):
    return Surroundings(0.532, 1.34, 1.0, lambda z_um: 800 + z_um, **more)


def wait_until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def run_command(*arguments):
    """The command line in this process. Returns its exit status."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["unlensed", *map(str, arguments)])
        patch.setattr("signal.signal", lambda *_: None)
        patch.setattr("gc.set_threshold", lambda *_: None)
        main()
    return ended.value.code or 0
