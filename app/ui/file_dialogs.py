"""File dialogs that are not modal, so that Stop stays in reach."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

FOLDER, FILE, FILES = (
    QFileDialog.FileMode.Directory,
    QFileDialog.FileMode.ExistingFile,
    QFileDialog.FileMode.ExistingFiles,
)


def choose(
    parent: QWidget,
    title: str,
    mode: QFileDialog.FileMode,
    chosen: Callable[[list[Path]], object],
    start: str = "",
    kinds: str = "",
) -> None:
    dialog = QFileDialog(parent.window(), title, start, kinds)
    dialog.setFileMode(mode)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly, mode == FOLDER)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.filesSelected.connect(lambda names: chosen([Path(name) for name in names]))
    dialog.show()
