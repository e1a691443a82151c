"""The frames that are reconstructed together, whatever their source."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.bench.profile import Profile
from unlensed.app.bench.references import ReferenceKind
from unlensed.app.runs.shots import Index, Light
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.image_files import list_all_images
from unlensed.drivers.image_files.reading import AS_STATED, Reading
from unlensed.drivers.image_files.stored_image import StoredImage
from unlensed.drivers.light.protocol import COLOURS, Colour
from unlensed.reconstruction.optics import Optics


@dataclass(frozen=True)
class Exposure:
    """One frame, not yet read, with what its source states about it."""

    name: str
    shape: tuple[int, int]
    read: Callable[[], np.ndarray]
    """Gives (y, x) or (y, x, RGB) in counts."""
    index: Index = field(default_factory=dict)
    distance_um: float | None = None
    """From the sample to the sensor."""
    time: datetime | None = None
    mask: int | None = None
    light: Light | None = None
    label: str | None = None
    """What tells it from the other frames at its height, such as `90° red`."""
    still: Callable[[], np.ndarray] | None = None
    """Gives the median of the frames at its place in every time point."""
    planned_um: float | None = None
    """The distance that the stage was sent to, which every time point shares."""
    wavelength_um: float | None = None
    """If the frames of files differ in it."""


@dataclass(frozen=True)
class Stack:
    """Frames of one time point, with what their source states about them all."""

    images: Sequence[Exposure]
    name: str
    origin: dict[str, Any]
    """Where they came from, for a result's record. Live frames have no `inputs`."""
    pitch_um: float | None = None
    """As stated, of the pixels as they are stored."""
    profile: Profile | None = None
    """The bench that took them. It comes with `capture`."""
    capture: Capture | None = None
    bayer: str | None = None
    black_level: float = 0.0
    full_scale: float = math.inf
    references: Mapping[ReferenceKind, Callable[[], np.ndarray]] = field(default_factory=dict)
    """Readers of the dark and background frames that apply, cut to the frames' region."""
    unapplied: Sequence[ReferenceKind] = ()
    """The references that were stored, but taken with other camera settings."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Where this source has the files of `Setup.files`."""
    notes: Sequence[str] = ()
    """What the user should know of it, such as that it was cut short."""
    heights_um: Sequence[float] | None = None
    """Of each height, as a file states them. Their zero may lie anywhere."""
    question: str | None = None
    """What to ask the user, if nothing says what sets the frames apart."""
    is_of_movie: bool = False
    """Whether it is the one frame of a time point, in files."""
    is_result: bool = False
    """Whether its files hold a reconstruction rather than raw frames."""
    bayer_is_guessed: bool = False
    """If so, red and blue may be swapped."""
    reading: Reading = AS_STATED
    """How its files were read, and so how to read the references that go with them."""
    split: Callable[[np.ndarray], np.ndarray] = np.asarray
    """Takes the colour of a reference that was taken of the frames."""
    sensor_shape: tuple[int, int] | None = None
    """Of the whole sensor, in the frames' pixels, if they may be a region of it."""
    in_turn: bool = False
    """Whether each frame is three exposures, under red, green and blue light."""
    colour: Colour | None = None
    """The one that was chosen, of frames that have three."""
    measured_sites: tuple[bool, ...] | None = None
    """Which of the top left four pixels have that colour, if the others were interpolated."""
    wavelengths_um: Sequence[float] = ()
    """As the user listed them for grey files, whose references may come in the same order."""

    @property
    def distances_um(self) -> list[float] | None:
        """As stated, if that is so for every frame."""
        stated = [each.distance_um for each in self.images if each.distance_um is not None]
        return stated if len(stated) == len(self.images) else None

    @property
    def optics(self) -> Optics | None:
        """The bench's, for these frames' binning and region and for the first one's height."""
        if not (self.profile and self.capture):
            return None
        first, at_zero_um = self.images[0], self.profile.optics.distance_at_zero_um
        optics = self.profile.optics_at(first.planned_um or first.distance_um or at_zero_um)
        optics = optics.binned(self.capture.binning)
        if self.colour and (colours_um := self.profile.optics.wavelengths_um):
            own = {"wavelength_um": colours_um[COLOURS.index(self.colour)]}
            optics = optics.model_copy(update=own)
        if self.sensor_shape and self.capture.region:
            return optics.cut(self.sensor_shape, *self.capture.region.slices)
        return optics

    @property
    def colours_um(self) -> tuple[float, ...]:
        """The wavelengths of red, green and blue, if a bench took these frames in all three."""
        if not self.profile or self.colour:
            return ()
        optics, several = self.profile.optics, len({image.light for image in self.images}) > 1
        return optics.wavelengths_um if optics.at_once or self.in_turn or several else ()

    def part(self, first: int, count: int) -> "Stack":
        heights_um = self.heights_um and self.heights_um[first : first + count]
        return replace(self, images=self.images[first : first + count], heights_um=heights_um)

    def reference(self, kind: ReferenceKind, files: Sequence[Path] = ()) -> np.ndarray | None:
        """The mean of these files if there are any, or else the source's own."""
        if not files:
            return self._own_reference(kind) if kind in self.references else None
        return self.mean_of(kind, list_all_images(files, self.reading))

    def _own_reference(self, kind: ReferenceKind) -> np.ndarray:
        """A bench that lights its colours in turn has a background for each."""
        pixels, usual = self.references[kind](), self.profile and self.profile.optics.usual_colour
        if kind == "background" and usual and not self.in_turn and pixels.ndim == 3:
            return pixels[..., COLOURS.index(self.colour or usual)]
        return pixels

    def mean_of(self, kind: ReferenceKind, images: Sequence[StoredImage]) -> np.ndarray:
        check_sizes([self.images[0], *images])
        if both := {each.name for each in images} & {each.name for each in self.images}:
            raise ValueError(f"{min(both)} is given both as a frame and as its {kind}")
        total = images[0].read().astype(np.float32)
        for image in images[1:]:
            if (pixels := image.read()).shape != total.shape:
                raise ValueError(f"the {kind} frames mix grey and colour")
            total += pixels
        return self.split(total / len(images))


def check_sizes(images: Sequence[Exposure | StoredImage]) -> None:
    first = images[0]
    for image in images:
        if image.shape != first.shape:
            sizes = [f"{each.name} is {each.shape[1]} × {each.shape[0]}" for each in (image, first)]
            raise ValueError(f"the sizes differ: {', but '.join(sizes)}")
