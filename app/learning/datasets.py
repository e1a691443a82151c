"""Making a data set."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast, get_args

from unlensed.app.loading.geometry import Geometry
from unlensed.app.loading.holograms import load_holograms
from unlensed.app.loading.locating import locate_holograms
from unlensed.app.storage.files import new_folder
from unlensed.app.storage.recording import Recording
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.result import Monitor, unwatched
from unlensed.reconstruction.training.dataset import Description
from unlensed.reconstruction.training.settings import PatchSettings, SimulatedSet

SIMULATED_SETS: tuple[str, ...] = get_args(SimulatedSet)


@dataclass(frozen=True)
class DatasetJob:
    sources: tuple[str | Path, ...]
    """The name of a simulated set; or runs and image files.

    A file of several pages is a stack. With a step or several distances, so are a folder's
    single frames.
    """
    folder: Path
    settings: PatchSettings = PatchSettings()  # noqa: RUF009  it is frozen
    geometry: Geometry = Geometry()  # noqa: RUF009
    device: str = "auto"

    def run(self, monitor: Monitor = unwatched) -> Description:
        from unlensed.reconstruction.compute import choose_device
        from unlensed.reconstruction.training.patches import Source, write_patches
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

        def read(recording: Recording, time_point: int) -> Holograms:
            stack = recording.stack(time_point)
            loaded = load_holograms(recording, self.geometry, stack, whole_stack=True)
            return locate_holograms(loaded, None, "rings", self.device, unwatched).frames

        paths = dict.fromkeys(Path(source).resolve() for source in self.sources)
        sources = [
            Source(
                recording.paths[0].name
                + (f", time point {number + 1}" if recording.time_points > 1 else ""),
                partial(read, recording, number),
            )
            for recording in _recordings(paths, self.geometry)
            for number in recording.usable
        ]
        if not sources:
            raise ValueError("there is no whole stack to learn from")
        with new_folder(self.folder) as scratch:
            return write_patches(
                sources, self.settings, scratch, choose_device(self.device), monitor
            )


def _recordings(paths: Iterable[Path], geometry: Geometry) -> list[Recording]:
    count, recordings = len(geometry.distance_um), []
    folders: dict[Path, list[Path]] = defaultdict(list)
    for path in paths:
        recording = Recording(path)
        single = not recording.manifest and len(recording.stack(0).images) == 1
        if single and (count > 1 or geometry.step_um is not None):
            folders[path.parent].append(path)
        else:
            recordings.append(recording)
    for files in folders.values():
        size = count if count > 1 else len(files)
        recordings += (Recording(*files[at : at + size]) for at in range(0, len(files), size))
    return recordings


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
