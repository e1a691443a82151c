"""The FZA side of a bench: its mask, where each plate lies on the sensor, and cutting them out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from unlensed.app.bench.references import ReferenceKind
from unlensed.app.bench.setup import Setup
from unlensed.app.frames.stack import Exposure
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import MAX_BIN, MIN_SIDE_PX, Shadows
from unlensed.resources.settings import Settings

PSF = "psf.tif"


class Binning(Settings):
    bin: int = Field(1, ge=1, le=MAX_BIN, description="Pixels averaged along each side")
    black_level: float = Field(0, description="What a pixel reads in the dark")


class FzaOptions(Binning, Plate):
    """What can be said of FZA frames in files."""


class FzaBench(Setup, Binning, Plate):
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
        return {PSF: self.psf} if self.psf else {}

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

    def shadows(
        self,
        exposures: Sequence[Exposure],
        capture: Capture,
        pitch_um: float,
        bayer: str | None = None,
        dark: np.ndarray | None = None,
        psfs: Sequence[np.ndarray] | None = None,
    ) -> Shadows:
        """Cut out the phases that there are exposures of. Colour needs all three lights."""
        regions = self.regions(capture, exposures[0].shape)
        side = self.side_in(capture)
        if self.bin % capture.binning or (psfs and capture.binning > 1):
            raise ValueError(
                f"the camera bins by {capture.binning}; that must divide the FZA bin of "
                f"{self.bin}, and be 1 with measured PSFs"
            )
        frames = [(each, each.read()) for each in exposures]
        by_phase = [
            {each.light: pixels for each, pixels in frames if each.mask in (None, index)}
            for index in range(len(regions))
        ]
        coloured = any(set(COLOURS) <= own.keys() for own in by_phase)
        kept = [
            k for k, own in enumerate(by_phase) if (len(own) == len(COLOURS) if coloured else own)
        ]

        def region(index: int) -> np.ndarray:
            top, left, _ = regions[index]
            part, own = np.s_[top : top + side, left : left + side], by_phase[index]
            planes = (
                [own[colour][part] for colour in COLOURS]
                if coloured
                else [[*own.values()][-1][part]]
            )
            if dark is not None:
                planes = [plane - dark[part].astype(np.float32) for plane in planes]
            return (
                np.dstack([one_channel(plane, mosaic(index)) for plane in planes])
                if coloured
                else planes[0]
            )

        def mosaic(index: int) -> str | None:
            top, left, _ = regions[index]
            return bayer and "".join(
                bayer[(k // 2 + top) % 2 * 2 + (k + left) % 2] for k in range(4)
            )

        return Shadows(
            [region(index) for index in kept],
            pitch_um * capture.binning,
            self.plain.model_copy(update={"phases_deg": tuple(self.phases_deg[k] for k in kept)}),
            self.bin // capture.binning,
            self.black_level * (dark is None),
            [regions[index][2] for index in kept],
            psfs and [psfs[index % len(psfs)] for index in kept],
            [str(mosaic(index)) for index in kept] if bayer and not coloured else None,
        )
