"""What an FZA method is given."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from unlensed.reconstruction.core.pixels import check_image, checksums
from unlensed.reconstruction.fza.corrections import Corrections
from unlensed.reconstruction.fza.optics import MAX_PHASES, Plate
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.result import Focus, Monitor

MIN_SIDE_PX, MAX_BINNED_PIXELS = 16, 4_200_000
MAX_BIN = 32
_PER_PHASE = (
    "frames",
    "centres_px",
    "psfs",
    "bayers",
    "backgrounds",
    "flats",
    "corners_px",
    "saturated_shares",
)
_SHARED_FRAME = (
    "; if the plates share that frame, give its run or --bench, or cut each plate's region into "
    "a file"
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
    """Of a point on the axis, for each phase, centred like the frames. They replace the model.
    Several such sets, one after the other, are a depth stack."""
    bayers: Sequence[str] | None = None
    """The colours of each frame's top left four pixels, if these are raw mosaics."""
    backgrounds: Sequence[np.ndarray] | None = None
    """For each phase, its frame with the screen black. They are subtracted."""
    flats: Sequence[np.ndarray] | None = None
    """For each phase, its pixels in even light with the mask off. They divide. Like the
    backgrounds, they hold the black level."""
    corners_px: Sequence[tuple[int, int]] | None = None
    """The top and left of each frame on the sensor, if they share one. That gives the parallax."""
    corrections: Corrections = Corrections()  # noqa: RUF009  it is frozen
    saturated_shares: Sequence[float] | None = None
    """Of each frame, if a dark frame has been subtracted and so hides them."""
    distance_is_guessed: bool = False
    """Whether autofocus found it from an r1 that was never measured."""
    cut_by: Mapping[str, Any] | None = None
    """The profile's table, if it cut them out of files. A result's record keeps it."""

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
        per_phase = {
            "phases": phases,
            "PSFs": self.psfs[:count] if self.psfs and not len(self.psfs) % count else self.psfs,
            "centres": self.centres_px,
            "backgrounds": self.backgrounds,
            "flat fields": self.flats,
            "scales": self.corrections.scales or None,
        }
        for name, items in per_phase.items():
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
        for name, images in (("background", self.backgrounds), ("flat field", self.flats)):
            for number, image in enumerate(images or (), 1):
                check_image(f"{name} {number}", image)
                if image.shape[:2] != first[:2]:
                    raise ValueError(
                        f"{name} {number} has the shape {image.shape}, and the frames {first}"
                    )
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

    @property
    def bench_key(self) -> Hashable:
        """Equal for frames that one operator explains."""
        sizes = self.shape, self.colours, self.bin, self.pitch_um, self.black_level
        places = self.binned_centres_px().tobytes(), self.places_um().tobytes()
        return self.plate, self.corrections, sizes, places, *checksums(self.psfs or ())

    def only(self, index: int) -> "Shadows":
        count, scales = len(self.frames), self.corrections.scales
        own = {
            name: items and items[index::count]
            for name in _PER_PHASE
            for items in [getattr(self, name)]
        }
        corrections = self.corrections.changed(scales=scales[index : index + 1])
        plate = self.plate and self.plate.picked([index])
        return replace(self, plate=plate, corrections=corrections, **own)

    def greyed(self, frames: np.ndarray) -> "Shadows":
        """The same plates with these binned, grey frames, which need no references."""
        return Shadows(
            list(frames),
            self.binned_pitch_um,
            self.plate,
            centres_px=[(down, right) for down, right in self.binned_centres_px().tolist()],
            corners_px=self.corners_px
            and [(top // self.bin, left // self.bin) for top, left in self.corners_px],
            corrections=self.corrections,
        )

    def focused_at(self, distance_um: float) -> "Shadows":
        """Each plate's centre moves with its parallax. A measured PSF holds for one distance."""
        if not (plate := self.plate):
            return self
        moved = replace(self, plate=plate.model_copy(update={"distance_um": distance_um}))
        if self.corners_px is None or self.psfs is not None or distance_um == plate.distance_um:
            return moved
        growth = plate.gap_um * (1 / distance_um - 1 / plate.distance_um)
        centres_px = self._centres_px() + self.places_um() * growth / (self.pitch_um or 1)
        return replace(moved, centres_px=[(down, right) for down, right in centres_px.tolist()])

    def places_um(self) -> np.ndarray:
        """(phase, down and right) of each plate on the mask, from their mean."""
        if self.corners_px is None or not self.plate:
            return np.zeros((len(self.frames), 2))
        on_sensor = (self._centres_px() + self.corners_px) * (self.pitch_um or 1)
        return np.asarray((on_sensor - on_sensor.mean(0)) / self.plate.magnification)

    def parallaxes(self) -> list[complex]:
        """The tangents x + i y of the ray from the object's middle through each plate."""
        distance_um = self.plate.distance_um if self.plate else 1
        return [complex(right, down) / distance_um for down, right in self.places_um().tolist()]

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
        odd_rest = [n % self.bin % 2 / 2 for n in self.frames[0].shape[:2]]
        return np.asarray((self._centres_px() + odd_rest) / self.bin)

    def _centres_px(self) -> np.ndarray:
        return np.array(self.centres_px or [(0, 0)] * len(self.frames), float)
