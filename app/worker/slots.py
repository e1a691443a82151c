"""Messages whose arrays cross by shared memory, some fifty times faster than through a pipe."""

import copyreg
import errno
import io
import math
import os
import pickle
import shutil
import sys
from contextlib import suppress
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_ALIGNMENT = 64
_LEAST_SLOT_BYTES = 2**25
_FOLDER = Path("/dev/shm")  # where Linux keeps shared memory


class Packet(NamedTuple):
    slot: str
    places: list[tuple[int, int]]
    """The offset and the length of each array's bytes."""
    rest: bytes


class Sender:
    """Owns a slot, which grows as needed. A message is valid until the next is packed."""

    def __init__(self) -> None:
        self._slot: SharedMemory | None = None
        self._reserved_bytes = 0

    def pack(self, message: object) -> Packet:
        buffers: list[pickle.PickleBuffer] = []
        pickler = pickle.Pickler(rest := io.BytesIO(), protocol=5, buffer_callback=buffers.append)
        pickler.dispatch_table = copyreg.dispatch_table | {np.ndarray: _reduce_contiguous}
        pickler.dump(message)
        contents = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        places, size = [], 0
        for content in contents:
            places.append((size, content.size))
            size += math.ceil(content.size / _ALIGNMENT) * _ALIGNMENT
        try:
            slot = self._slot_for(size)
        except OSError as error:
            raise OSError(_why_no_slot(error, size)) from error
        for content, view in zip(contents, _views(slot, places), strict=True):
            np.copyto(view, content)
        return Packet(slot.name, places, rest.getvalue())

    def close(self) -> None:
        if self._slot:
            self._slot.close()
            with suppress(FileNotFoundError):  # systemd may have removed it at a logout
                self._slot.unlink()
            self._slot, self._reserved_bytes = None, 0

    def _slot_for(self, size: int) -> SharedMemory:
        wanted = max(size, _LEAST_SLOT_BYTES)
        if self._slot is None or not wanted <= self._slot.size <= 16 * wanted:
            self.close()
            self._slot = SharedMemory(create=True, size=wanted)
        # Linux finds a page only when it is written, and kills the writer if there is none.
        if sys.platform == "linux" and size > self._reserved_bytes:
            with (_FOLDER / self._slot.name).open("r+b") as file:
                os.posix_fallocate(file.fileno(), 0, size)
            self._reserved_bytes = size
        return self._slot


def _why_no_slot(error: OSError, size: int) -> str:
    if sys.platform == "linux" and error.errno == errno.ENOSPC:
        return (
            f"the shared memory in {_FOLDER} is full: this needs {size / 1e6:.1f} MB, and "
            f"{shutil.disk_usage(_FOLDER).free / 1e6:.1f} MB are free; empty it, or give a "
            "container more with --shm-size"
        )
    where = f" in {_FOLDER}" if sys.platform == "linux" else ""
    return f"cannot use the shared memory{where}: {error.strerror or error}"


class Receiver:
    def __init__(self) -> None:
        self._slot: SharedMemory | None = None

    def unpack(self, packet: Packet, *, copy: bool) -> Any:
        """Without `copy`, the arrays must be dropped before the sender packs again."""
        if self._slot is None or self._slot.name != packet.slot:
            self.close()
            self._slot = SharedMemory(packet.slot)
        arrays = [view.copy() if copy else view for view in _views(self._slot, packet.places)]
        return pickle.loads(packet.rest, buffers=arrays)

    def close(self, *, unlink: bool = False) -> None:
        """`unlink` frees the slot of a sender that has died."""
        if self._slot:
            self._slot.close()
            if unlink:
                with suppress(FileNotFoundError):
                    self._slot.unlink()
            self._slot = None


def _reduce_contiguous(array: np.ndarray) -> Any:
    """NumPy would put a part of a frame into the pickle itself, and so through the pipe."""
    return np.asarray(array, order="C").__reduce_ex__(5)


def _views(slot: SharedMemory, places: list[tuple[int, int]]) -> list[np.ndarray]:
    """As arrays, since a live memoryview would keep the slot from being closed."""
    return [np.ndarray(length, np.uint8, slot.buf, offset) for offset, length in places]
