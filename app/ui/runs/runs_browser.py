"""The runs in a folder and their results, with thumbnails, status and notes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPixmap, QShowEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from unlensed.app.common.errors import explain
from unlensed.app.common.pictures import reduced, side_by_side
from unlensed.app.common.quantities import counted
from unlensed.app.modalities.modality import modality_named
from unlensed.app.processing.results import SavedResult
from unlensed.app.runs.manifest import read_manifest
from unlensed.app.ui.model.saved import Listed, about_result, runs_and_results
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.file_dialogs import FOLDER, choose
from unlensed.app.ui.widgets.labels import OneLine
from unlensed.app.ui.widgets.layouts import row
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.ui.widgets.theme import ACCENT
from unlensed.drivers.image_files import list_images
from unlensed.reconstruction.core.pixels import one_channel

_THUMBNAIL_PX, _THUMBNAIL_SPAN_PX = 72, 1024
_PATH = Qt.ItemDataRole.UserRole


@dataclass(frozen=True)
class _Summary:
    text: str
    whole: bool = False
    thumbnail: np.ndarray | None = None


class RunsBrowser(QWidget):
    chosen = Signal(object)

    def __init__(self, tasks: Tasks, runs_folder: Callable[[], Path]) -> None:
        super().__init__()
        self._tasks, self._runs_folder, self._scan = tasks, runs_folder, 0
        self._folder: Path | None = None
        self._known: dict[Listed, _Summary] = {}
        self.search = QLineEdit(placeholderText="Search names, samples and notes")
        self.runs = QListWidget()
        self.where = OneLine()
        self.runs.setIconSize(QSize(_THUMBNAIL_PX, _THUMBNAIL_PX))
        self.runs.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.runs.setSpacing(2)
        other = button(
            "Folder…",
            "Browse another folder",
            lambda: choose(self, "A folder of runs", FOLDER, self._browse),
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 4, 2, 2)
        for widget in (row(self.search, other), self.runs, self.where):
            layout.addWidget(widget)
        self.search.textChanged.connect(self._filter)
        for signal in (self.runs.itemClicked, self.runs.itemActivated):
            signal.connect(lambda item: self.chosen.emit([item.data(_PATH)]))

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def refresh(self) -> None:
        if not self.isVisible():
            return
        folder = self._folder or self._runs_folder()
        self._scan = scan = self._scan + 1

        def show(found: list[Listed]) -> None:
            if scan == self._scan:
                self.runs.clear()
                results = sum(each.is_result for each in found)
                also = f" and {counted(results, 'result')}" if results else ""
                self.where.setText(f"{counted(len(found) - results, 'run')}{also} in {folder}")
                for each in found:
                    item = QListWidgetItem(each.path.name, self.runs)
                    item.setData(_PATH, each.path)
                    item.setSizeHint(QSize(1, _THUMBNAIL_PX + 4))
                self._describe(scan, found, 0)

        self._tasks.run(lambda: runs_and_results(folder), show, owner=self)

    def _browse(self, paths: list[Path]) -> None:
        self._folder = paths[0]
        self.refresh()

    def _describe(self, scan: int, found: list[Listed], index: int) -> None:
        """One by one, the newest first, so that the list is usable at once."""
        if scan != self._scan or index == len(found):
            return
        key = found[index]

        def show(summary: _Summary) -> None:
            self._known[key] = summary
            if scan == self._scan:
                item = self.runs.item(index)
                item.setText(f"{'↳ ' * key.is_result}{key.path.name}\n{summary.text}")
                if not summary.whole:
                    item.setForeground(QColor(ACCENT))
                if (grey := summary.thumbnail) is not None:
                    height, width = grey.shape
                    item.setIcon(
                        QPixmap.fromImage(
                            QImage(grey.data, width, height, width, QImage.Format.Format_Grayscale8)
                        )
                    )
                item.setHidden(not self._matches(item))
                self._describe(scan, found, index + 1)

        summarise = _result_summary if key.is_result else _summary
        self._tasks.run(lambda: self._known.get(key) or summarise(key.path), show, owner=self)

    def _matches(self, item: QListWidgetItem) -> bool:
        return all(word in item.text().casefold() for word in self.search.text().casefold().split())

    def _filter(self) -> None:
        for item in map(self.runs.item, range(self.runs.count())):
            item.setHidden(not self._matches(item))


def _result_summary(folder: Path) -> _Summary:
    try:
        saved = SavedResult.open(folder)
        preview = one_channel(list_images(folder / "preview.png")[0].read())
    except (ValueError, OSError) as error:
        return _Summary(f"Unreadable\n{explain(error)}")
    thumbnail = side_by_side([reduced(preview[:, : len(preview)], _THUMBNAIL_PX)], _THUMBNAIL_PX)
    return _Summary(about_result(saved), True, thumbnail)


def _summary(folder: Path) -> _Summary:
    try:
        manifest, thumbnail = read_manifest(folder), None
        display = modality_named(manifest.bench.setup.modality).display
        if manifest.frames:
            pixels = list_images(folder / manifest.frames[0].file)[0].read()
            # Fringes need a close view.
            span = _THUMBNAIL_SPAN_PX if display.on_sensor else max(pixels.shape)
            top, left = (max(n - span, 0) // 2 for n in pixels.shape[:2])
            middle = reduced(
                one_channel(pixels[top : top + span, left : left + span]), _THUMBNAIL_PX
            )
            thumbnail = side_by_side([middle], _THUMBNAIL_PX)
    except (ValueError, OSError) as error:
        return _Summary(f"Unreadable\n{explain(error)}")
    kind = f"{display.tag}, " if display.tag else ""
    words = (manifest.plan.sample, manifest.plan.notes or manifest.message)
    lines = [
        f"{kind}{manifest.status}, {counted(len(manifest.frames), 'frame')}",
        *(" ".join(each.split())[:1000] for each in words),
    ]
    return _Summary("\n".join(filter(None, lines)), manifest.status == "complete", thumbnail)
