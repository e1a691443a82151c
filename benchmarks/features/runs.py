"""Recording, opening runs, and batches."""

import json
from pathlib import Path

import tifffile

from benchmarks import peers
from benchmarks.benches import simulated
from benchmarks.features.fronts import Desk
from benchmarks.features.table import MIDDLING, SMALL, USUAL, fresh, row
from unlensed.app import api
from unlensed.app.bench.bench import Bench

_SENSOR = 3456, 4608


def rows(desk: Desk) -> None:
    for height, width in (SMALL, USUAL, _SENSOR):
        recording(desk, f"{width}x{height}")
    for frames in (100, 1000, 10_000):
        opening(desk, burst((64, 64), frames), frames)
    for shape, frames in ((SMALL, 30), (SMALL, 300), (MIDDLING, 30), (USUAL, 30), (_SENSOR, 4)):
        batch(desk, burst(shape, frames), f"{frames} of {shape[1]} × {shape[0]}")


def burst(shape: tuple[int, int], frames: int) -> Path:
    with Bench(simulated(region=f"{shape[1]}x{shape[0]}", max_rate_hz=1e4)) as bench:
        bench.camera.adjust(exposure_s=1e-4, gain_db=24)
        return api.record(bench, api.Plan(burst=frames), f"run-{shape[0]}-{frames}").paths[0]


def recording(desk: Desk, region: str) -> None:
    plan, profile = api.Plan(start_um=0), simulated(region=region)
    with Bench(profile) as bench:

        def bare() -> None:
            for z_um in plan.heights_um(0, 1):
                bench.stage.approach(z_um)
                bench.camera.snap()

        row(
            "`record`",
            f"6 of {region.replace('x', ' × ')}",
            ("Its moves and exposures alone", bare),
            lambda: api.record(bench, plan, fresh()),
            ["record", "--bench=simulated", "--roi", region, "-o", fresh()],
            lambda: desk.record(profile, plan, fresh()),
        )


def opening(desk: Desk, run: Path, frames: int) -> None:
    def bare() -> object:
        listed = json.loads((run / "run.json").read_bytes())["frames"]
        return tifffile.imread(run / listed[0]["file"], key=0)

    row(
        "Open a run",
        f"{frames:,} frames",
        ("json and tifffile, unchecked", bare),
        lambda: api.open_run(run).holograms(),
        window=lambda: desk.open([run]),
    )


def batch(desk: Desk, run: Path, size: str) -> None:
    request = api.Request(method="asm", geometry=api.Geometry(distance_um=(800,)))
    refocus = peers.pyholoscope_asm(api.open_run(run).holograms())

    def loop() -> None:
        for path in run.glob("frame*"):
            for image in refocus(tifffile.imread(path, key=0)):
                tifffile.imwrite(fresh(".ome.tif"), image)

    def window() -> float:
        desk.open([run])
        return desk.export(fresh(".ome.tif"), every_time_point=True)

    row(
        "`batch`, `asm`",
        size,
        ("A loop on PyHoloscope", loop),
        lambda: api.batch([run], request, fresh()),
        ["batch", run, "--method=asm", "--distance=800um", "-o", fresh()],
        window,
    )
