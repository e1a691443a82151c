"""From the paths that a user gives to a source of frames."""

from pathlib import Path

from unlensed.app.frames.file_frames import FileFrames
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.run_frames import RunFrames
from unlensed.app.runs.manifest import is_run_file


def open_frames(*inputs: str | Path, thorough: bool = False) -> Frames:
    """Open one run, or any number of image files.

    `thorough` looks into each of a run's files, rather than only at its size.
    """
    paths = [Path(each) for each in inputs]
    if not any(path.is_dir() or is_run_file(path) for path in paths):
        return FileFrames(paths)
    if len(paths) > 1:
        raise ValueError("give one run folder, or image files alone")
    return RunFrames(paths[0] if paths[0].is_dir() else paths[0].parent, thorough=thorough)
