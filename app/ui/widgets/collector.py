"""Collects cycles on the event loop only, as destroying a Qt object on another can deadlock."""

import gc
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_PERIOD_MS = 250


class Collector(QObject):
    """While `is_hurried`, it leaves the older generations, which take tens of milliseconds."""

    def __init__(self, parent: QObject, is_hurried: Callable[[], bool]) -> None:
        super().__init__(parent)
        self._is_hurried = is_hurried
        self.timer = QTimer(self, interval=_PERIOD_MS)
        self.timer.timeout.connect(self._collect)
        gc.disable()
        self.timer.start()

    def _collect(self) -> None:
        """The oldest generation that is due."""
        counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
        due = [generation for generation, (count, most) in enumerate(counts) if count > most]
        if due:
            gc.collect(0 if self._is_hurried() else max(due))
