"""Settings models as users see them. Profiles, command options and forms all derive from this."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from unlensed.app.common.errors import explain
from unlensed.app.common.quantities import NUMBER, Quantity, split_name

_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class UserField:
    name: str
    """In Python, such as `pitch_um`."""
    key: str
    """As typed, such as `pitch`."""
    kind: Any
    """The type, less any `| None`."""
    quantity: Quantity | None
    required: bool
    default: Any
    help: str
    title: str = ""
    """Its label in forms, if its model gives one."""

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(map(str, get_args(self.kind))) if get_origin(self.kind) is Literal else ()

    @property
    def is_list(self) -> bool:
        return get_origin(self.kind) is tuple

    def parse(self, typed: Any) -> Any:
        if self.is_list:
            items = typed if isinstance(typed, list | tuple) else [typed]
            lists = map((self.quantity or NUMBER).parse_list, map(str, items))
            return tuple(chain.from_iterable(lists))
        if self.quantity:
            return self.quantity.parse(typed)
        if not isinstance(typed, str):
            return typed
        if self.kind is float:
            return NUMBER.parse(typed)
        if self.kind is Path:
            if not typed.isprintable():
                raise ValueError(
                    "a backslash was read as an escape; put the path in 'single quotes'"
                )
            return Path(typed.strip()).expanduser()
        options = get_args(self.kind) if self.choices else ()
        spellings = {str(option).lower(): option for option in options}
        return spellings.get(typed.strip().lower(), typed.strip())

    def format(self, value: Any) -> Any:
        """The inverse of `parse`, for a value as JSON holds it."""
        if self.is_list:
            return ", ".join(map((self.quantity or NUMBER).format, value))
        if self.kind is int:
            return value
        return self.quantity.format(value) if self.quantity else value


def user_fields(model: type[BaseModel]) -> list[UserField]:
    found = []
    for name, info in model.model_fields.items():
        kind = info.annotation
        if get_origin(kind) in (Union, UnionType):
            kinds = [each for each in get_args(kind) if each is not NoneType]
            kind = kinds[0] if len(kinds) == 1 else kind
        key, quantity = split_name(name)
        default = None if info.is_required() else info.default
        words = info.description or "", info.title or ""
        found.append(UserField(name, key, kind, quantity, info.is_required(), default, *words))
    return found


def from_user(model: type[_Model], typed: Mapping[str, Any]) -> _Model:
    """Settings from what a user typed. Raises a one-line `ValueError` that names the key."""
    return validated(model, typed_values(model, typed))


def typed_values(model: type[BaseModel], typed: Mapping[str, Any]) -> dict[str, Any]:
    """What a user typed, as values under the model's own names."""
    fields = {field.key: field for field in user_fields(model)}
    values: dict[str, Any] = {}
    for spelled, value in typed.items():
        key = plain_key(spelled)
        if key not in fields and key not in model.model_fields:
            raise ValueError(unknown_key(spelled, list(fields)))
        name = fields[key].name if key in fields else key
        if name in values:
            raise ValueError(f"{spelled} is given twice")
        try:
            # A name that ends in its unit, as in Python, takes a bare number.
            values[name] = fields[key].parse(value) if key in fields else value
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    return values


def validated(model: type[_Model], values: Mapping[str, Any]) -> _Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise ValueError(explain(error)) from None


def to_user(settings: BaseModel) -> dict[str, Any]:
    """The values that were set, spelled as `from_user` reads them."""
    values = settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    fields = user_fields(type(settings))
    return {field.key: field.format(values[field.name]) for field in fields if field.name in values}


def plain_key(spelled: str) -> str:
    return spelled.strip().lower().replace("-", "_").replace(" ", "_")


def unknown_key(spelled: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(plain_key(spelled), known, 1):
        return f"unknown key {spelled!r}; did you mean {close[0]!r}?"
    return f"unknown key {spelled!r}; the keys here are {', '.join(known) or 'none'}"
