"""Training steps, the making of their holograms included."""

from benchmarks import peers
from benchmarks.features.fronts import Desk
from benchmarks.features.table import fresh, row
from unlensed.app.learning.training import TrainJob
from unlensed.reconstruction.training.settings import TrainSettings

_STEPS = 30


def rows(desk: Desk) -> None:
    for batch in (1, 4, 40):
        training(desk, batch)


def training(desk: Desk, batch: int) -> None:
    row(
        f"`train`, {_STEPS} steps",
        f"{batch} of 96²",
        ("Published network, bare loop", lambda: peers.published_training(_STEPS, batch)),
        lambda: TrainJob("simulated", fresh(), TrainSettings(steps=_STEPS, batch=batch)).run(),
        ["train", "simulated", "--steps", _STEPS, "--batch", batch, "-o", fresh()],
        lambda: desk.train(fresh(), _STEPS, batch),
    )
