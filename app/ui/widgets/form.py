"""A form for any settings model."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar, get_origin

from pydantic import BaseModel
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QStyle, QWidget

from unlensed.app.common.fields import UserField, from_user, user_fields
from unlensed.app.ui.widgets.controls import Entry, form_layout
from unlensed.app.ui.widgets.file_dialogs import FILE, FOLDER, choose

_Model = TypeVar("_Model", bound=BaseModel)
_LABELS = {"psf": "PSF", "r1": "r1"}


class Form(QWidget, Generic[_Model]):
    """An empty field means the default, which it shows in grey. Tables pass through unedited."""

    changed = Signal()

    def __init__(
        self,
        model: type[_Model],
        typed: Mapping[str, Any] | None = None,
        *,
        only: Iterable[str] | None = None,
        suggestions: Mapping[str, Iterable[str]] | None = None,
    ) -> None:
        super().__init__()
        self._model, self._initial = model, dict(typed or {})
        self._fields = [
            field
            for field in user_fields(model)
            if get_origin(field.kind) is not dict and (only is None or field.key in only)
        ]
        self.editors: dict[str, QWidget] = {}
        self._layout = layout = form_layout(self, margin=0)
        self._hidden: set[str] = set()
        for field in self._fields:
            editor = self._editor(field, (suggestions or {}).get(field.key))
            example = field.quantity and field.quantity.example
            editor.setToolTip(
                f"{field.help}, such as {example}"
                if example and "such as" not in field.help and "," in example
                else field.help
            )
            self.editors[field.key] = editor
            layout.addRow(
                _LABELS.get(field.key) or field.key.replace("_", " ").capitalize(), editor
            )
            if (value := self._initial.pop(field.key, None)) is not None:
                self.fill(field.key, value)

    def fill(self, key: str, value: Any) -> None:
        editor = self.editors[key]
        text = str(value)
        if isinstance(editor, QCheckBox):
            editor.setChecked(bool(value))
        elif isinstance(editor, QComboBox):
            editor.setCurrentText(text)
        elif isinstance(editor, QLineEdit):
            editor.setText(text)

    def show_only_if(self, wanted: bool, *keys: str) -> None:
        """A hidden field keeps its text, but counts as empty."""
        for key in keys:
            self._layout.setRowVisible(self.editors[key], wanted)
        self._hidden = self._hidden - set(keys) if wanted else self._hidden | set(keys)

    def fill_all(self, typed: Mapping[str, Any]) -> None:
        """Without a signal. Fields that are not named return to their defaults."""
        with QSignalBlocker(self):
            for field in self._fields:
                plain = field.kind is bool or field.choices
                self.fill(field.key, typed.get(field.key, field.default or "" if plain else ""))

    def typed(self) -> dict[str, Any]:
        values = dict(self._initial)
        for field in (field for field in self._fields if field.key not in self._hidden):
            editor, value = self.editors[field.key], None
            if isinstance(editor, QCheckBox):
                if editor.isChecked() != field.default:
                    values[field.key] = editor.isChecked()
                continue
            if isinstance(editor, QComboBox):
                value = editor.currentText().strip()
            elif isinstance(editor, QLineEdit):
                value = editor.text().strip()
            if value and value != field.default:
                values[field.key] = value
        return values

    def value(self) -> _Model:
        """Raises a `ValueError` that names the field."""
        return from_user(self._model, self.typed())

    def _editor(self, field: UserField, suggestions: Iterable[str] | None) -> QWidget:
        if field.kind is bool:
            box = QCheckBox()
            box.setChecked(field.default)
            box.toggled.connect(self.changed)
            return box
        if field.choices or suggestions is not None:
            combo = QComboBox()
            combo.setEditable(not field.choices)
            # With no default, the user has to make the choice.
            combo.addItems(
                [*([] if field.default else [""]), *(field.choices or suggestions or ())]
            )
            combo.setCurrentText(field.default or "")
            combo.currentTextChanged.connect(self.changed)
            return combo
        entry = Entry()
        default = "" if field.default in (None, ()) else field.format(field.default)
        entry.setPlaceholderText(
            str(default) or field.help or ("required" if field.required else "")
        )
        entry.entered.connect(self.changed)
        if field.kind is Path:
            icon = self.style().standardIcon(QStyle.StandardPixmap.SP_DirOpenIcon)
            action = entry.addAction(icon, QLineEdit.ActionPosition.TrailingPosition)
            action.triggered.connect(lambda: self._browse(field))
        return entry

    def _browse(self, field: UserField) -> None:
        def chosen(paths: list[Path]) -> None:
            self.fill(field.key, paths[0])
            self.changed.emit()

        choose(self, field.help, FOLDER if field.key in ("folder", "adapters") else FILE, chosen)
