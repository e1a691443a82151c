"""A camera's GenICam features, by name. No node outlives a call: a stale one crashes Python."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from genicam import genapi

from unlensed.drivers.camera.protocol import Feature
from unlensed.drivers.device import DeviceError

_KINDS = {
    genapi.IInteger: "integer",
    genapi.IFloat: "float",
    genapi.IBoolean: "boolean",
    genapi.IEnumeration: "enumeration",
    genapi.IString: "string",
    genapi.ICommand: "command",
}
_RESTORING_PASSES = 4

_Selection = tuple[tuple[str, Any], ...]


class Nodes:
    """Remembers what each feature was before it was first set, so that `restore` can undo all."""

    def __init__(self, node_map: Any) -> None:
        self._map = node_map
        self._found: dict[tuple[str, _Selection], Any] = {}
        self.chosen: set[str] = set()
        """The features that the user has set by name."""

    def get(self, name: str, default: Any = None) -> Any:
        return self._node(name).value if self.readable(name) else default

    def readable(self, name: str) -> bool:
        return (node := self._node(name)) is not None and bool(genapi.is_readable(node))

    def writable(self, name: str) -> bool:
        return (node := self._node(name)) is not None and bool(genapi.is_writable(node))

    def first(self, *names: str) -> str:
        """Of a feature's spellings, the one that this camera has; otherwise the first."""
        return next(filter(self.readable, names), names[0])

    def span(self, name: str) -> Any:
        """The least and the most, or None if the camera has no such number."""
        node = self._node(name) if self.readable(name) else None
        return (node.min, node.max) if isinstance(node, genapi.IInteger | genapi.IFloat) else None

    def unit(self, name: str) -> str:
        return str(self._node(name).unit).strip() if self.span(name) else ""

    def choices(self, name: str) -> tuple[str, ...]:
        return tuple(getattr(self._node(name), "symbolics", ())) if self.readable(name) else ()

    def offer(self, name: str, value: Any) -> bool:
        """Set a feature if the camera has it, and snap a number down to the nearest it takes."""
        if self.get(name) == value:
            return True
        if not self.writable(name):
            return False
        node = self._node(name)
        if isinstance(node, genapi.IEnumeration) and value not in node.symbolics:
            return False
        if isinstance(node, genapi.IInteger | genapi.IFloat):
            value = min(max(value, node.min), node.max)
        if isinstance(node, genapi.IInteger):
            value = int(value) - (int(value) - node.min) % node.inc
        self.remember(name)
        node.value = value
        return True

    @contextmanager
    def holding(self, name: str, value: Any) -> Iterator[None]:
        """A feature, such as a selector, at another value for a while, if it can be."""
        before = self.get(name)
        changed = before != value and self.offer(name, value)
        try:
            yield
        finally:
            if changed:
                self.offer(name, before)

    def execute(self, name: str) -> None:
        self._node(name).execute()

    def is_done(self, name: str) -> bool:
        return bool(self._node(name).is_done())

    def forget_cached(self, name: str) -> None:
        """After the producer has changed a feature behind GenApi's back."""
        nodes = [self._node(name).node]
        while nodes:  # down to its register
            (node := nodes.pop()).invalidate_node()
            nodes += [getattr(child, "node", child) for child in node.children]

    def features(self, category: str = "Root") -> Iterator[Feature]:
        for node in self._node(category).features:
            name = node.node.name
            if isinstance(node, genapi.ICategory):
                yield from self.features(name)
            elif type(node) in _KINDS and genapi.is_available(node):
                kind, hint = _KINDS[type(node)], node.node.tooltip or node.node.description
                try:
                    value = "" if kind == "command" else str(self.get(name, ""))
                except genapi.GenericException:  # some cameras list features they cannot read
                    continue
                choices = self.choices(name) if kind == "enumeration" else ()
                yield Feature(name, category, kind, value, self.writable(name), choices, hint)

    def set_from_text(self, name: str, text: str) -> None:
        if not self.writable(name):
            raise DeviceError(f"the camera has no writable feature {name}")
        node = self._node(name)
        if isinstance(node, genapi.ICommand):
            node.execute()
            return
        self.remember(name)
        if isinstance(node, genapi.IBoolean):
            node.value = text.lower() in ("true", "1", "on")
        elif isinstance(node, genapi.IInteger | genapi.IFloat):
            try:  # the library would read 1,5 as 1
                node.value = int(text) if isinstance(node, genapi.IInteger) else float(text)
            except ValueError:
                raise DeviceError(f"{name} takes a plain number, not {text!r}") from None
        else:
            node.value = text
        self.chosen.add(name)

    def remember(self, *names: str) -> None:
        """Also for features that change by themselves when another is set."""
        for name in filter(self.readable, names):
            selectors = (each.node.name for each in self._node(name).node.selecting_features)
            key = name, tuple((selector, self.get(selector)) for selector in selectors)
            if key not in self._found:
                self._found[key] = self.get(name)

    def restore(self) -> list[str]:
        """Returns the features that refused. One may bound or lock another, hence the passes."""
        for _ in range(_RESTORING_PASSES):
            found = reversed(list(self._found.items()))
            wrong = [
                name for (name, under), value in found if not self._is_back(name, under, value)
            ]
            if not wrong:
                break
        return wrong

    def _is_back(self, name: str, selection: _Selection, value: Any) -> bool:
        """If not, try to put it back. What is locked, as under an automatic mode, is moot."""
        with suppress(genapi.GenericException), ExitStack() as selected:
            for selector, entry in selection:
                selected.enter_context(self.holding(selector, entry))
            now = self.get(name, value)
            if now == value or (isinstance(now, float) and math.isclose(now, value, rel_tol=1e-4)):
                return True
            if not self.writable(name):
                return True
            self._node(name).value = value
        return False

    def _node(self, name: str) -> Any:
        return (
            self._map.get_node(name) if self._map is not None and self._map.has_node(name) else None
        )
