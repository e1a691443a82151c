"""Finding a movie's swimmers in parts, which are kept so that work can go on after a break."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

from unlensed.app.common.errors import explain
from unlensed.app.processing.request import Request
from unlensed.app.storage.disk_sync import force_file
from unlensed.app.storage.files import appearing_whole, checked_writable
from unlensed.app.storage.records import read_json, reading_record, write_json
from unlensed.app.tracking.movie import Movie
from unlensed.reconstruction.core.pixels import checksums
from unlensed.reconstruction.core.still_background import median_background
from unlensed.reconstruction.result import Monitor, Step, unwatched, within
from unlensed.reconstruction.tracking.settings import TrackSettings
from unlensed.reconstruction.tracking.tracks import SIGHTING

if TYPE_CHECKING:
    from unlensed.reconstruction.tracking.locating import Locator

SIGHTINGS = "sightings"
FORMAT_VERSION = 1
_PART_PIXELS, _PART_FRAMES = 64_000_000, (8, 250)
_FRAMES_PER_BACKGROUND = 1000
"""So that the background follows dirt that settles and light that drifts."""
_SIZING_FRAMES = 8
_BACKGROUND_SHARE = 0.2  # of a part's work


@dataclass(frozen=True)
class Source:
    """What opens a movie in any process."""

    inputs: tuple[Path, ...]
    request: Request
    series: tuple[tuple[str, int], ...]
    job: str
    """Sets one call's open movies apart from another's, as files may change in between."""

    def __hash__(self) -> int:
        return hash((self.inputs, self.series, self.job))

    def movie(self) -> Movie:
        return _opened(self)


@dataclass(frozen=True)
class Part:
    """The search of a run of frames. It returns why it failed, if it did."""

    source: Source
    numbers: range
    around: range
    """The frames that give its background."""
    size_um: float
    faintest: float
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / f"{self.numbers.start + 1:07d}-{self.numbers.stop:07d}.npz"

    def __call__(self, monitor: Monitor = unwatched) -> str | None:
        movie, share = self.source.movie(), 0.0
        locator = _locator(self.source, self.size_um, self.faintest)
        if not movie.has_background:
            share = _BACKGROUND_SHARE
            self._give_background(locator, within(monitor, 0, share))
        found, faults = [], []
        frames = (_tried(movie.read, number) for number in self.numbers)
        searched = locator.each(
            lambda x: x if isinstance(x, str) else _tried(locator.locate, x), frames
        )
        for sightings, number in zip(searched, self.numbers, strict=True):
            if isinstance(sightings, str):  # such as a black or damaged frame, which is then a gap
                faults.append(f"time point {movie.time_points[number] + 1}: {sightings}")
                sightings = np.empty((0, len(SIGHTING)))
            found.append(sightings)
            monitor(Step(share + (1 - share) * len(found) / len(self.numbers)))
        with appearing_whole(self.path) as part:
            with part.open("wb") as file:
                counts = list(map(len, found))
                np.savez(file, counts=counts, sightings=np.concatenate(found), faults=faults)
            force_file(part)
        return None

    def failed(self, error: Exception) -> str:
        return explain(error)

    @property
    def is_done(self) -> bool:
        try:
            return len(self.sightings()) == len(self.numbers)
        except (OSError, ValueError, EOFError, KeyError, BadZipFile):
            return False

    def sightings(self) -> list[np.ndarray]:
        """Of each frame."""
        return np.split(self._stored("sightings"), self._stored("counts").cumsum()[:-1])

    def faults(self) -> list[str]:
        """Why frames could not be searched."""
        return list(self._stored("faults").tolist())

    def _stored(self, name: str) -> np.ndarray:
        with self.path.open("rb") as file, np.load(file) as stored:
            return np.asarray(stored[name])

    def _give_background(self, locator: "Locator", monitor: Monitor) -> None:
        kept, movie = _backgrounds(self.source, self.around), self.source.movie()
        if not kept:
            kept.append(
                locator.still_background(
                    lambda k: movie.read(self.around[k]), len(self.around), monitor
                )
            )
        locator.use_background(kept[0])


def planned_parts(
    source: Source, settings: TrackSettings, out: Path, monitor: Monitor
) -> list[Part]:
    """All the parts of a movie. A folder that holds anything else is refused before any work."""
    movie, folder = source.movie(), out / SIGHTINGS
    made_with = _made_with(source, settings)
    if (plan := folder / "plan.json").exists():
        with reading_record(plan):
            earlier = read_json(plan, FORMAT_VERSION)
        if earlier.get("made_with") != made_with:
            raise ValueError(f"{out} was made from other frames or settings; choose a new folder")
        size_um = earlier["size_um"]
    else:
        checked_writable(out)
        size_um = settings.size_um or _measured_size_um(movie, source.request.device, monitor)
        _locator(source, size_um, settings.faintest)  # refuses before anything is written
        folder.mkdir(parents=True)
        record = {"format_version": FORMAT_VERSION, "size_um": size_um, "made_with": made_with}
        write_json(plan, record)
    length = int(np.clip(_PART_PIXELS // math.prod(movie.holograms.shape), *_PART_FRAMES))
    return [
        Part(source, around[start : start + length], around, size_um, settings.faintest, folder)
        for around in _spans(len(movie))
        for start in range(0, len(around), length)
    ]


def close_movies() -> None:
    """Those that parts have kept open in this process."""
    _opened.cache_clear()
    _backgrounds.cache_clear()


def _tried(step: Callable[[Any], np.ndarray], given: object) -> np.ndarray | str:
    """What a step gives for one frame, or why it cannot."""
    try:
        return step(given)
    except ValueError as error:
        return explain(error).replace("frame 1 ", "it ", 1)


def _spans(count: int) -> Iterator[range]:
    """Of frames that share a background. The last takes in any rest that is too short for one."""
    starts = range(0, max(count - _FRAMES_PER_BACKGROUND // 2, 1), _FRAMES_PER_BACKGROUND)
    return map(range, starts, [*starts[1:], count])


def _made_with(source: Source, settings: TrackSettings) -> Any:
    """A run may grow in between, so only its first frame is compared."""
    request, holograms = source.request, source.movie().holograms
    images = (
        x for x in (holograms.frames[0], holograms.dark, holograms.background) if x is not None
    )
    facts = {
        "inputs": [path.name for path in (source.inputs[0], source.inputs[-1])],
        "crc32": checksums(images),
        "optics": holograms.optics.model_dump(mode="json", exclude_defaults=True),
        "range_um": source.movie().range_um,
        "geometry": request.geometry.model_dump(mode="json", exclude_defaults=True),
        "settings": settings.model_dump(mode="json", exclude_defaults=True),
    }
    return json.loads(json.dumps(facts))


def _locator(source: Source, size_um: float, faintest: float) -> "Locator":
    from unlensed.reconstruction.tracking.locating import Locator  # imports torch

    movie = source.movie()
    return Locator(movie.holograms, movie.range_um, size_um, faintest, source.request.device)


def _measured_size_um(movie: Movie, device: str, monitor: Monitor) -> float:
    from unlensed.reconstruction.tracking.sizing import swimmers_size_um

    def read(number: int) -> np.ndarray:
        try:
            return movie.read(number)
        except ValueError:  # it is told when its turn comes
            return movie.holograms.frames[0]

    def frames() -> Iterator[np.ndarray]:
        for done, number in enumerate(
            np.linspace(0, len(movie) - 1, min(len(movie), _SIZING_FRAMES))
        ):
            monitor(Step(done / _SIZING_FRAMES))
            yield read(round(number))

    holograms = movie.holograms
    if not movie.has_background:
        holograms = replace(holograms, background=median_background(read, len(movie)))
    return swimmers_size_um(holograms, frames(), movie.range_um, device)


@lru_cache(maxsize=1)
def _opened(source: Source) -> Movie:
    return Movie(source.request.open(*source.inputs), source.request, dict(source.series))


@lru_cache(maxsize=1)
def _backgrounds(source: Source, around: range) -> list[np.ndarray]:
    """A place for the one that the parts of these frames share."""
    return []
