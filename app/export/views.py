"""What figures and movies show: one channel in a colour map, or three as colour."""

from dataclasses import dataclass

import cv2
import numpy as np

from unlensed.app.common.channels import Channel
from unlensed.app.common.fields import plain_key
from unlensed.app.common.pictures import (
    WRAPPED_LEVELS,
    ColourMap,
    colour_table,
    colours_last,
    display_levels,
    round_length_um,
    to_bytes,
)
from unlensed.app.common.quantities import LENGTH
from unlensed.app.common.series import Series
from unlensed.app.export.settings import ExportSettings
from unlensed.drivers.light.protocol import COLOURS


@dataclass(frozen=True)
class Panel:
    channel: Channel
    part: slice
    colours: ColourMap

    @property
    def is_colour(self) -> bool:
        return self.part == slice(None)

    def of(self, frame: np.ndarray) -> np.ndarray:
        return colours_last(frame[self.part]).astype(np.float32, copy=False)

    def levels(self, image: np.ndarray) -> tuple[float, float]:
        cyclic = self.channel.wrapped and self.colours == "cyclic"
        return WRAPPED_LEVELS if cyclic else display_levels(image)

    def painted(self, image: np.ndarray, levels: tuple[float, float]) -> np.ndarray:
        """As RGB bytes."""
        shades = to_bytes(image, levels)
        table = colour_table(self.colours)[:, None]
        return shades if self.is_colour else cv2.applyColorMap(shades, table)


def views_of(series: Series, settings: ExportSettings) -> list[Panel]:
    if tuple(series.names) == COLOURS and not settings.channel:
        return [Panel(series.channels[0], slice(None), "grey")]
    wanted = settings.channel and plain_key(settings.channel)
    views = []
    for index, channel in enumerate(series.channels):
        if wanted in (None, plain_key(channel.name)):
            colours = settings.colours or ("cyclic" if channel.wrapped else "grey")
            views.append(Panel(channel, slice(index, index + 1), colours))
    if not views:
        raise ValueError(
            f"there is no channel {settings.channel}; choose from {', '.join(series.names)}"
        )
    return views


def scale_bar(series: Series) -> tuple[float, str]:
    """Its length in micrometres, and its label."""
    length_um = round_length_um(series.size[1] * series.grid.step / 4)
    return length_um, LENGTH.format(length_um) if series.grid.pitch_um else f"{length_um:g} px"
