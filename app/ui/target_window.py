"""The full-screen window of `DisplayLight`. It paints each pattern that it reads, and answers."""

import signal
import sys
import threading

import numpy as np
from PIL import Image
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QWidget

from unlensed.app.bench.display_light import DisplayLight
from unlensed.drivers.light.protocol import COLOURS


class TargetWindow(QWidget):
    asked = Signal(str)

    def __init__(self, settings: DisplayLight.Settings) -> None:
        super().__init__(None, Qt.WindowType.WindowDoesNotAcceptFocus)  # Esc must reach Stop
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.setCursor(Qt.CursorShape.BlankCursor)
        self._settings = settings
        self._pixels = np.zeros((1, 1, 3), np.uint8)
        self._side = 1
        with Image.open(settings.target) as picture:
            self._target = np.asarray(picture.convert("RGB"))
        self.asked.connect(self._answer)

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

    def _answer(self, line: str) -> None:
        if not line:  # the bench has gone
            QApplication.quit()
            return
        pattern, level = line.split()
        self.set_pattern(pattern, float(level))
        print("shown", flush=True)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the bench's to handle
    settings = DisplayLight.Settings.model_validate_json(sys.argv[1])
    application = QApplication(sys.argv[:1])
    if settings.screen > len(screens := application.screens()):
        print(f"there is no display {settings.screen}, as {len(screens)} is connected; set screen")
        return
    window, screen = TargetWindow(settings), screens[settings.screen - 1]
    window.setScreen(screen)
    window.setGeometry(screen.geometry())
    window.showFullScreen()

    def listen() -> None:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as requests:
            for line in requests:
                window.asked.emit(line.decode())
        window.asked.emit("")

    threading.Thread(target=listen, daemon=True).start()
    application.exec()


if __name__ == "__main__":
    main()
