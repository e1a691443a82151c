"""Measuring one time point into a folder, on this machine or on a cluster's worker."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.analysis import files
from unlensed.app.analysis.files import Summary
from unlensed.app.analysis.overlay import write_overlay
from unlensed.app.analysis.sources import Source
from unlensed.app.common.errors import explain, is_expected
from unlensed.app.storage.files import checked_writable, new_folder
from unlensed.app.storage.tables import write_csv
from unlensed.drivers.device import Cancelled
from unlensed.reconstruction.analysis.settings import MeasureSettings
from unlensed.reconstruction.result import Monitor, unwatched, within
from unlensed.reconstruction.version import software_version

_READING = 0.8  # of the work, if that means reconstructing


@dataclass(frozen=True)
class Failure:
    task: "MeasureTask"
    reason: str


@dataclass(frozen=True)
class MeasureTask:
    source: Source
    time_point: int
    settings: MeasureSettings
    made_with: dict[str, Any]
    """All that the user chose, as plain data."""
    device: str
    folder: Path

    def __call__(self, monitor: Monitor = unwatched) -> Failure | None:
        try:
            self.run(monitor)
        except Exception as error:
            if isinstance(error, Cancelled) or not is_expected(error):
                raise
            return self.failed(error)
        return None

    def failed(self, error: Exception) -> Failure:
        return Failure(self, explain(error))

    def run(self, monitor: Monitor) -> Summary:
        """What is there already is kept if it is the same, and refused if not."""
        checksum = self.source.checksum()
        if not (self.folder / files.SUMMARY).exists():
            return self._measure(checksum, monitor)
        summary = files.read_summary(self.folder)
        if (summary.get("checksum"), summary.get("made_with")) != (checksum, self.made_with):
            raise made_otherwise(self.folder)
        return summary

    def _measure(self, checksum: int, monitor: Monitor) -> Summary:
        from unlensed.reconstruction.analysis.finding import find_objects  # slow to import

        checked_writable(self.folder)
        image, facts = self.source.read(within(monitor, 0, _READING))
        objects = find_objects(image, self.settings, self.device, within(monitor, _READING, 1))
        table = {"time_point": np.full(len(objects), self.time_point), **objects.table}
        pitch_um = image.optics.pitch_um
        summary = {
            "time_point": self.time_point,
            **objects.summary(),
            "reliable": image.reliable,
            **facts,
            "wavelength_um": image.optics.wavelength_um,
            "pitch_um": pitch_um,
            "origin_um": list(image.origin_um),
            "shape": list(image.shape),
            "refraction_increment": self.settings.refraction_increment,
            "made_with": self.made_with,
            "checksum": checksum,
            "software_version": software_version(),
        }
        with new_folder(self.folder) as scratch, ThreadPoolExecutor(2) as pool:
            drawn = pool.submit(write_overlay, scratch / files.OVERLAY, objects, pitch_um)
            labels = scratch / files.LABELS
            labelled = pool.submit(
                files.write_labels, labels, [objects.labels], image.shape, len(objects), pitch_um
            )
            write_csv(scratch / files.OBJECTS, list(table), files.rows_as_text(table))
            drawn.result()
            labelled.result()
            return files.write_summary(scratch, summary)


def made_otherwise(folder: Path) -> ValueError:
    return ValueError(f"{folder} was measured from other frames or settings; choose a new folder")
