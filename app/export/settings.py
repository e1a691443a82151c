"""What users choose about an export."""

from typing import cast, get_args

from pydantic import Field, field_validator

from unlensed.app.common.line import Line
from unlensed.app.common.pictures import ColourMap
from unlensed.app.common.quantities import NUMBER
from unlensed.drivers.camera.protocol import Region
from unlensed.resources.settings import Settings

FIGURES = {".png": "PNG", ".pdf": "PDF", ".svg": "SVG"}
FORMATS = {
    ".ome.tif": "OME-TIFF, for Fiji",
    ".ome.zarr": "OME-Zarr, for napari",
    ".mat": "MATLAB",
    ".npz": "NumPy",
    **{suffix: f"Figure as {name}" for suffix, name in FIGURES.items()},
    ".mp4": "Movie",
    ".csv": "Line profile",
}
FIGURE_LAYOUT = "width", "dpi", "font_size", "columns", "letters"
AUTOMATIC = "auto"
_MAPS = get_args(ColourMap)


class ExportSettings(Settings):
    """`channel`, `colours` and `levels` list one item for each panel, or one for all."""

    sweep_um: float | None = Field(
        None,
        gt=0,
        le=1e7,
        title="Focus sweep",
        description="Refocus a holographic result through this depth",
    )
    planes: int = Field(41, ge=2, le=2000, title="Planes", description="How many the sweep has")
    channel: str | None = Field(
        None, title="Picture", description="What a figure or movie shows, such as amplitude,phase"
    )
    colours: str | None = Field(
        None,
        title="Colour map",
        description=f"{', '.join(_MAPS)}; by default grey, and cyclic for phase that wraps",
    )
    levels: str | None = Field(
        None,
        title="Levels",
        description="The values at the ends of the colour map, such as -0.5:2, or auto",
    )
    crop: Region | None = Field(
        None, title="Crop", description="WIDTHxHEIGHT+X+Y, in the result's pixels"
    )
    width_um: float | None = Field(
        None,
        gt=0,
        title="Width",
        description="Of the whole figure; one column of a journal is about 89mm, and two 180mm",
    )
    dpi: int = Field(300, ge=30, le=2400, title="Resolution", description="In dots per inch")
    font_size: float = Field(9, ge=3, le=72, title="Type size", description="In points")
    columns: int = Field(
        3, ge=1, le=12, title="Panels in a row", description="Further panels start a new row"
    )
    scale_bar_um: float | None = Field(
        None, gt=0, title="Scale bar", description="By default about a quarter of the width"
    )
    letters: bool = Field(False, title="Letter the panels", description="As a, b, c")
    rate: float = Field(
        10, ge=0.1, le=240, title="Frame rate", description="A movie's frames a second"
    )
    line: Line | None = Field(
        None,
        title="Line",
        description="X,Y:X,Y in pixels, for a profile; by default the middle row",
    )

    @field_validator("width_um")
    @classmethod
    def _check_width(cls, width_um: float | None) -> float | None:
        if width_um and not 2e4 <= width_um <= 1.5e6:
            raise ValueError("a figure is from 20 mm to 1.5 m wide")
        return width_um

    @field_validator("colours")
    @classmethod
    def _check_colours(cls, text: str | None) -> str | None:
        _colour_maps(text)
        return text

    @field_validator("levels")
    @classmethod
    def _check_levels(cls, text: str | None) -> str | None:
        _spans(text)
        return text

    @property
    def names(self) -> list[str]:
        return _items(self.channel)

    @property
    def colour_maps(self) -> list[ColourMap | None]:
        return _colour_maps(self.colours)

    @property
    def spans(self) -> list[tuple[float, float] | None]:
        return _spans(self.levels)


def _items(text: str | None) -> list[str]:
    """Semicolons divide them where commas are decimal marks."""
    text = (text or "").strip(" ,;")
    return [each.strip() for each in text.split(";" if ";" in text else ",")] if text else []


def _colour_maps(text: str | None) -> list[ColourMap | None]:
    names = [each.lower().replace("gray", "grey") for each in _items(text)]
    for name in names:
        if name not in (*_MAPS, AUTOMATIC):
            raise ValueError(f"there is no colour map {name!r}; choose from {', '.join(_MAPS)}")
    return [None if name == AUTOMATIC else cast(ColourMap, name) for name in names]


def _spans(text: str | None) -> list[tuple[float, float] | None]:
    is_one = text and text.count(":") == 1 and AUTOMATIC not in text.lower()
    return list(map(_span, [text] if text and is_one else _items(text)))


def _span(text: str) -> tuple[float, float] | None:
    if text.lower() == AUTOMATIC:
        return None
    if len(ends := text.split(":")) != 2:
        raise ValueError(f"{text!r} is not a range like -0.5:2, or auto")
    low, high = map(NUMBER.parse, ends)
    if not low < high:
        raise ValueError(f"in {text}, the first level must be below the second")
    return low, high
