"""Collects cycles on the event loop only, as destroying a Qt object on another can deadlock."""

import gc
import math
import sys
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_PERIOD_MS, _OLDEST = 250, 2
_FEW = 50  # modules. Freezing is kept rare, as it also keeps any garbage of the moment


class Collector(QObject):
    """While `is_hurried`, it leaves the older generations, which take tens of milliseconds."""

    def __init__(self, parent: QObject, is_hurried: Callable[[], bool]) -> None:
        super().__init__(parent)
        self._is_hurried = is_hurried
        self._frozen_modules: int | None = None
        self.timer = QTimer(self, interval=_PERIOD_MS)
        self.timer.timeout.connect(self._collect)
        gc.disable()
        self.timer.start()

    def freeze(self) -> None:
        """Leave what is imported, now or later, out of collections, which it would make long."""
        gc.collect(_OLDEST - 1)  # young garbage would be kept for good
        gc.freeze()
        self._frozen_modules = len(sys.modules)

    def _collect(self) -> None:
        """The oldest generation that is due."""
        counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
        due = [generation for generation, (count, most) in enumerate(counts) if count > most]
        if not due:
            return
        generation = 0 if self._is_hurried() else max(due)
        if generation == _OLDEST and len(sys.modules) > (self._frozen_modules or math.inf) + _FEW:
            self.freeze()
        else:
            gc.collect(generation)
