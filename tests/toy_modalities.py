"""A third modality, and holography with one more axis, as another package would add them."""

from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

from tests.helpers import profile
from unlensed.app.bench.setup import Setup
from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.registry import modality_paths
from unlensed.app.common.result import Result, Table
from unlensed.app.modalities.holography.modality import HOLOGRAPHY
from unlensed.app.modalities.loaded import Loaded
from unlensed.app.modalities.modality import Modality
from unlensed.reconstruction.methods import Method, methods
from unlensed.reconstruction.result import Image
from unlensed.resources.settings import Settings

ENTRY_POINTS = f"""
[unlensed.modalities]
contact = {__name__}:CONTACT
dimmed = {__name__}:DIMMED
[unlensed.methods]
absorbance = {__name__}:ABSORBANCE
"""


class ContactSetup(Setup):
    """The sample lies on the sensor, and its shadow is its picture."""

    modality: ClassVar[str] = "contact"
    has_heights: ClassVar[bool] = False
    white: float = 4095


@dataclass(frozen=True)
class Silhouettes:
    frames: list
    pitch_um: float
    white: float
    mode: ClassVar[str] = "contact"
    noun: ClassVar[str] = "silhouettes"
    distances_um: ClassVar[tuple] = ()

    @staticmethod
    def default_method(frame_count):
        return "absorbance"

    @property
    def shape(self):
        return self.frames[0].shape

    def only(self, index):
        return replace(self, frames=[self.frames[index]])

    def focused_at(self, distance_um):
        return self


def absorbance(silhouettes, settings, device, monitor):
    import torch

    share = silhouettes.frames[0].clip(1).astype(np.float32) / silhouettes.white
    return Image(torch.from_numpy(-np.log10(share))[None])


def load(stack, given, whole_stack):
    frames = [image.read() for image in stack.images]
    return Loaded(Silhouettes(frames, stack.pitch_um, stack.profile.setup.white), "stored")


def result(silhouettes, solved, extras, monitor):
    """On a grid of its own, twice as coarse, and with a table."""
    values = solved.pixels[0, ::2, ::2]
    return Result(
        {Channel(name="absorbance", unit="OD"): values},
        Grid(pitch_um=2 * silhouettes.pitch_um),
        tables={"totals": Table(["mean_od"], [[float(values.mean())]])},
    )


ABSORBANCE = Method("absorbance", "Of a shadow", Settings, f"{__name__}:absorbance", mode="contact")
CONTACT = Modality(data=Silhouettes, setup=ContactSetup, load=load, result=result)


class DimmedSetup(Setup):
    """Each hologram is taken at several levels of the light."""

    modality: ClassVar[str] = "dimmed"
    levels: tuple[float, ...] = (1.0, 0.5)

    @property
    def axes(self):
        return {"level": [f"level {level:g}" for level in self.levels]}

    @contextmanager
    def posed(self, bench, index):
        bench.set_light_level(self.levels[index["level"]])
        try:
            yield
        finally:
            bench.set_light_level(1)


DIMMED = replace(HOLOGRAPHY, setup=DimmedSetup)


def toy_profile(setup):
    return profile().model_copy(update={"setup": setup})


@pytest.fixture
def installed(tmp_path_factory, monkeypatch):
    """The entry points above, for this process and those that it spawns."""
    (info := tmp_path_factory.mktemp("site") / "toys-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toys\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(info.parent)
    for cached in (modality_paths, methods):
        cached.cache_clear()
    yield
    for cached in (modality_paths, methods):
        cached.cache_clear()
