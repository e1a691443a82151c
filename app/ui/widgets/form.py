"""A form for any settings model."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Generic, TypeVar, get_origin

from pydantic import BaseModel, TypeAdapter
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QFormLayout, QLabel, QWidget

from unlensed.app.common.errors import explain
from unlensed.app.common.fields import UserField, from_user, user_fields
from unlensed.app.ui.model.wording import wording_of
from unlensed.app.ui.widgets.editors import Editor, Pick, Tick, editor_for
from unlensed.app.ui.widgets.labels import caption, field_label, sentence, tint, with_tip
from unlensed.app.ui.widgets.layouts import Folded, form_layout
from unlensed.app.ui.widgets.theme import MUTED, RED

_Model = TypeVar("_Model", bound=BaseModel)
_PLAIN_WORDS = "wavelength", "wavelengths", "bandwidth", "phases"


class Form(QWidget, Generic[_Model]):
    """An empty field means the default, which it shows in grey. Tables pass through unedited.

    Under each field stands its help or, while it is wrong, what is wrong with it.
    """

    changed = Signal()

    def __init__(
        self,
        model: type[_Model],
        typed: Mapping[str, Any] | None = None,
        *,
        only: Iterable[str] | None = None,
        without: Iterable[str] = (),
        suggestions: Mapping[str, Iterable[str]] | None = None,
        captions: bool = True,
        folds: Mapping[str, Iterable[str]] | None = None,
        in_slices: bool = False,
    ) -> None:
        """Without `captions`, the help shows only when the user points at a field.

        `folds` puts keys under titles, which open for a value or an error. With `in_slices`, it is
        empty until `building` has been run through.
        """
        super().__init__()
        self._model, self._initial, self._has_captions = model, dict(typed or {}), captions
        self._fields = {
            field.key: field
            for field in user_fields(model)
            if get_origin(field.kind) is not dict and (only is None or field.key in only)
            if field.key not in without
        }
        self._wordings = {key: wording_of(model, field) for key, field in self._fields.items()}
        self.editors: dict[str, Editor] = {}
        self.captions: dict[str, QLabel] = {}
        self.errors: dict[str, str] = {}
        self._layouts = dict.fromkeys(self._fields, main := form_layout(self, margin=0))
        self._folds: dict[str, Folded] = {}
        self._hidden: set[str] = set()
        self.building = self._build(main, folds or {}, suggestions or {})
        if not in_slices:
            list(self.building)

    def _build(
        self,
        main: QFormLayout,
        folds: Mapping[str, Iterable[str]],
        suggestions: Mapping[str, Iterable[str]],
    ) -> Iterator[None]:
        for title, keys in folds.items():
            if keys := [key for key in keys if key in self._fields]:
                self._layouts |= dict.fromkeys(keys, form_layout(inside := QWidget(), margin=0))
                self._folds |= dict.fromkeys(keys, Folded(title, inside))
        for key, field in self._fields.items():
            yield
            wording, info = self._wordings[key], self._model.model_fields[field.name]
            layout = self._layouts[key]
            editor = editor_for(field, info, wording, suggestions.get(key))
            self.editors[key] = with_tip(editor, sentence(wording.help))
            editor.setAccessibleName(wording.label)
            if isinstance(editor, Tick):
                layout.addRow(editor)
            else:
                layout.addRow(field_label(wording.label), editor)
            self.captions[key] = caption()
            layout.addRow(self.captions[key])
            if (value := self._initial.pop(key, None)) is not None:
                self.fill(key, value)
            self._show_caption(key)
            editor.changed.connect(lambda field=field: self._check(field))
        for fold in dict.fromkeys(self._folds.values()):
            yield
            main.addRow(fold)

    @property
    def keys_on_show(self) -> list[str]:
        return [key for key in self._fields if key not in self._hidden]

    def label(self, key: str) -> str:
        return self._wordings[key].label

    def fill(self, key: str, value: Any) -> None:
        self.editors[key].put(value)
        self.mark(key, "")
        if key in self._folds and self.editors[key].typed() is not None:
            self._folds[key].set_open(True)

    def suggest(self, key: str, suggestions: Iterable[str]) -> None:
        """For a field that was made with suggestions. Its text stays."""
        editor = self.editors[key]
        assert isinstance(editor, Pick)
        with QSignalBlocker(editor):
            typed = editor.typed()
            editor.clear()
            editor.addItems(list(suggestions))
            editor.put(typed)

    def show_only_if(self, wanted: bool, *keys: str) -> None:
        """A hidden field keeps its text, but counts as empty."""
        for key in (key for key in keys if (key in self._hidden) == wanted):
            self._hidden ^= {key}
            self._layouts[key].setRowVisible(self.editors[key], wanted)
            self._show_caption(key)

    def fill_all(self, typed: Mapping[str, Any]) -> None:
        """Without a signal. Fields that are not named return to their defaults."""
        with QSignalBlocker(self):
            for key in self._fields:
                self.fill(key, typed.get(key))

    def typed(self) -> dict[str, Any]:
        values = {key: self.editors[key].typed() for key in self.keys_on_show}
        return self._initial | {key: value for key, value in values.items() if value is not None}

    def value(self) -> _Model:
        """Raises a `ValueError` that names the field, and shows it there."""
        try:
            return from_user(self._model, self.typed())
        except ValueError as error:
            raise ValueError(self.point_at(str(error)) or str(error)) from None

    def point_at(self, message: str, *, by_words: bool = False) -> str | None:
        """Show a message at any fields whose keys it names. Returns it with their labels.

        `by_words` also takes keys that stand in it as plain words.
        """
        shown = self.keys_on_show
        if (named := re.match(r"(?:--)?([\w-]+): (.*)", message)) and named[1] in shown:
            self.mark(named[1], fault := _with_unit(self._fields[named[1]], named[2]))
            return f"{self.label(named[1])}: {fault}"
        if missing := re.match(r"([\w, ]+) (?:is|are) missing$", message):
            keys = [key for key in missing[1].split(", ") if key in shown]
            for key in keys:
                self.mark(key, "this is needed")
            return f"fill in {', '.join(f'“{self.label(x)}”' for x in keys)}" if keys else None
        if by_words and (keys := [x for x in re.findall(r"\w+", message) if x in shown]):
            terse = {key: f"“{self.label(key)}”" for key in keys if key not in _PLAIN_WORDS}
            message = re.sub(r"\w+", lambda word: terse.get(word[0], word[0]), message)
            self.mark(keys[0], message)
            return message
        options = {f"--{key.replace('_', '-')}": key for key in shown}
        if not (keys := [options[x] for x in re.findall(r"--[\w-]+", message) if x in options]):
            return None
        message = re.sub(r"such as --[\w-]+ ", "such as ", message)
        message = re.sub(
            r"--[\w-]+",
            lambda found: self.label(options[found[0]]) if found[0] in options else found[0],
            message,
        )
        for key in dict.fromkeys(keys):
            self.mark(key, message if key == keys[0] else "this too")
        return message

    def clear_errors(self) -> None:
        for key in list(self.errors):
            self.mark(key, "")

    def _check(self, field: UserField) -> None:
        info, fault = self._model.model_fields[field.name], ""
        if (typed := self.editors[field.key].typed()) is not None:
            kind: Any = Annotated[info.annotation, None, *info.metadata]
            try:
                TypeAdapter(kind).validate_python(field.parse(typed))
            except ValueError as error:
                fault = _with_unit(field, explain(error))
        self.mark(field.key, fault)
        self.changed.emit()

    def mark(self, key: str, fault: str) -> None:
        """Show what is wrong with a field, until it is changed."""
        if fault == self.errors.get(key, ""):
            return
        if fault:
            self.errors[key] = fault
            if key in self._folds:
                self._folds[key].set_open(True)
        else:
            del self.errors[key]
        self.editors[key].setStyleSheet(
            fault and f"QLineEdit, QComboBox {{ border: 1px solid {RED} }}"
        )
        self._show_caption(key)

    def _show_caption(self, key: str) -> None:
        fault, label = self.errors.get(key), self.captions[key]
        text = sentence(fault or (self._wordings[key].help if self._has_captions else ""))
        label.setText(text)
        tint(label, RED if fault else MUTED)
        self._layouts[key].setRowVisible(label, bool(text) and key not in self._hidden)


def _with_unit(field: UserField, fault: str) -> str:
    """A model states its bounds as bare numbers."""
    bound = re.fullmatch(r"(must be (?:greater|less) than(?: or equal to)?) ([-+.\de]+)", fault)
    if not (bound and field.quantity and float(bound[2])):
        return fault
    return f"{bound[1]} {field.quantity.format(float(bound[2]))}"
