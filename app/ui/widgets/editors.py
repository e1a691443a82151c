"""An input that suits each kind of setting. All of them give and take what a user would type."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSpinBox

from unlensed.app.common.fields import UserField
from unlensed.app.ui.model.wording import Wording, choice_in_words
from unlensed.app.ui.widgets.controls import Choice, Entry
from unlensed.app.ui.widgets.file_dialogs import FILE, FOLDER, choose
from unlensed.app.ui.widgets.theme import MUTED, icon

_LARGEST_COUNT = 2**31 - 1


class Tick(QCheckBox):
    changed = Signal()

    def __init__(self, field: UserField, wording: Wording) -> None:
        super().__init__(wording.label)
        self._default = bool(field.default)
        self.put(None)
        self.toggled.connect(self.changed)

    def put(self, value: Any) -> None:
        self.setChecked(self._default if value is None else bool(value))

    def typed(self) -> bool | None:
        return None if self.isChecked() == self._default else self.isChecked()


class Count(QSpinBox):
    changed = Signal()

    def __init__(self, field: UserField, info: FieldInfo, unit: str) -> None:
        super().__init__(suffix=unit and f" {unit}")
        self._default: int = field.default
        bounds = {
            name: getattr(each, name)
            for each in info.metadata
            for name in ("ge", "gt", "le")
            if hasattr(each, name)
        }
        least = bounds.get("ge", bounds.get("gt", -1) + 1)
        self.setRange(int(least), int(min(bounds.get("le", _LARGEST_COUNT), _LARGEST_COUNT)))
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumWidth(1)
        self.put(None)
        self.valueChanged.connect(self.changed)

    def put(self, value: Any) -> None:
        self.setValue(self._default if value in (None, "") else int(value))

    def typed(self) -> int | None:
        self.interpretText()
        return None if self.value() == self._default else self.value()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling a page must not change what passes under the pointer."""
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()


class Pick(Choice):
    """One of a setting's choices or, with suggestions, any text."""

    changed = Signal()

    def __init__(self, field: UserField, suggestions: Iterable[str] | None) -> None:
        super().__init__()
        self._default = "" if field.default is None else str(field.default)
        self.setEditable(not field.choices)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        if not self._default:  # the user has to make the choice, or leave it open
            self.addItem("" if suggestions is not None else _EMPTY[field.required], "")
        for choice in field.choices or suggestions or ():
            self.addItem(choice_in_words(choice) if field.choices else choice, choice)
        if entry := self.lineEdit():
            entry.setPlaceholderText("required" if field.required else "optional")
        self.put(None)
        self.currentTextChanged.connect(self.changed)

    def put(self, value: Any) -> None:
        text = self._default if value in (None, "") else str(value)
        if self.isEditable():
            self.setCurrentText(text)
        else:
            self.setCurrentIndex(max(self.findData(text), 0))

    def typed(self) -> str | None:
        text: str = self.currentText().strip() if self.isEditable() else self.currentData()
        return None if text in ("", self._default) else text


class Text(Entry):
    changed = Signal()

    def __init__(self, field: UserField, wording: Wording) -> None:
        super().__init__(unit=wording.unit if field.quantity else "")
        default = "" if field.default in (None, ()) else str(field.format(field.default))
        self.setPlaceholderText(default or ("required" if field.required else wording.empty))
        self.entered.connect(self.changed)
        if field.kind is Path:
            mode = FOLDER if field.key in ("folder", "adapters") else FILE
            browse = self.addAction(
                icon("folder-open-outline", MUTED), QLineEdit.ActionPosition.TrailingPosition
            )
            browse.setToolTip("Browse…")
            browse.triggered.connect(lambda: choose(self, wording.label, mode, self._take_path))

    def put(self, value: Any) -> None:
        self.setText("" if value is None else str(value))

    def typed(self) -> str | None:
        return self.text_with_unit() or None

    def _take_path(self, paths: list[Path]) -> None:
        self.put(paths[0])
        self.changed.emit()


Editor = Tick | Count | Pick | Text
_EMPTY = {True: "choose…", False: "automatic"}


def editor_for(
    field: UserField, info: FieldInfo, wording: Wording, suggestions: Iterable[str] | None
) -> Editor:
    if field.kind is bool:
        return Tick(field, wording)
    if field.choices or suggestions is not None:
        return Pick(field, suggestions)
    if field.kind is int and isinstance(field.default, int):
        return Count(field, info, wording.unit)
    return Text(field, wording)
