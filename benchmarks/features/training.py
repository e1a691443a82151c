"""Training steps, the making of their holograms included."""

from benchmarks import peers
from benchmarks.features.fronts import Desk
from benchmarks.features.table import Iterated, fresh, row
from unlensed.app.learning.training import TrainJob
from unlensed.reconstruction.training.settings import TrainSettings

_STEPS = 30


def rows(desk: Desk) -> None:
    for batch in (1, 4, 40):
        training(desk, batch)


def training(desk: Desk, batch: int) -> None:
    bare = Iterated(lambda steps: peers.published_training(steps, batch), _STEPS)
    row(
        f"`train`, {_STEPS} steps",
        f"{batch} of 96²",
        ("Published network, bare loop", bare),
        lambda: TrainJob("simulated", fresh(), TrainSettings(steps=_STEPS, batch=batch)).run(),
        ["train", "simulated", "--steps", _STEPS, "--batch", batch, "-o", fresh()],
        lambda: desk.train(fresh(), _STEPS, batch),
    )
