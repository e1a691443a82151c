"""Trains every network on the four simulated sets at one budget, and prints the table.

`python -m benchmarks.network_quality FOLDER` goes on from whatever is already in the folder.
"""

import sys
import tempfile
from pathlib import Path

from unlensed.app.learning.datasets import SIMULATED_SETS, DatasetJob
from unlensed.app.learning.evaluation import EvaluateJob
from unlensed.app.learning.training import TrainJob
from unlensed.reconstruction.networks.metadata import NetworkName
from unlensed.reconstruction.training.settings import TrainSettings

NETWORKS: tuple[NetworkName, ...] = ("hrnet", "y-net", "dh-gan", "istaholo-published", "istaholo")
STEPS, RATE, ABLATED_SET = 300, 0.005, "text-phase"


def trained(data: Path, network: NetworkName, stages: int = 4) -> Path:
    folder = data.with_name(f"{data.name}-weights") / (network + f"-{stages}" * (stages != 4))
    settings = TrainSettings(
        network=network, stages=stages, steps=STEPS, batch=1, learning_rate=RATE
    )
    return (
        TrainJob.resuming(folder) if folder.exists() else TrainJob(data, folder, settings)
    ).run()


def show(data: Path, weights: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(EvaluateJob((data,), tuple(weights), Path(folder)).run(), flush=True)


def main(folder: Path) -> None:
    for name in SIMULATED_SETS:
        if not (data := folder / name).exists():
            DatasetJob((name,), data).run()
        show(data, [*(trained(data, network) for network in NETWORKS), Path("shipped")])
    for network in NETWORKS[-2:]:
        data = folder / ABLATED_SET
        show(data, [trained(data, network, stages) for stages in (2, 3, 4, 5)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
