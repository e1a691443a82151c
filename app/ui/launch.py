"""Starting the window."""

import ctypes
import logging
import platform
import signal
import sys
from types import TracebackType

import cv2
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from unlensed.app.common.errors import explain
from unlensed.app.common.log import log_path, start_log
from unlensed.app.ui.widgets.theme import apply_theme
from unlensed.app.ui.window import Window
from unlensed.reconstruction.version import software_version


def make_application() -> QApplication:
    application = QApplication(sys.argv[:1])
    # A repaint needs the interpreter often, and would wait 5 ms each time behind a busy thread.
    sys.setswitchinterval(2e-4)  # any shorter, and a burst's many threads thrash
    # OpenCV's threads spin between calls, on the cores that the reconstruction needs.
    cv2.setNumThreads(1)
    if sys.platform == "win32":  # or the task bar shows it as Python, with Python's icon
        ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID("Unlensed.Unlensed")
    application.setApplicationName("Unlensed")
    application.setDesktopFileName("unlensed")
    apply_theme(application)
    return application


def launch(bench: str | None) -> int:
    application = make_application()
    start_log(rotate=True)
    logging.getLogger(__name__).info("Unlensed %s on %s", software_version(), platform.platform())
    window = Window(bench)

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        logging.getLogger(__name__).error("Unexpected error", exc_info=error)
        window.messages.show_error(
            f"Unexpected error: {explain(error)}. The details are in {log_path()}"
        )

    sys.excepthook = report
    window.show()
    # Closing halts the stage and closes any run. The window's timers let Python see the signal.
    for number in signal.valid_signals():
        if signal.getsignal(number) is signal.default_int_handler:
            signal.signal(number, lambda *_: QTimer.singleShot(0, application.closeAllWindows))
    window.collector.freeze()
    try:
        return application.exec()
    finally:
        window.close()
