"""The one thread that may touch a device."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, Protocol, TypeVar

from unlensed.drivers.device import DeviceError


class _Closable(Protocol):
    def close(self) -> None: ...


_Device = TypeVar("_Device", bound=_Closable)
_Result = TypeVar("_Result")


class Owner(Generic[_Device]):
    """Opens a device on a thread of its own, and runs every call there, in order."""

    def __init__(self, name: str, open_device: Callable[[], _Device]) -> None:
        self._name, self._closed = name, False
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        try:
            self._device = self._thread.submit(open_device).result()
        except BaseException:
            self._thread.shutdown()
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
        return self.submit(work).result()

    def close(self) -> None:
        def last_call(device: _Device) -> None:
            self._closed = True
            device.close()

        try:
            if not self._closed:
                self.call(last_call)
        finally:
            self._thread.shutdown()
