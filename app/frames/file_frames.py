"""Image files as a source of frames."""

from collections.abc import Sequence
from pathlib import Path

from unlensed.app.frames.frames import FRAME, Frames
from unlensed.app.frames.stack import Exposure, Stack, check_sizes
from unlensed.app.runs.shots import Index
from unlensed.drivers.image_files import list_all_images


class FileFrames(Frames):
    """Every frame of these files, in their order."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._images = list_all_images(paths)
        check_sizes(self._images)
        super().__init__(paths, {FRAME: len(self._images)})

    def stack(self, index: Index) -> Stack:
        images = [
            Exposure(image.name, image.shape, image.read, {FRAME: number})
            for number, image in enumerate(self._images)
        ]
        return Stack(images, self.paths[0].name, self.origin(index), self._images[0].pitch_um)
