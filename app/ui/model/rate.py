"""How often something has happened lately."""

import time
from collections import deque

_RATE_WINDOW_S = 2.0


class Rate:
    def __init__(self) -> None:
        self.total = 0
        self._times: deque[float] = deque(maxlen=1000)

    def tick(self) -> None:
        self.total += 1
        self._times.append(time.monotonic())

    @property
    def per_second(self) -> float:
        since = time.monotonic() - _RATE_WINDOW_S
        return sum(each > since for each in self._times) / _RATE_WINDOW_S
