"""An array export of a run, read back as that run."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.frames.file_frames import FileFrames
from unlensed.app.frames.stack import Exposure, Stack
from unlensed.app.runs.manifest import Manifest
from unlensed.app.runs.shots import CHANNEL, Index
from unlensed.app.storage.records import reading_record
from unlensed.drivers.image_files import FileSeries, Intent
from unlensed.drivers.image_files.reading import Reading
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.colour.crosstalk import own_plane


class ExportedRun(FileFrames):
    """Its record gives the bench, so it needs no more options than the run did."""

    def __init__(self, paths: Sequence[Path], reading: Reading, intent: Intent) -> None:
        super().__init__(paths, reading, intent)
        with reading_record(paths[0]):
            self._manifest = Manifest.model_validate(self.files.record)
        self.profile, self.channels_are_lights = self._manifest.bench, self._manifest.plan.colour

    def metadata(self) -> dict[str, Any]:
        return dict(self.files.record or {})

    @property
    def _has_chosen_colour(self) -> bool:
        return False

    def _opened(self, paths: Sequence[Path]) -> FileSeries:
        reading = self.reading.model_copy(update={"channel": None})
        return FileSeries(paths, reading, replace(self._intent, all_channels=True))

    def _stack(self, index: Index) -> Stack:
        stack, manifest = super()._stack(index), self._manifest
        profile, layout = manifest.bench, manifest.layout
        assert layout
        if manifest.plan.colour and self.files.is_colour:  # the lights' channels read as RGB
            apart = [
                replace(image, read=partial(_one_light, image, colour), label=name)
                for image in stack.images
                for colour, name in enumerate(COLOURS)
            ]
            stack, count = replace(stack, images=apart), len(COLOURS)
        else:
            count = len(self.files.channels)
        # An export keeps each colour of each exposure as a channel.
        samples = 3 if len(layout.shape) == 3 and count > 1 else 1
        channels = manifest.channels
        per_height = count // samples
        distances_um = stack.heights_um if profile.setup.has_heights else None
        images = []
        for number, first in enumerate(stack.images[::samples]):
            height, channel = divmod(number, per_height)
            planes = stack.images[number * samples : (number + 1) * samples]
            mask, light = channels[channel % len(channels)]
            images.append(
                replace(
                    first,
                    read=first.read if samples == 1 else partial(_in_colour, planes),
                    index={**first.index, CHANNEL: channel},
                    distance_um=distances_um[height] if distances_um else None,
                    mask=mask,
                    light=light,
                    label=first.label and first.label.removesuffix(" red" * (samples > 1)),
                )
            )
        lost = [f"An export does not hold the bench's {name}." for name in profile.setup.files]
        return replace(
            stack,
            images=images,
            origin=stack.origin | {"sample": manifest.plan.sample},
            profile=profile,
            capture=layout.capture,
            bayer=layout.bayer,
            black_level=profile.black_level(layout.black_level),
            full_scale=layout.full_scale or math.inf,
            notes=[*stack.notes, *lost],
            is_of_movie=False,
            sensor_shape=manifest.sensor_shape,
        )


def _one_light(image: Exposure, colour: int) -> np.ndarray:
    return own_plane(image.read(), colour)


def _in_colour(planes: Sequence[Exposure]) -> np.ndarray:
    return np.dstack([plane.read() for plane in planes])
