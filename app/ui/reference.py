"""A saved result or an image file to compare with."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from unlensed.app.export.sources import open_series
from unlensed.app.storage.results import RECORD
from unlensed.app.worker.viewport import Viewport
from unlensed.drivers.image_files import list_images
from unlensed.reconstruction.fza.shadows import Shadows


@dataclass(frozen=True, eq=False)
class Reference:
    name: str
    planes: np.ndarray
    """(channel, y, x)."""
    is_field: bool
    """Then the channels are amplitude and phase."""

    @classmethod
    def read(cls, path: Path) -> "Reference":
        """Any file of a result stands for the result."""
        folder = path if path.is_dir() else path.parent
        if (folder / RECORD).exists():
            series = open_series(folder)
            is_field = series.channels[0] == "amplitude"
            return cls(folder.name, next(series.read())[: 2 if is_field else None], is_field)
        pixels = np.atleast_3d(list_images(path)[0].read()).astype(np.float32)
        return cls(path.name, pixels.transpose(2, 0, 1), False)

    def for_holograms(self, shape: tuple[int, int], viewport: Viewport) -> np.ndarray:
        """Amplitude and phase in the viewport's cut. A plain image is taken as an amplitude."""
        if self.planes.shape[1:] != shape:
            height, width = self.planes.shape[1:]
            raise ValueError(
                f"{self.name} is {width} × {height}, but the frame is {shape[1]} × {shape[0]}"
            )
        part, step = self.planes[:, viewport.rows, viewport.columns], viewport.binning
        height, width = (n // step for n in part.shape[1:])
        field = (
            part[0] * np.exp(1j * part[1]) if self.is_field else part.mean(0) / self.planes.mean()
        )
        field = (
            field[: height * step, : width * step].reshape(height, step, width, step).mean((1, 3))
        )
        return np.stack([np.abs(field), np.angle(field)])

    def for_shadows(self, shadows: Shadows) -> np.ndarray:
        """On the object's square. An image of another size than the frame's is taken to fill it."""
        if self.is_field:
            raise ValueError(f"{self.name} is a holographic result, not a picture")
        if self.planes.shape[1:] == shadows.shape:
            return self.planes[:, *shadows.lit]
        return np.stack(
            [
                cv2.resize(each, shadows.support[::-1], interpolation=cv2.INTER_AREA)
                for each in self.planes
            ]
        )
