"""What a calibration wins back on the flawed FZA bench: `python -m benchmarks.fza_bench`."""

import tempfile
import time
from concurrent.futures import Future
from contextlib import chdir

import numpy as np

from unlensed.app import api
from unlensed.app.modalities.fza import calibration
from unlensed.app.modalities.fza.results import as_shown
from unlensed.drivers.simulated.zone_plates import colour_chart


def agree(request: str) -> Future[bool]:
    answer: Future[bool] = Future()
    answer.set_result(True)
    return answer


def score(name: str, bench: api.Bench) -> None:
    """The preview's values against the displayed chart, after one gain."""
    run = api.record(bench, api.Plan(colour=True), name)
    start = time.process_time()
    picture = api.reconstruct(run, "admm")
    spent_s = time.process_time() - start
    shown = as_shown(run.shadows(0), picture.planes.cpu().numpy())
    chart = colour_chart(shown.shape[1]).transpose(2, 0, 1)
    error = np.mean((shown * (shown * chart).sum() / (shown**2).sum() - chart) ** 2)
    print(f"{name}: {-10 * np.log10(error):.1f} dB, {spent_s:.1f} s of CPU time")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with api.open_bench("simulated-fza") as bench:
            score("no flaws", bench)
        with api.open_bench("simulated-fza-flawed", agree) as bench:
            score("flawed", bench)
            flat = calibration.take_flat(bench)
            bench.profile, _ = calibration.saved_flat(bench.profile, flat, "bench.toml")
            start = time.process_time()
            found = calibration.calibrate_display(bench)
            print(f"{found.summary()} {time.process_time() - start:.1f} s, with the simulation.")
            bench.profile = bench.profile.model_copy(update={"setup": found.fza})
            score("flawed and calibrated", bench)


if __name__ == "__main__":
    main()
