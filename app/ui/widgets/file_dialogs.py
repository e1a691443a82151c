"""File dialogs that are not modal, so that Stop stays in reach."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from unlensed.app.storage.files import nearest_existing

FOLDER = QFileDialog.FileMode.Directory
FILE = QFileDialog.FileMode.ExistingFile
FILES = QFileDialog.FileMode.ExistingFiles
NEW_FILE = QFileDialog.FileMode.AnyFile


def with_suffix(path: Path, suffix: str, others: Iterable[str] = ()) -> Path:
    """Unless the user has typed it, or one of the others."""
    has_one = path.name.lower().endswith((suffix, *others))
    return path if has_one else path.with_name(path.name + suffix)


def choose(
    parent: QWidget,
    title: str,
    mode: QFileDialog.FileMode,
    chosen: Callable[[list[Path]], object],
    start: str = "",
    kinds: str = "",
) -> None:
    with suppress(FileNotFoundError):  # the folder of runs is not there until the first run
        if start and mode == NEW_FILE:
            start = str(nearest_existing(Path(start).parent) / Path(start).name)
        elif start:
            start = str(nearest_existing(Path(start)))
    dialog = QFileDialog(parent.window(), title, start, kinds)
    dialog.setFileMode(mode)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly, mode == FOLDER)
    if mode == NEW_FILE:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)  # nothing is ever replaced
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.filesSelected.connect(lambda names: chosen([Path(name) for name in names]))
    dialog.show()
