"""From the paths that a user gives to a source of frames."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from unlensed.app.frames.exported_run import ExportedRun
from unlensed.app.frames.file_frames import FileFrames
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.run_frames import RunFrames
from unlensed.app.runs.manifest import MANIFEST, is_run_file
from unlensed.app.storage.records import RECORD
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.names import expanded, in_series_order
from unlensed.drivers.image_files.planes import UnreadableImage
from unlensed.drivers.image_files.reading import AS_STATED, Reading


def open_frames(
    *inputs: str | Path,
    reading: Reading = AS_STATED,
    intent: Intent | None = None,
    thorough: bool = False,
) -> Frames:
    """Open one run, or any number of image files, videos, folders of images and wildcards.

    `thorough` looks into each of a run's files, rather than only at its size.
    """
    paths, intent = expanded(inputs), intent or Intent()
    for path in (each for each in paths if (each / RECORD).is_file() and not run_folder(each)):
        raise ValueError(f"{path} is a result, not a run or a folder of frames")
    if not (runs := [folder for path in paths if (folder := run_folder(path))]):
        frames = FileFrames(paths, reading, intent)
        is_of_run = {"bench", "layout", "plan"} <= (frames.files.record or {}).keys()
        return ExportedRun(paths, reading, intent) if is_of_run else frames
    if len(paths) > 1:
        raise ValueError("give one run folder, or image files alone")
    return RunFrames(runs[0], thorough=thorough).read_as(reading, intent)


def run_folder(path: Path) -> Path | None:
    """The run that a path stands for, if it does."""
    folder = path.parent if is_run_file(path) else path
    return folder if path.name == MANIFEST or (folder / MANIFEST).exists() else None


def separate_sources(
    inputs: Sequence[str | Path | tuple[Path, ...]], reading: Reading, intent: Intent
) -> list[tuple[Path, ...]]:
    """The paths of each run, file or folder among many. A tuple is one source as it stands.

    Single frames that lie in one folder are one source if the options speak of a stack or a
    movie. With a distance for each frame, they make as many stacks as they fill.
    """
    sources = [tuple(map(Path.resolve, each)) for each in inputs if isinstance(each, tuple)]
    separate = expanded(each for each in inputs if not isinstance(each, tuple))
    folders: dict[Path, list[Path]] = defaultdict(list)
    joining = intent.stack or intent.depth or intent.movie or reading.axes
    for path in dict.fromkeys(each.resolve() for each in separate):
        if joining and _is_one_frame(path, reading, intent):
            folders[path.parent].append(path)
        else:
            sources.append((path,))
    for files in folders.values():
        size = intent.depth or len(files)
        if size < len(files):
            files = in_series_order(files)
        sources += (tuple(files[at : at + size]) for at in range(0, len(files), size))
    return sources


def _is_one_frame(path: Path, reading: Reading, intent: Intent) -> bool:
    if path.is_file() and not run_folder(path):
        with suppress(UnreadableImage):  # it is told when the source is opened
            files = FileFrames([path], reading.model_copy(update={"axes": None}), intent)
            return math.prod(files.sizes.values()) == 1
    return False
