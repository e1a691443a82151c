"""Holograms whose every frame holds red, green and blue light, and one colour of them."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from unlensed.reconstruction.colour.crosstalk import crosstalk_matrix, own_plane, unmixed
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Focus, Monitor

COLOURS = "red", "green", "blue"
GREEN = 1


@dataclass(frozen=True, kw_only=True)
class ColourHolograms(Holograms):
    """RGB frames or mosaics. Their result has a field for each colour, on green's pixels.

    Frames of (y, x, 3) with a `bayer` pattern are three mosaics, each under one of the lights.
    """

    colours_um: tuple[float, ...]
    """The wavelengths of red, green and blue. That of `optics` is made green's."""
    crosstalk: tuple[float, ...] = ()
    """What red pixels read in each light, then green pixels, then blue ones."""

    def __post_init__(self) -> None:
        colours_um = tuple(self.colours_um)
        if len(colours_um) != len(COLOURS) or not colours_um[0] > colours_um[1] > colours_um[2]:
            raise ValueError("colour takes three wavelengths: red, green and blue, in that order")
        lit = [Optics(**dict(self.optics) | {"wavelength_um": each}) for each in colours_um]
        object.__setattr__(self, "optics", lit[GREEN])
        super().__post_init__()
        planes = self.frames[0].ndim
        if any(frame.ndim != planes for frame in self.frames):
            raise ValueError("the frames mix grey and colour")
        if planes == 2 and not self.bayer:
            raise ValueError("colour needs RGB frames, or mosaics and their Bayer pattern")
        if self.background is not None and self.background.ndim != planes:
            raise ValueError(
                "each colour has fringes of its own in the background, so the background must be "
                f"{'in colour' if planes == 3 else 'a mosaic'}, as the frames are"
            )
        if self.dark is not None and self.dark.ndim > planes:
            raise ValueError("the dark frame must be a mosaic, as the frames are")
        if self.crosstalk:
            crosstalk_matrix(self.crosstalk)
            if planes == 3 and self.bayer:
                raise ValueError("colours that were lit in turn have no crosstalk")

    @staticmethod
    def default_method(frame_count: int) -> str:
        """Three wavelengths remove the twin even at one height."""
        return Holograms.default_method(len(COLOURS) * frame_count)

    @property
    def margin_px(self) -> int:
        """Red's, whose fringes spread furthest."""
        return Holograms(self.frames, self.distances_um, self.optics_in(0)).margin_px

    def optics_in(self, colour: int) -> Optics:
        return self.optics.in_light(self.colours_um[colour])

    def in_light(self, colour: int) -> Holograms:
        """The plain holograms of one colour, with its own references."""
        mixed = bool(self.crosstalk) or self.frames[0].ndim == 2
        dark = self.black_level if self.dark is None else self.dark

        def own(image: np.ndarray) -> np.ndarray:
            if mixed:
                return unmixed(image, colour, self.bayer, self.crosstalk, dark)
            return own_plane(image, colour)

        values: dict[str, Any] = {x.name: getattr(self, x.name) for x in fields(Holograms)}
        values |= {
            "frames": list(map(own, self.frames)),
            "optics": self.optics_in(colour),
            "background": None if self.background is None else own(self.background),
            "dark": None if mixed or self.dark is None else own(self.dark),
            "black_level": 0.0 if mixed else self.black_level,
        }
        return Holograms(**values)

    def grey(self) -> Holograms:
        """For work that needs one colour. Green has the most pixels of a mosaic."""
        return self.in_light(GREEN)

    def in_one_channel(self) -> Holograms:
        return self.grey().in_one_channel()

    def search_focus(
        self,
        range_um: tuple[float, float] | None,
        metric: FocusMetric,
        device: str,
        monitor: Monitor,
    ) -> Focus:
        """In green, or else in a colour that the sample does show in. All share one focus."""
        focus = self.grey().search_focus(range_um, metric, device, monitor)
        for colour in (0, 2):
            if focus.distance_um is None:
                other = self.in_light(colour).search_focus(range_um, metric, device, monitor)
                focus = focus if other.distance_um is None else other
        return focus

    def cut(self, rows: slice, columns: slice, binning: int = 1) -> Holograms:
        part = super().cut(rows, columns)
        if binning == 1:
            return part
        assert isinstance(part, ColourHolograms)
        each = [part.in_light(k).cut(slice(None), slice(None), binning) for k in range(3)]

        def joined(images: list[Any]) -> Any:
            return None if images[0] is None else np.dstack(images)

        return replace(
            part,
            frames=[np.dstack(planes) for planes in zip(*(x.frames for x in each), strict=True)],
            optics=each[GREEN].optics,
            dark=joined([x.dark for x in each]),
            background=joined([x.background for x in each]),
            black_level=each[GREEN].black_level,
            bayer=None,
            crosstalk=(),
        )


@dataclass(frozen=True, kw_only=True)
class OneColour(Holograms):
    """Grey frames that were interpolated from one colour of a mosaic."""

    measured_sites: tuple[bool, ...] | None
    """Which of the top left four pixels are its own, so that methods can solve for the others."""

    @property
    def lit_sites(self) -> tuple[bool, ...] | None:
        return self.measured_sites

    def in_one_channel(self) -> Holograms:
        return replace(self, measured_sites=None)


def grey(holograms: Holograms) -> Holograms:
    """Those of green if they are in colour, and otherwise as they are."""
    return holograms.grey() if isinstance(holograms, ColourHolograms) else holograms
