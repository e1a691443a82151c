"""A camera's GenICam features, by name. No node outlives a call: a stale one crashes Python."""

from collections.abc import Iterator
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


class Nodes:
    def __init__(self, node_map: Any) -> None:
        self._map = node_map

    def get(self, name: str, default: Any = None) -> Any:
        return self._node(name).value if self.readable(name) else default

    def readable(self, name: str) -> bool:
        return (node := self._node(name)) is not None and bool(genapi.is_readable(node))

    def writable(self, name: str) -> bool:
        return (node := self._node(name)) is not None and bool(genapi.is_writable(node))

    def span(self, name: str) -> Any:
        """The least and the most, or None if the camera has no such number."""
        node = self._node(name) if self.readable(name) else None
        return (node.min, node.max) if isinstance(node, genapi.IInteger | genapi.IFloat) else None

    def choices(self, name: str) -> tuple[str, ...]:
        return tuple(self._node(name).symbolics) if self.readable(name) else ()

    def offer(self, name: str, value: Any) -> bool:
        """Set a feature if the camera has it, and snap a number down to the nearest it takes."""
        if not self.writable(name):
            return False
        node = self._node(name)
        if isinstance(node, genapi.IEnumeration) and value not in node.symbolics:
            return False
        if isinstance(node, genapi.IInteger | genapi.IFloat):
            value = min(max(value, node.min), node.max)
        if isinstance(node, genapi.IInteger):
            value = int(value) - (int(value) - node.min) % node.inc
        node.value = value
        return True

    def execute(self, name: str) -> None:
        self._node(name).execute()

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
        elif isinstance(node, genapi.IBoolean):
            node.value = text.lower() in ("true", "1", "on")
        elif isinstance(node, genapi.IInteger | genapi.IFloat):
            try:  # the library would read 1,5 as 1
                node.value = int(text) if isinstance(node, genapi.IInteger) else float(text)
            except ValueError:
                raise DeviceError(f"{name} takes a plain number, not {text!r}") from None
        else:
            node.value = text

    def _node(self, name: str) -> Any:
        return self._map.get_node(name) if self._map.has_node(name) else None
