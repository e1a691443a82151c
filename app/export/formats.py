"""Picks the writer by the file's name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unlensed.app.common.channels import Grid
from unlensed.app.common.fields import to_user
from unlensed.app.common.line import Line
from unlensed.app.common.series import Series
from unlensed.app.export.arrays import write_mat, write_npz
from unlensed.app.export.figure import write_figure
from unlensed.app.export.movie import write_movie
from unlensed.app.export.ome_zarr import write_zarr
from unlensed.app.export.settings import FIGURE_LAYOUT, FIGURES, FORMATS, ExportSettings
from unlensed.app.export.sources import open_series, swept
from unlensed.app.export.views import cropped
from unlensed.app.modalities.given import Geometry
from unlensed.app.storage.files import new_file, new_folder
from unlensed.app.storage.tables import write_csv
from unlensed.app.storage.tiff import write_series
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.names import expanded
from unlensed.reconstruction.result import Monitor, unwatched

_SPELLINGS = {
    ".ome.tiff": ".ome.tif",
    ".tif": ".ome.tif",
    ".tiff": ".ome.tif",
    ".zarr": ".ome.zarr",
}
_USES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("channel", "colours", "levels", "crop", "scale_bar"), (*FIGURES, ".mp4")),
    **dict.fromkeys(FIGURE_LAYOUT, tuple(FIGURES)),
    "rate": (".mp4",),
    "line": (".csv",),
}
_ARRAYS = {".ome.tif": write_series, ".ome.zarr": write_zarr, ".mat": write_mat, ".npz": write_npz}


def applies(key: str, kind: str) -> bool:
    """Whether this setting bears on this format."""
    return kind in _USES.get(key, FORMATS)


def format_of(path: Path) -> str:
    """Also checks that nothing is there yet."""
    if path.exists():
        raise FileExistsError(f"{path} already exists; choose a new name")
    for suffix in (*FORMATS, *_SPELLINGS):
        if path.name.lower().endswith(suffix):
            return _SPELLINGS.get(suffix, suffix)
    raise ValueError(f"the name {path.name} must end in one of {', '.join(FORMATS)}")


def export(
    source: str | Path | Sequence[str | Path],
    path: str | Path,
    settings: ExportSettings | None = None,
    monitor: Monitor = unwatched,
    *,
    geometry: Geometry | None = None,
) -> list[str]:
    """A result, a time-lapse of results, a run or files, into a new file that appears only whole.

    `geometry` says how files are read, and gives their pitch if they lack it.
    Returns what the user should know of time points that are short or were left out.
    """
    kind = format_of(path := Path(path))
    settings = settings or ExportSettings()
    for key in to_user(settings):
        if not applies(key, kind):
            raise ValueError(f"{key} does not apply to {kind}")
    geometry = geometry or Geometry()
    sources = expanded(source)
    # A movie shows frames in turn, whatever sets them apart.
    intent = Intent(stack=geometry.step_um is not None, movie=kind == ".mp4")
    series = open_series(*sources, reading=geometry.reading, intent=intent)
    if geometry.pitch_um or geometry.step_um is not None:
        series = _placed(series, geometry)
    if settings.sweep_um:
        series = swept(series, settings.sweep_um, settings.planes)
    if applies("crop", kind):
        series = cropped(series, settings.crop)
    with (new_folder if kind == ".ome.zarr" else new_file)(path) as part:
        if kind in _ARRAYS:
            _ARRAYS[kind](part, series, monitor)
        elif kind == ".mp4":
            write_movie(part, series, settings, monitor)
        elif kind == ".csv":
            _write_profile(part, series, settings.line)
        else:
            write_figure(part, series, settings, kind[1:], monitor)
    return list(series.left_out)


def _placed(series: Series, geometry: Geometry) -> Series:
    """Files with the pitch and the step that the user gives."""
    if "method" in series.record or "bench" in series.record:
        raise ValueError("--pitch and --step are for image files; a run or a result has its own")
    if geometry.pitch_um:
        series = replace(series, grid=Grid(pitch_um=geometry.pitch_um))
    if geometry.step_um is not None:
        z_um = [number * geometry.step_um for number in range(series.shape[1])]
        series = replace(series, z_um=z_um, z_by_time_um=[z_um] * len(series.times_s))
    return series


def _write_profile(path: Path, series: Series, line: Line | None) -> None:
    if series.shape[:2] != (1, 1):
        raise ValueError("a profile is taken from one result, not a stack or time-lapse")
    height, width = series.size
    line = line or Line(start=(0, height // 2), end=(width - 1, height // 2))
    line.check_within(series.size)
    table = line.profile(dict(zip(series.channels, next(series.read()), strict=True)), series.grid)
    write_csv(path, table.header, table.rows)
