"""Training into a folder, and going on from what is in it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from unlensed.app.bench.targets import AS_SHOWN, as_rgb, pictures_in
from unlensed.app.learning.figures import plot_losses
from unlensed.app.runs.manifest import MANIFEST
from unlensed.app.storage.files import checked_new, replace_text
from unlensed.drivers.image_files import list_images
from unlensed.reconstruction.result import Monitor, Step, unwatched
from unlensed.reconstruction.training.settings import TrainSettings

if TYPE_CHECKING:
    from unlensed.reconstruction.training.trainer import TrainingData, TrainingProgress

SIMULATED = "simulated"
_ORDER, _LOCK = "train.json", ".lock"
_PLOT_EVERY_S = 60


class _Order(BaseModel):
    format_version: int = 1
    data: str
    settings: TrainSettings


@dataclass(frozen=True)
class TrainJob:
    data: str | Path
    """A data set, `simulated` for endless varied holograms, or a folder of pictures for a prior."""
    folder: Path
    settings: TrainSettings = TrainSettings()  # noqa: RUF009  it is frozen
    device: str = "auto"
    resumes: bool = False

    @classmethod
    def resuming(cls, folder: Path, device: str = "auto") -> Self:
        try:
            order = _Order.model_validate_json((folder / _ORDER).read_text("utf-8-sig"))
        except (FileNotFoundError, ValidationError):
            raise ValueError(f"{folder} holds no training to resume") from None
        return cls(order.data, folder, order.settings, device, resumes=True)

    def run(self, monitor: Monitor = unwatched) -> Path:
        """Returns the weights. Stopping keeps a checkpoint. A step's `residual` is its loss."""
        from unlensed.reconstruction.core.compute import choose_device
        from unlensed.reconstruction.networks.metadata import weights_file
        from unlensed.reconstruction.training.start import prepared
        from unlensed.reconstruction.training.trainer import fit

        folder = self.folder if self.resumes else checked_new(self.folder)
        device, training_data = choose_device(self.device), self._training_data()
        network, metadata = prepared(self.settings, training_data)
        folder.mkdir(parents=True, exist_ok=True)
        losses: list[float] = []
        plotted_s = 0.0

        def watch(progress: TrainingProgress) -> None:
            nonlocal losses, plotted_s
            losses = progress.losses
            if progress.seconds > plotted_s + _PLOT_EVERY_S:
                plotted_s = progress.seconds
                plot_losses(losses, folder)
            monitor(Step(len(losses) / progress.steps, losses[-1]))

        try:
            with FileLock(folder / _LOCK, timeout=0):
                if not self.resumes:
                    replace_text(folder / _ORDER, self._order().model_dump_json(indent=1))
                fit(network, metadata, training_data, self.settings, folder, device, watch)
        except Timeout:
            raise ValueError(f"another program is training in {folder}") from None
        finally:
            if losses:
                plot_losses(losses, folder)
        return weights_file(folder)

    def _order(self) -> _Order:
        """With paths that hold from any working folder."""
        start = self.settings.start
        moved = {"start": start.absolute()} if start and start != Path("shipped") else {}
        data = SIMULATED if str(self.data) == SIMULATED else str(Path(self.data).absolute())
        return _Order(data=data, settings=self.settings.model_copy(update=moved))

    def _training_data(self) -> TrainingData:
        from unlensed.reconstruction.training.broad_simulations import BroadSimulations
        from unlensed.reconstruction.training.photographs import Photographs
        from unlensed.reconstruction.training.prior_data import PriorData
        from unlensed.reconstruction.training.start import architecture_for
        from unlensed.reconstruction.training.stored import StoredSet
        from unlensed.reconstruction.training.varied import VariedSimulations

        architecture = architecture_for(self.settings)
        uses_optics = architecture.network == "istaholo"
        if architecture.network in ("prior", "prior-ii"):
            photographs = Photographs(_pictures(Path(self.data)), self.settings.seed)
            return PriorData(photographs, architecture.channels, self.settings.seed)
        if architecture.network == "broad":
            if str(self.data) != SIMULATED or not self.settings.labels:
                raise ValueError(f"broad learns only from `{SIMULATED}`, with labels")
            return BroadSimulations(self.settings.seed)
        if str(self.data) == SIMULATED:
            if not (uses_optics and self.settings.labels):
                raise ValueError(
                    f"`{SIMULATED}` spans many geometries, and trains only istaholo, with labels"
                )
            return VariedSimulations()
        training_data = StoredSet(
            Path(self.data),
            labels=self.settings.labels,
            uses_optics=uses_optics,
            tuning=bool(self.settings.start),
        )
        if not (training_data.labelled or self.settings.start):
            raise ValueError("without labels a network can only be fine-tuned; give a start")
        return training_data


def _pictures(folder: Path) -> Iterator[np.ndarray]:
    """As 8-bit RGB, and as a display takes them."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder of pictures")
    if (folder / MANIFEST).exists():
        raise ValueError(f"{folder} is a run of raw frames; a prior learns from ordinary pictures")
    for path in pictures_in([folder]):
        yield from (as_rgb(image.read()) for image in list_images(path, AS_SHOWN))
