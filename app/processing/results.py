"""A result as a folder of files: writing it, and opening it again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import tifffile

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.pictures import colours_last, png, reduced, side_by_side
from unlensed.app.common.result import Result
from unlensed.app.common.series import Series
from unlensed.app.modalities.modality import Modality
from unlensed.app.modalities.records import Record
from unlensed.app.processing.result_record import Contents, modality_of, read_record
from unlensed.app.runs.manifest import MISSING
from unlensed.app.storage.tables import write_csv
from unlensed.app.storage.tiff import write_image, write_series
from unlensed.app.storage.whole_files import is_whole_tiff
from unlensed.reconstruction.result import Monitor

_PREVIEW_SIDE_PX, _PREVIEW_CHANNELS = 1024, 2


def write_result(folder: Path, result: Result, monitor: Monitor) -> None:
    """Write its images, its tables and a preview. The record is the caller's to add."""
    pitch_um = result.grid.file_pitch_um
    for channel, values in result.channels.items():
        if channel.planes:
            size = values.shape[1], values.shape[2]
            series = Series(partial(iter, [values]), channel.separated(), size, result.grid)
            write_series(folder / channel.file, series)
        else:
            write_image(folder / channel.file, values, pitch_um)
    for stem, image in result.extra_images.items():
        if isinstance(image, Series):
            write_series(folder / f"{stem}.ome.tif", image, monitor)
        else:
            write_image(folder / f"{stem}.ome.tif", image, pitch_um)
    for stem, table in result.tables.items():
        write_csv(folder / f"{stem}.csv", table.header, table.rows)
    (folder / "preview.png").write_bytes(png(_preview(result)))


def _preview(result: Result) -> np.ndarray:
    if result.preview is not None:
        return reduced(result.preview, _PREVIEW_SIDE_PX)
    shown = [_to_preview(*each) for each in islice(result.channels.items(), _PREVIEW_CHANNELS)]
    return side_by_side(shown, _PREVIEW_SIDE_PX)


def _to_preview(channel: Channel, values: np.ndarray) -> np.ndarray:
    image = colours_last(values) if channel.planes else values
    return image.clip(0) if channel.from_zero else image


@dataclass(frozen=True)
class SavedResult:
    """A result's folder whose record is sound and whose images are whole."""

    folder: Path
    record: Record
    channels: Sequence[Channel]
    grid: Grid

    @classmethod
    def open(cls, folder: Path) -> Self:
        record = read_record(folder)
        _check_images(present := set(folder.glob("*.ome.tif")))
        describe = modality_of(record).records.contents
        if "modality" in record or not describe:
            contents = Contents.model_validate(record)
            channels, grid = contents.channels, contents.grid
        else:
            try:
                channels, grid = describe(folder, record)
            except FileNotFoundError as error:
                raise ValueError(f"{error.filename} is {MISSING}") from None
        _check_images({folder / channel.file for channel in channels} - present)
        return cls(folder, record, channels, grid)

    @property
    def modality(self) -> Modality[Any]:
        return modality_of(self.record)

    def size(self) -> tuple[int, int]:
        with tifffile.TiffFile(self.folder / self.channels[0].file) as tiff:
            return tiff.pages.first.imagelength, tiff.pages.first.imagewidth

    def read(self, channels: Sequence[Channel], size: tuple[int, int]) -> np.ndarray:
        """Read these channels, which must be of this size, as (plane, y, x)."""
        counts = [len(channel.separated()) for channel in channels]
        planes = np.empty((sum(counts), *size), np.float32)
        for channel, part in zip(channels, np.split(planes, np.cumsum(counts)[:-1]), strict=True):
            try:
                tifffile.imread(self.folder / channel.file, out=part)
            except ValueError as error:
                path = self.folder / channel.file
                raise ValueError(f"{path} differs from the first result: {error}") from None
        return planes


def _check_images(paths: Iterable[Path]) -> None:
    """A power cut soon after a result was made can leave its files empty."""
    for path in sorted(paths):
        if not is_whole_tiff(path):
            raise ValueError(f"{path} is {MISSING}")
