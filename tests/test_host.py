"""Importing the library leaves the importing program as it was."""

import os
import platform
import subprocess
import sys

import pytest

TUNED = "OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "OPENBLAS_THREAD_TIMEOUT", "THP_MEM_ALLOC_ENABLE"
IMPORT_ALL = """
import gc, importlib, logging, os, pkgutil, signal, sys
import cv2, pyqtgraph, qtawesome, torch  # what they do as they load is not ours to answer for

def host():
    return (
        dict(os.environ), gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(),
        sys.getswitchinterval(), sys.excepthook, signal.getsignal(signal.SIGINT),
        list(logging.getLogger().handlers), torch.get_num_threads(), cv2.getNumThreads(),
    )

before, count = host(), 0
for name in ("unlensed.app", "unlensed.drivers", "unlensed.reconstruction"):
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        importlib.import_module(module.name)
        assert host() == before, module.name
        count += 1
print(count)
"""
# glibc's manual: `hblks`, the fourth field of `mallinfo`, counts the blocks that are mapped alone.
MAPS_ANEW = """
import ctypes
libc = ctypes.CDLL(None)
libc.mallinfo.restype = type("Info", (ctypes.Structure,), {"_fields_": [("n", ctypes.c_int * 10)]})

def maps_anew():
    before, block = libc.mallinfo().n[3], bytes(2**25 - 2**20)
    kept.append(block)
    return libc.mallinfo().n[3] > before

kept = []
import unlensed.app.api, unlensed.reconstruction.core.compute
untouched = maps_anew()
unlensed.reconstruction.tune_process()
print(untouched, maps_anew())
"""


def printed_by(script, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in TUNED}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=environment | variables, text=True).split()


def test_no_module_changes_the_process_that_imports_it():
    assert int(printed_by(IMPORT_ALL)[-1]) > 200


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc's allocator")
def test_the_allocator_is_tuned_only_on_request():
    assert printed_by(MAPS_ANEW) == ["True", "False"]


def test_the_command_tunes_its_process_but_keeps_what_the_user_set():
    script = (
        "import atexit, os, sys\n"
        f"atexit.register(lambda: print(*map(os.environ.get, {TUNED})))\n"
        "sys.argv[1:] = ['--version']\n"
        "from unlensed.app.cli.main import main; main()"
    )
    assert printed_by(script, THP_MEM_ALLOC_ENABLE="0")[-4:] == ["PASSIVE", "3000", "4", "0"]
