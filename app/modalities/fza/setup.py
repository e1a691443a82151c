"""The FZA side of a bench: its mask, where each plate lies on the sensor, and what was measured."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.references import ReferenceKind
from unlensed.app.bench.screen import has_screen
from unlensed.app.bench.setup import Setup
from unlensed.drivers.camera.protocol import Capture
from unlensed.reconstruction.fza.corrections import Corrections, Flip
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import MAX_BIN, MIN_SIDE_PX, Shadows
from unlensed.resources.settings import Settings

PSF, FLAT = "psf.tif", "flat.tif"


class Binning(Settings):
    bin: int = Field(1, ge=1, le=MAX_BIN, description="Pixels averaged along each side")
    black_level: float = Field(0, description="What a pixel reads in the dark")


class FzaOptions(Binning, Plate):
    """What can be said of FZA frames in files."""

    flip: Flip = Field("none", description=Corrections.model_fields["flip"].description)
    bench: Path | None = Field(
        None, description="A profile, whose calibration is used on frames of its whole sensor"
    )


class FzaBench(Setup, Corrections, Binning, Plate):
    """Places and sizes are in the whole sensor's own pixels, whatever the camera reads or bins."""

    modality: ClassVar[str] = Shadows.mode
    title: ClassVar[str] = "Zone plates"
    offer: ClassVar[str] = "This is an FZA bench; of the optics, it needs only the pitch"
    run_kind: ClassVar[str] = "an FZA run"
    has_heights: ClassVar[bool] = False
    has_colours: ClassVar[bool] = True
    references: ClassVar[tuple[ReferenceKind, ...]] = ("dark",)
    unused_optics: ClassVar[tuple[str, ...]] = (
        "wavelength",
        "medium_index",
        "distance_at_zero",
        "black_level",
        "fill_factor",
        "source_distance",
        "source_size",
        "bandwidth",
        "axis_x",
        "axis_y",
        "moves",
        "wavelengths",
        "colours",
        "crosstalk",
    )

    phases_from: Literal["regions", "exposures"] = Field(
        "regions", description="Plates side by side, or one exposure for each change of mask"
    )
    centres_x_px: tuple[float, ...] = Field((), description="The column of each plate's axis")
    centres_y_px: tuple[float, ...] = Field((), description="The row of each plate's axis")
    region_size_px: int = Field(768, ge=MIN_SIDE_PX, description="The side of each plate's region")
    psf: Path | None = Field(None, description="Measured PSFs, a page for each phase")
    flat: Path | None = Field(None, description="The whole sensor in even light, with the mask off")

    @model_validator(mode="after")
    def _check_centres(self) -> Self:
        counts = {len(self.centres_x_px), len(self.centres_y_px)}
        allowed = {0, len(self.phases_deg)} | ({1} if self.changes_mask else set())
        if len(counts) > 1 or not counts <= allowed:
            raise ValueError(
                f"there are {len(self.phases_deg)} phases, but {len(self.centres_x_px)} centres_x "
                f"and {len(self.centres_y_px)} centres_y"
            )
        return self

    @property
    def changes_mask(self) -> bool:
        return self.phases_from == "exposures" and len(self.phases_deg) > 1

    @property
    def mask_phases_deg(self) -> tuple[float, ...]:
        return self.phases_deg if self.changes_mask else ()

    @property
    def files(self) -> Mapping[str, Path]:
        return {name: path for name, path in ((PSF, self.psf), (FLAT, self.flat)) if path}

    def reference_for(self, kind: ReferenceKind) -> ReferenceKind:
        """The background is the screen black, which is what the dark frame holds."""
        return "dark"

    def prepare_run(self, bench: Bench, cancel: threading.Event) -> None:
        """Take the screen black."""
        if has_screen(bench) and not self.changes_mask:
            bench.take_reference("dark", cancel)

    def takes_black_frames(self, bench: Bench) -> bool:
        """Each mask shades the room's light in its own way, and never goes back exactly."""
        return self.changes_mask and has_screen(bench)

    def implied_optics(self) -> dict[str, float]:
        """An FZA bench needs only the pitch; its mask stands in for the sample."""
        return {
            "wavelength_um": self.colour_wavelengths_um(1)[0],
            "distance_at_zero_um": self.gap_um,
        }

    def object_distance_um(self) -> float:
        return self.distance_um

    @property
    def plain(self) -> Plate:
        return Plate(**self.model_dump(include=set(Plate.model_fields)))

    @property
    def corrections(self) -> Corrections:
        return Corrections(**self.model_dump(include=set(Corrections.model_fields)))

    def regions(
        self, capture: Capture, shape: Sequence[int]
    ) -> list[tuple[int, int, tuple[float, float]]]:
        """In a frame: each region's top and left, and its axis's offset from its middle."""
        height, width = shape[:2]
        side = self.side_in(capture)
        count = len(self.phases_deg)
        corner = (capture.region.y, capture.region.x) if capture.region else (0, 0)
        centres = [
            tuple(
                (at + 0.5) / capture.binning - 0.5 - start
                for at, start in zip(centre, corner, strict=True)
            )
            for centre in zip(self.centres_y_px, self.centres_x_px, strict=True)
        ]
        if not centres and count > 1 and not self.changes_mask:
            raise ValueError("the plates' places are not set; find them with a point source")
        centres = centres or [((height - 1) / 2, (width - 1) / 2)]
        found = []
        for phase_deg, (y, x) in zip(
            self.phases_deg, centres * (count // len(centres)), strict=True
        ):
            top, left = (round(at - (side - 1) / 2) for at in (y, x))
            if not (0 <= top <= height - side and 0 <= left <= width - side):
                around = f"({x + corner[1]:.0f}, {y + corner[0]:.0f})"
                raise ValueError(
                    f"the region of phase {phase_deg:g}°, {side} pixels wide around {around}, is "
                    f"off the frame {width}x{height}+{corner[1]}+{corner[0]}; move it, shrink it, "
                    "or read more of the sensor"
                )
            found.append((top, left, (y - top - (side - 1) / 2, x - left - (side - 1) / 2)))
        return found

    def side_in(self, capture: Capture) -> int:
        return self.region_size_px // capture.binning
