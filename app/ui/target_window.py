"""The full-screen window of `DisplayLight`. It paints each pattern that it reads, and answers."""

import pickle
import signal
import sys
import threading
import time
from contextlib import suppress

import numpy as np
from PySide6.QtCore import QDeadlineTimer, QRectF, Qt, Signal
from PySide6.QtGui import QCloseEvent, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QWidget

from unlensed.app.bench.display_light import DisplayLight
from unlensed.app.bench.targets import read_target
from unlensed.drivers.light.protocol import COLOURS

_MOST_APPEARING_MS = 3000


class TargetWindow(QWidget):
    """On the operator's own screen, any click or key puts it away."""

    asked = Signal(object)

    def __init__(self, settings: DisplayLight.Settings, *, shares_screen: bool = False) -> None:
        super().__init__()
        # On a screen of its own it leaves the keyboard alone, as Esc must reach Stop.
        self.setWindowFlag(Qt.WindowType.WindowDoesNotAcceptFocus, not shares_screen)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating, not shares_screen)
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint, shares_screen)
        self.setCursor(Qt.CursorShape.BlankCursor)
        self._settings, self._shares_screen, self._put_away = settings, shares_screen, False
        self._target, self._pixels = read_target(settings.target), np.zeros((1, 1, 3), np.uint8)
        self._side = 1
        self.asked.connect(self._take)

    def set_pattern(self, pattern: str, level: float) -> None:
        if pattern == "point":
            pixels, self._side = np.full((1, 1, 3), 255), self._settings.point_size_px
        else:
            pixels = self._target * [pattern in ("white", colour) for colour in COLOURS]
            self._side = self._settings.size_px or 0
        self._pixels = np.ascontiguousarray((pixels * level).round(), np.uint8)
        self.repaint()

    def paintEvent(self, event: QPaintEvent) -> None:
        height, width, _ = self._pixels.shape
        image = QImage(self._pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        side = self._side / self.devicePixelRatioF() or min(self.width(), self.height())
        place = QRectF(0, 0, side * width / max(height, width), side * height / max(height, width))
        place.moveCenter(QRectF(self.rect()).center())
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(place, image)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._make_way()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._make_way()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._shares_screen:
            event.ignore()
            self._make_way()

    def answer(
        self, pattern: str, level: float, picture: np.ndarray | None, visible: bool, anew: bool
    ) -> str:
        if picture is not None:
            self._target = picture
        self._put_away = self._put_away and not anew
        if self._put_away or not visible:
            self.hide()
        elif not self.isVisible():
            self._appear()
        self.set_pattern(pattern, level)
        return "put away" if self._put_away else "shown"

    def _appear(self) -> None:
        """Returns once the system has put it on the screen."""
        self.showFullScreen()
        if self._shares_screen:
            self.activateWindow()
        deadline = QDeadlineTimer(_MOST_APPEARING_MS)
        while not (self.windowHandle().isExposed() or deadline.hasExpired()):
            QApplication.processEvents()
            time.sleep(0.005)

    def _make_way(self) -> None:
        if self._shares_screen:
            self._put_away = True
            self.hide()

    def _take(self, request: tuple[str, float, np.ndarray | None, bool, bool] | None) -> None:
        if request:
            print(self.answer(*request), flush=True)
        else:  # the bench has gone
            QApplication.exit()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the bench's to handle
    settings = DisplayLight.Settings.model_validate_json(sys.argv[1])
    application = QApplication(sys.argv[:1])
    screens = application.screens()
    if (number := settings.screen or min(len(screens), 2)) > len(screens):
        print(f"there is no display {number}, as {len(screens)} is connected; set screen")
        return
    screen = screens[number - 1]
    shares_screen = screen is application.primaryScreen()
    window = TargetWindow(settings, shares_screen=shares_screen)
    window.setScreen(screen)
    window.setGeometry(screen.geometry())
    print("shared" if shares_screen else "apart", flush=True)

    def listen() -> None:
        with open(sys.stdin.fileno(), "rb", closefd=False) as requests, suppress(EOFError):
            while True:
                window.asked.emit(pickle.load(requests))  # from the process that started this one
        window.asked.emit(None)

    threading.Thread(target=listen, daemon=True).start()
    application.exec()


if __name__ == "__main__":
    main()
