"""Messages whose arrays cross by shared memory, some fifty times faster than through a pipe."""

import errno
import io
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
    places: list[tuple[int, tuple[int, ...], str]]
    """Each array's offset, shape and type."""
    rest: bytes


class Sender:
    """Owns a slot, which grows as needed. A message is valid until the next is packed."""

    def __init__(self) -> None:
        self._slot: SharedMemory | None = None
        self._reserved_bytes = 0

    def pack(self, message: object) -> Packet:
        arrays: list[np.ndarray] = []

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                if not isinstance(value, np.ndarray):
                    return None
                arrays.append(value)
                return len(arrays) - 1

        Pickler(rest := io.BytesIO()).dump(message)
        places, size = [], 0
        for array in arrays:
            places.append((size, array.shape, array.dtype.str))
            size += -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
        try:
            slot = self._slot_for(size)
            for array, view in zip(arrays, _views(slot, places), strict=True):
                np.copyto(view, array)
        except OSError as error:
            raise OSError(_why_no_slot(error, size)) from error
        finally:
            arrays.clear()  # the class above is freed only by the cycle collector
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
        return _Unpickler(packet.rest, arrays).load()

    def close(self, *, unlink: bool = False) -> None:
        """`unlink` frees the slot of a sender that has died."""
        if self._slot:
            self._slot.close()
            if unlink:
                with suppress(FileNotFoundError):
                    self._slot.unlink()
            self._slot = None


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, arrays: list[np.ndarray]) -> None:
        super().__init__(io.BytesIO(data))
        self._arrays = arrays

    def persistent_load(self, pid: int) -> np.ndarray:
        return self._arrays[pid]


def _views(slot: SharedMemory, places: list[tuple[int, tuple[int, ...], str]]) -> list[np.ndarray]:
    return [np.ndarray(shape, dtype, slot.buf, offset) for offset, shape, dtype in places]
