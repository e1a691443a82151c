"""What users choose about an export."""

from pydantic import Field

from unlensed.app.common.line import Line
from unlensed.app.common.pictures import ColourMap
from unlensed.resources.settings import Settings

FORMATS = {
    ".ome.tif": "OME-TIFF, for Fiji",
    ".ome.zarr": "OME-Zarr, for napari",
    ".mat": "MATLAB",
    ".npz": "NumPy",
    ".png": "Figure",
    ".pdf": "Figure as PDF",
    ".svg": "Figure as SVG",
    ".mp4": "Movie",
    ".csv": "Line profile",
}


class ExportSettings(Settings):
    sweep_um: float | None = Field(
        None, gt=0, le=1e7, description="Refocus a holographic result through this depth"
    )
    planes: int = Field(41, ge=2, le=2000, description="In the sweep")
    channel: str | None = Field(None, description="For a figure or movie, such as phase")
    colours: ColourMap | None = Field(
        None, description="By default grey, and cyclic for wrapped phase"
    )
    rate: float = Field(10, ge=0.1, le=240, description="A movie's frames a second")
    line: Line | None = Field(
        None, description="For a profile: X,Y:X,Y in pixels; by default the middle row"
    )
