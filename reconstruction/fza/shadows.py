"""What an FZA method is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from unlensed.reconstruction.core.pixels import check_image
from unlensed.reconstruction.fza.optics import MAX_PHASES, Plate
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.result import Focus, Monitor

MIN_SIDE_PX, MAX_BINNED_PIXELS = 16, 4_200_000
MAX_BIN = 32
_SHARED_FRAME = (
    "; if the plates share that frame, give its run, or cut each plate's region into a file"
)


@dataclass(frozen=True)
class Shadows:
    """Raw frames, (y, x) or (y, x, RGB), one for each phase, each centred on its plate."""

    frames: Sequence[np.ndarray]
    pitch_um: float | None = None
    """Before binning. Only measured PSFs can do without."""
    plate: Plate | None = None
    bin: int = 1
    black_level: float = 0.0
    centres_px: Sequence[tuple[float, float]] | None = None
    """How far each plate's axis lies (down, right) of its frame's middle, before binning."""
    psfs: Sequence[np.ndarray] | None = None
    """Of a point on the axis, for each phase, centred like the frames. They replace the model."""
    bayers: Sequence[str] | None = None
    """The colours of each frame's top left four pixels, if these are raw mosaics."""

    mode: ClassVar[str] = "fza"
    noun: ClassVar[str] = "FZA frames"

    def __post_init__(self) -> None:
        count = len(self.frames)
        if not 1 <= count <= MAX_PHASES:
            raise ValueError(
                f"there are {count} frames; give one for each of 1 to {MAX_PHASES} phases"
            )
        if self.psfs is None and not (self.plate and self.pitch_um):
            raise ValueError("these frames need a plate and a pitch, or a measured PSF")
        phases = self.plate.phases_deg if self.plate else None
        for name, items in (("phases", phases), ("PSFs", self.psfs), ("centres", self.centres_px)):
            if items is not None and len(items) != count:
                raise ValueError(
                    f"the count of {name} is {len(items)}, but that of frames is {count}"
                    + (_SHARED_FRAME if count == 1 < len(items) else "")
                )
        for number, frame in enumerate(self.frames, 1):
            check_image(f"frame {number}", frame)
            if frame.shape != (first := self.frames[0].shape):
                raise ValueError(f"frame {number} has the shape {frame.shape}, and frame 1 {first}")
        for number, psf in enumerate(self.psfs or (), 1):
            check_image(f"PSF {number}", psf)
        if not 1 <= self.bin <= MAX_BIN:
            raise ValueError(f"bin by 1 to {MAX_BIN}, not {self.bin}")
        if min(self.shape) < MIN_SIDE_PX or self.shape[0] * self.shape[1] > MAX_BINNED_PIXELS:
            raise ValueError(
                f"a binned frame has from {MIN_SIDE_PX} × {MIN_SIDE_PX} to {MAX_BINNED_PIXELS:,} "
                f"pixels, not {self.shape[1]} × {self.shape[0]}; change the binning"
            )
        if self.plate and self.psfs is None:
            self.plate.check_resolved(self.binned_pitch_um)

    @staticmethod
    def default_method(frame_count: int) -> str:
        return "admm"

    @property
    def distances_um(self) -> list[float]:
        """The object's distance from the plates, unless there are only measured PSFs."""
        return [self.plate.distance_um] if self.plate else []

    @property
    def shape(self) -> tuple[int, int]:
        """After binning, which is also the picture's."""
        return self.frames[0].shape[0] // self.bin, self.frames[0].shape[1] // self.bin

    @property
    def colours(self) -> int:
        return 3 if self.bayers or self.frames[0].ndim == 3 else 1

    @property
    def binned_pitch_um(self) -> float:
        return (self.pitch_um or 1.0) * self.bin

    @property
    def support(self) -> tuple[int, int]:
        """The size of the centred part of the picture that can hold light."""
        if not (self.plate and self.plate.object_size_um):
            return self.shape
        side = self.plate.object_size_um / self.plate.object_pitch_um(self.binned_pitch_um)
        height, width = (
            min(max(2 * round((side - n % 2) / 2) + n % 2, MIN_SIDE_PX + n % 2), n)
            for n in self.shape
        )
        return height, width

    @property
    def lit(self) -> tuple[slice, slice]:
        """Where the support lies in the picture."""
        rows, columns = (
            slice((n - lit) // 2, (n + lit) // 2)
            for n, lit in zip(self.shape, self.support, strict=True)
        )
        return rows, columns

    def only(self, index: int) -> "Shadows":
        def one(items: Sequence[object] | None) -> list[object] | None:
            return None if items is None else [items[index]]

        plate = self.plate and self.plate.model_copy(
            update={"phases_deg": (self.plate.phases_deg[index],)}
        )
        names = "frames", "centres_px", "psfs", "bayers"
        return replace(self, plate=plate, **{name: one(getattr(self, name)) for name in names})  # type: ignore[arg-type]

    def focused_at(self, distance_um: float) -> "Shadows":
        """A measured PSF holds for the distance that it was measured at."""
        return replace(
            self, plate=self.plate and self.plate.model_copy(update={"distance_um": distance_um})
        )

    def search_focus(
        self,
        range_um: tuple[float, float] | None,
        metric: FocusMetric,
        device: str,
        monitor: Monitor,
    ) -> Focus:
        from unlensed.reconstruction.fza.focus import autofocus  # imports torch

        return autofocus(self, range_um, device=device, monitor=monitor)

    def binned_centres_px(self) -> np.ndarray:
        """(phase, down and right) from the binned frame's middle."""
        given = np.array(self.centres_px or [(0, 0)] * len(self.frames), float)
        odd_rest = [n % self.bin % 2 / 2 for n in self.frames[0].shape[:2]]
        return np.asarray((given + odd_rest) / self.bin)
