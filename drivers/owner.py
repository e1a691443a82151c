"""The one thread that may touch a device."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, Protocol, TypeVar

from unlensed.drivers.device import DeviceError
from unlensed.drivers.waiting import result_of


class _Closable(Protocol):
    def close(self) -> None: ...


_Device = TypeVar("_Device", bound=_Closable)
_Result = TypeVar("_Result")


class Owner(Generic[_Device]):
    """Opens a device on a thread of its own, and runs every call there, in order."""

    def __init__(self, name: str, open_device: Callable[[], _Device]) -> None:
        self._name, self._closed = name, False
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        opening = self._thread.submit(open_device)
        try:
            self._device = result_of(opening)
        except BaseException:
            # After Ctrl-C the device may yet open, and nobody else would close it.
            self._thread.submit(lambda: opening.exception() or opening.result().close())
            self._thread.shutdown(wait=False)
            raise

    def submit(self, work: Callable[[_Device], _Result]) -> Future[_Result]:
        def while_open() -> _Result:
            if self._closed:
                raise DeviceError(f"the {self._name} is disconnected")
            return work(self._device)

        try:
            return self._thread.submit(while_open)
        except RuntimeError:
            raise DeviceError(f"the {self._name} is disconnected") from None

    def call(self, work: Callable[[_Device], _Result]) -> _Result:
        return result_of(self.submit(work))

    def close(self) -> None:
        def last_call(device: _Device) -> None:
            self._closed = True
            device.close()

        try:
            if not self._closed:
                self.call(last_call)
        finally:
            self._thread.shutdown(wait=False)  # what is still queued only finds it closed
