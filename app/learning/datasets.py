"""Making a data set."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast, get_args

from unlensed.app.frames.frames import Frames
from unlensed.app.frames.opening import open_frames, separate_sources
from unlensed.app.frames.wavelengths import in_rgb
from unlensed.app.modalities.given import Geometry, Given
from unlensed.app.modalities.holography.modality import HOLOGRAPHY
from unlensed.app.runs.shots import TIME, Index
from unlensed.app.storage.files import new_folder
from unlensed.reconstruction.colour.holograms import grey
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.result import Monitor, unwatched
from unlensed.reconstruction.training.dataset import Description
from unlensed.reconstruction.training.settings import PatchSettings, SimulatedSet

SIMULATED_SETS: tuple[str, ...] = get_args(SimulatedSet)


@dataclass(frozen=True)
class DatasetJob:
    sources: tuple[str | Path, ...]
    """The name of a simulated set; or runs, image files and videos.

    With a step or several distances, a folder's single frames are a stack.
    """
    folder: Path
    settings: PatchSettings = PatchSettings()  # noqa: RUF009  it is frozen
    geometry: Geometry = Geometry()  # noqa: RUF009
    device: str = "auto"

    def run(self, monitor: Monitor = unwatched) -> Description:
        from unlensed.reconstruction.core.compute import choose_device
        from unlensed.reconstruction.training.patches import PatchSource, write_patches
        from unlensed.reconstruction.training.simulated_sets import write_simulated_set

        names = [str(source).strip().lower() for source in self.sources]
        if set(names) & set(SIMULATED_SETS):
            if len(names) > 1:
                raise ValueError("a simulated set is made by itself; give one name")
            for key in (self.settings.model_fields_set | self.geometry.model_fields_set) - {"seed"}:
                raise ValueError(f"{key.removesuffix('_um')} does not apply to a simulated set")
            with new_folder(self.folder) as scratch:
                name = cast(SimulatedSet, names[0])
                return write_simulated_set(name, scratch, self.settings.seed, monitor)

        given = Given(geometry=self.geometry, device=self.device)

        def read(frames: Frames, index: Index) -> Holograms:
            loaded = HOLOGRAPHY.load(in_rgb(frames.stack(index)), given, True)
            return grey(HOLOGRAPHY.locate(loaded, given, unwatched).frames)

        reading, intent = self.geometry.reading, given.intent_for(HOLOGRAPHY.together)
        opened = [
            open_frames(*paths, reading=reading, intent=intent)
            for paths in separate_sources(self.sources, reading, intent)
        ]
        sources = [
            PatchSource(_name(frames, index), partial(read, frames, index))
            for frames in opened
            for series in frames.series(given.choice, HOLOGRAPHY.together)
            for index in (series | {TIME: number} for number in frames.usable)
        ]
        if not sources:
            raise ValueError("there is no whole stack to learn from")
        with new_folder(self.folder) as scratch:
            return write_patches(
                sources, self.settings, scratch, choose_device(self.device), monitor
            )


def _name(frames: Frames, index: Index) -> str:
    places = [
        f"{'time point' if axis == TIME else axis} {number + 1}"
        for axis, number in index.items()
        if frames.sizes[axis] > 1
    ]
    return ", ".join([frames.paths[0].name, *places])


def summary(description: Description) -> str:
    counts, dropped = description.counts, description.details.get("dropped", {})
    left_out = " and ".join(f"{count} {why}" for why, count in dropped.items() if count)
    unreliable = description.details.get("unreliable", {})
    return (
        f"{counts['train']} samples to train on and {counts['test']} to test on, "
        f"with labels from: {description.labels}."
        + (f" Dropped {left_out}." if left_out else "")
        + "".join(
            f"\nLeft out {name}, which is not reliable: {why}" for name, why in unreliable.items()
        )
    )
