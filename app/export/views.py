"""What figures and movies show: one channel in a colour map, or three as colour."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import cv2
import numpy as np

from unlensed.app.common.channels import Channel
from unlensed.app.common.fields import plain_key
from unlensed.app.common.pictures import (
    ColourMap,
    colour_table,
    colours_last,
    display_levels,
    look_of,
    round_length_um,
    to_shades,
)
from unlensed.app.common.quantities import LENGTH
from unlensed.app.common.series import Series
from unlensed.app.export.settings import ExportSettings
from unlensed.drivers.camera.protocol import Region
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.phase import optical_path_nm, remove_tilt, unwrap

_USUAL_PANELS = 3
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Panel:
    channel: Channel
    part: slice
    """Its planes in a frame."""
    derive: Callable[[np.ndarray], np.ndarray] | None = None
    colours: ColourMap | None = None
    levels: tuple[float, float] | None = None
    """As the user chose them, like the colours."""

    @property
    def is_colour(self) -> bool:
        return bool(self.part.stop - self.part.start == len(COLOURS))

    def of(self, frame: np.ndarray) -> np.ndarray:
        image = np.ascontiguousarray(colours_last(frame[self.part]), np.float32)
        return self.derive(image) if self.derive else image

    def look(self, image: np.ndarray) -> tuple[ColourMap, tuple[float, float]]:
        """The colour map and the levels for this image."""
        own = self.channel.levels or display_levels(image)
        if self.channel.from_zero and not self.channel.levels:
            own = 0, max(own[1], 1e-9)
        return look_of(own, self.colours, self.levels, wrapped=self.channel.wrapped)

    def painted(
        self, image: np.ndarray, colours: ColourMap, levels: tuple[float, float]
    ) -> np.ndarray:
        """As RGB bytes."""
        shades = to_shades(image, levels, linear_light=self.channel.linear_light)
        table = colour_table(colours)[:, None]
        return shades if self.is_colour else cv2.applyColorMap(shades, table)


def panels_on_offer(channels: Sequence[Channel]) -> list[Panel]:
    """Any colour picture, each channel, and then what follows from a phase."""
    names = [channel.name for channel in channels]
    panels = [
        Panel(channels[at].model_copy(update={"name": "colour"}), slice(at, at + len(COLOURS)))
        for at in range(len(names))
        if tuple(names[at : at + len(COLOURS)]) == COLOURS
    ]
    plain = [Panel(channel, slice(at, at + 1)) for at, channel in enumerate(channels)]
    derived = (each for panel in plain for each in _from_phase(panel))
    known = set(map(plain_key, names))
    return [*panels, *plain, *(x for x in derived if plain_key(x.channel.name) not in known)]


def views_of(series: Series, settings: ExportSettings) -> list[Panel]:
    """The panels that the settings ask for, each with its colours and levels."""
    offered = panels_on_offer(series.channels)
    panels = [x for name in settings.names for x in _named(name, offered)] or _usual(offered)
    colours = _for_each(settings.colour_maps, len(panels), "colours")
    spans = _for_each(settings.spans, len(panels), "levels")
    return [
        replace(panel, colours=colour_map, levels=levels)
        for panel, colour_map, levels in zip(panels, colours, spans, strict=True)
    ]


def cropped(series: Series, crop: Region | None) -> Series:
    """By default to the part that holds the object."""
    height, width = series.size
    if not crop:
        rows, columns = series.grid.object_px or series.size
        crop = Region(width=min(columns, width), height=min(rows, height), centred=True)
    if not (placed := crop.placed_in(width, height)):
        raise ValueError(f"crop: {crop} leaves the {width} × {height} picture")
    return replace(
        series,
        read=lambda: (frame[:, *placed.slices] for frame in series.read()),
        size=(crop.height, crop.width),
    )


def scale_bar(series: Series, length_um: float | None) -> tuple[float, str]:
    """Its length in micrometres, and its label."""
    width_um = series.size[1] * series.grid.step
    if length_um and not series.grid.pitch_um:
        raise ValueError("scale_bar: these pixels have no size; give their pitch")
    if length_um and length_um > 0.9 * width_um:
        raise ValueError(f"scale_bar: the picture is only {LENGTH.format(width_um, 3)} wide")
    length_um = length_um or round_length_um(width_um / 4)
    return length_um, LENGTH.format(length_um) if series.grid.pitch_um else f"{length_um:g} px"


def _usual(offered: Sequence[Panel]) -> list[Panel]:
    stored = [panel for panel in offered if not panel.derive]
    return stored[: 1 if stored[0].is_colour else _USUAL_PANELS]


def _named(name: str, offered: Sequence[Panel]) -> list[Panel]:
    """The one of this name or, as for `phase` of a colour result, that of each colour."""
    for keys in ([name], [f"{name} {colour}" for colour in COLOURS]):
        if found := [x for x in offered if plain_key(x.channel.name) in map(plain_key, keys)]:
            return found
    known = ", ".join(panel.channel.name for panel in offered)
    raise ValueError(f"there is no channel {name}; choose from {known}")


def _from_phase(panel: Panel) -> Iterator[Panel]:
    channel = panel.channel
    if channel.wrapped:
        flat = Channel(name=f"unwrapped {channel.name}", unit=channel.unit)
        yield Panel(flat, panel.part, lambda phase: remove_tilt(unwrap(phase)))
    if channel.unit == "rad" and (wavelength_um := channel.wavelength_um):
        path = Channel(name=channel.name.replace("phase", "optical path"), unit="nm")
        yield Panel(path, panel.part, partial(optical_path_nm, wavelength_um=wavelength_um))


def _for_each(items: Sequence[_Item | None], count: int, key: str) -> Sequence[_Item | None]:
    if len(items) not in (0, 1, count):
        raise ValueError(f"{key}: give one for all panels, or one for each of the {count}")
    return items if len(items) == count else [items[0] if items else None] * count
