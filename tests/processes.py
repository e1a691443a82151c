import subprocess
import sys
from contextlib import contextmanager

import psutil


def has_ended(process):
    """In a container, nobody may be there to collect an orphan's status."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def break_torch(monkeypatch, folder, code):
    """Processes that are spawned from now on run `code` when they import torch."""
    (folder / "torch.py").write_text(code)
    monkeypatch.syspath_prepend(folder)


_CTRL_C = """
import os, pathlib, signal, sys, threading, time

def press():
    while not pathlib.Path({key!r}).exists():
        time.sleep(0.02)
    time.sleep(1)  # for the wait to begin
    if sys.platform == "win32":
        os.kill(0, signal.CTRL_C_EVENT)
    else:
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=press, daemon=True).start()
"""


@contextmanager
def with_ctrl_c(script, key):
    """Runs the script, and gives it Ctrl-C once the file `key` exists.

    On Windows that is a real event, in a console of its own. Elsewhere the signal comes on another
    thread, as it does there, so that it does not end the main thread's wait either.
    """
    with subprocess.Popen(
        [sys.executable, "-c", _CTRL_C.format(key=str(key)) + script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as program:
        try:
            yield program
        finally:
            program.kill()
