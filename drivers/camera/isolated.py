"""An object in a process of its own, so that a maker's library cannot crash or hang ours.

Not `multiprocessing`, which would run a user's script again unless it guards its main part.
"""

import faulthandler
import mmap
import os
import pickle
import subprocess
import sys
import tempfile
import time
import traceback
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

from unlensed.drivers.device import DeviceError, failing_as

_OPENING_S, _CALL_S = 90.0, 30.0  # a GigE producer searches each network interface in turn


class Isolated:
    """Used from one thread. The object is `factory(*arguments)`, and has a `close` method."""

    def __init__(self, name: str, factory: Callable[..., Any], *arguments: object) -> None:
        self._name = name
        self._ended: str | None = None
        with ExitStack() as opened, failing_as(f"cannot start a process for {name}", OSError):
            # In its own session or console it does not get the user's Ctrl-C.
            options: dict[str, Any]
            key: int | str
            if sys.platform == "win32":
                key, options = uuid.uuid4().hex, {"creationflags": subprocess.CREATE_NO_WINDOW}
            else:
                key = opened.enter_context(_nameless_file()).fileno()
                options = {"start_new_session": True, "pass_fds": [key]}
            self._slot = _Slot(key)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                **options,
            )
            opened.callback(self._end)
            self._exchange((key, factory, arguments), _OPENING_S)
            self._opened = opened.pop_all()

    def call(self, method: str, *arguments: object, extra_s: float = 0) -> Any:
        """Arrays in the result lie in shared memory, and hold only until the next call."""
        return self._exchange((method, arguments), _CALL_S + extra_s)

    def close(self) -> None:
        with self._opened:
            if not self._ended:
                self.call("close")

    def _exchange(self, request: object, allowed_s: float) -> Any:
        process, began = self._process, time.monotonic()
        assert process.stdin and process.stdout
        if self._ended:
            raise DeviceError(self._ended)
        try:
            pickle.dump((allowed_s, request), process.stdin)
            process.stdin.flush()
            data, lengths = pickle.load(process.stdout)
            buffers = self._slot.views(lengths)
            if lengths and process.poll() is not None:  # on Windows the memory went with it
                raise EOFError
        except (EOFError, OSError, pickle.UnpicklingError):
            hung = time.monotonic() - began >= allowed_s
            self._end()
            self._ended = f"{self._name} " + (
                f"did not answer within {allowed_s:.0f} s"
                if hung
                else f"crashed (exit status {process.returncode})"
            )
            raise DeviceError(self._ended) from None
        except BaseException:  # the reply is still on its way, and would answer the next request
            self._end()
            raise
        if isinstance(result := pickle.loads(data, buffers=buffers), DeviceError):
            raise result
        return result

    def _end(self) -> None:
        """At the end of its input, the process closes the object and exits."""
        self._ended = self._ended or "the camera is closed"
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe
            with suppress(OSError):
                pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_CALL_S)
        self._process.kill()
        self._process.wait()


class _Slot:
    """Memory that both processes see. It has no file name, so a crash leaves nothing behind."""

    def __init__(self, key: int | str) -> None:
        self._key, self._memory = key, memoryview(b"")

    def views(self, lengths: list[int]) -> list[memoryview]:
        """Both sides grow it at the same reply, and so agree on its size."""
        if (size := sum(lengths)) > len(self._memory):
            if sys.platform == "win32":
                self._memory = memoryview(mmap.mmap(-1, size, tagname=f"{self._key}-{size}"))
            else:
                os.ftruncate(int(self._key), size)
                self._memory = memoryview(mmap.mmap(int(self._key), size))
        return [self._memory[sum(lengths[:n]) :][:length] for n, length in enumerate(lengths)]


def _nameless_file() -> BinaryIO:
    if sys.platform == "linux":  # in memory, and not bound by a container's small /dev/shm
        return os.fdopen(os.memfd_create("unlensed-frames"), "rb+")
    return tempfile.TemporaryFile()


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1):  # libraries print
        os.dup2(nowhere, stream)
    held: Any = None
    try:
        while True:
            allowed_s, request = pickle.load(requests)
            # This watchdog works even while a library holds the interpreter's lock.
            faulthandler.dump_traceback_later(allowed_s, exit=True, file=nowhere)
            try:
                if held is None:
                    key, factory, arguments = request
                    slot = _Slot(key)
                    held, result = factory(*arguments), None
                else:
                    result = getattr(held, request[0])(*request[1])
            except DeviceError as error:
                result = error
            except Exception as error:
                result = DeviceError(f"the camera's library failed: {error!r}")
                result.add_note(traceback.format_exc())
            _reply(result, slot, replies)
            faulthandler.cancel_dump_traceback_later()
    finally:
        faulthandler.dump_traceback_later(_CALL_S, exit=True, file=nowhere)
        with suppress(Exception):
            held.close()
        os._exit(0 if isinstance(sys.exception(), EOFError) else 1)  # some crash as they unload


def _reply(result: object, slot: _Slot, replies: BinaryIO) -> None:
    arrays: list[pickle.PickleBuffer] = []
    data = pickle.dumps(result, 5, buffer_callback=arrays.append)
    lengths = [array.raw().nbytes for array in arrays]
    for array, view in zip(arrays, slot.views(lengths), strict=True):
        view[:] = array.raw()
    pickle.dump((data, lengths), replies)
    replies.flush()
