"""Every feature through Python, the command line and the window, beside a peer or a baseline.

`python -m benchmarks.features [WORD...]` takes only the groups that are named.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from itertools import count
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from benchmarks import peers, samples
from benchmarks.fronts import Desk, command
from benchmarks.timing import simulated, warm_seconds
from unlensed.app import api
from unlensed.app.bench import Bench
from unlensed.app.fields import to_user
from unlensed.app.learning.training import TrainJob
from unlensed.app.ui.export_dialog import ExportDialog
from unlensed.drivers.image_files import list_images
from unlensed.reconstruction import autofocus, reconstruct
from unlensed.reconstruction.training.settings import TrainSettings

SMALL, USUAL, LARGE, VAST = (256, 256), (1279, 1283), (3522, 4650), (11_000, 14_500)
OPTICS = {"wavelength": "532nm", "pitch": "1.34um"}
_numbers = count()


def fresh(suffix: str = "") -> Path:
    return Path("out", f"{next(_numbers)}{suffix}")


def options(typed: dict[str, object]) -> list[str]:
    return [f"--{key.replace('_', '-')}={value}" for key, value in typed.items()]


def row(
    feature: str,
    size: object,
    python: Callable[[], object] | None = None,
    line: list[object] | None = None,
    window: Callable[[], float] | None = None,
    peer: tuple[str, Callable[[], object]] | None = None,
) -> None:
    def shown(seconds: float | None) -> str:
        return (
            ""
            if seconds is None
            else f"{seconds * 1e3:.3g} ms"
            if seconds < 0.9995
            else f"{seconds:.3g} s"
        )

    ours, (line_s, peak_gb) = (
        python and warm_seconds(python),
        command(*line) if line else (None, None),
    )
    beside = ["", ""]
    if peer:
        theirs = warm_seconds(peer[1])
        beside = [f"{peer[0]}, {shown(theirs)}", f"{theirs / (ours or line_s):.1f}×"]
    size = "{1} × {0}".format(*size) if isinstance(size, tuple) else size
    cells = (
        feature,
        size,
        shown(ours),
        shown(line_s),
        shown(window and window()),
        f"{peak_gb:.1f} GB" if peak_gb else "",
        *beside,
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    shutil.rmtree("out", ignore_errors=True)


def start_up(desk: Desk) -> None:
    row(
        "`--help`",
        "",
        line=["--help"],
        peer=("Python and click", lambda: command(program=["-c", "import click"])),
    )


def files(desk: Desk) -> None:
    frame = samples.holograms(LARGE).frames[0]
    eight = Image.fromarray((frame >> 6).astype(np.uint8))
    writers = {
        "tif": lambda path: tifffile.imwrite(path, frame),
        "png": lambda path: Image.fromarray(frame).save(path, compress_level=1),
        "jpg": eight.save,
        "bmp": eight.save,
        "npy": lambda path: np.save(path, frame),
    }
    readers = {"tif": ("tifffile", tifffile.imread), "npy": ("NumPy", np.load)}
    for suffix, write in writers.items():
        write(path := Path(f"frame.{suffix}"))
        name, read = readers.get(suffix, ("Pillow", lambda path: np.asarray(Image.open(path))))
        row(
            f"Read .{suffix}",
            LARGE,
            lambda path=path: np.ascontiguousarray(list_images(path)[0].read()),
            window=lambda path=path: desk.open([path], **OPTICS, distance="800um"),
            peer=(name, lambda path=path, read=read: read(path)),
        )


def holography(desk: Desk) -> None:
    for shape in (SMALL, USUAL, LARGE, VAST):
        stack = samples.holograms(shape, 1 if shape == VAST else 6)
        one, large = stack.only(0), shape in (LARGE, VAST)
        tifffile.imwrite("one.tif", one.frames[0])
        tifffile.imwrite("six.tif", stack.frames, photometric="minisblack")
        cases = {
            "asm": ("PyHoloscope", peers.pyholoscope_asm(one.frames[0])),
            "istaholo": None
            if large
            else ("`compressive`", lambda one=one: reconstruct(one, "compressive")),
            "compressive": None
            if large
            else ("FISTA in SciPy", lambda one=one: peers.fista_in_scipy(one)),
            "multi-height": None
            if large
            else ("Classic in SciPy", lambda stack=stack: peers.classic_in_scipy(stack)),
        }
        for method, peer in list(cases.items())[: 1 if shape == VAST else None]:
            frames, path = (
                (stack, Path("six.tif")) if method == "multi-height" else (one, Path("one.tif"))
            )
            typed = (
                OPTICS
                | {"distance": "800um"}
                | ({"step": "10um"} if frames is stack and frames is not one else {})
            )

            def python(frames: object = frames, method: str = method) -> object:
                result = reconstruct(frames, method)
                return result.amplitude, result.phase

            def window(path: Path = path, typed: dict = typed, method: str = method) -> float:
                return desk.open([path], **typed) and desk.save(method, fresh().absolute())

            line = ["reconstruct", path, *options(typed), "--method", method, "-o", fresh()]
            row(f"`{method}`", shape, python, line, None if shape == VAST else window, peer)
        if shape != VAST:
            row(
                "Autofocus",
                shape,
                lambda one=one: autofocus(one, (300, 1500)),
                ["focus", "one.tif", *options(OPTICS), "--range", "300um:1.5mm"],
                lambda: (
                    desk.open([Path("one.tif")], **OPTICS, distance="700um")
                    and desk.timed(desk.window.focus_bar.autofocus, desk.window.focus_bar.found)
                ),
                ("PyHoloscope", lambda one=one: peers.pyholoscope_focus(one.frames[0])),
            )


def fza(desk: Desk) -> None:
    for side, methods in (
        (101, ("admm",)),
        (256, ("bp", "cs", "admm", "lsgm", "mldm-i", "mldm-ii")),
        (810, ("bp", "admm", "mldm-i")),
    ):
        shadows, _ = samples.shadows(side)
        tifffile.imwrite("phases.tif", shadows.frames, photometric="rgb")
        typed = to_user(shadows.plate) | {"pitch": f"{shadows.pitch_um}um", "bin": shadows.bin}
        beside = {
            "bp": (
                "Circular, in NumPy",
                lambda shadows=shadows: peers.circular_back_propagation(shadows),
            ),
            "admm": ("LenslessPiCam", lambda shadows=shadows: peers.lensless_admm(shadows)),
        }
        for method in methods:
            row(
                f"`{method}`",
                f"{side}² × 3",
                lambda shadows=shadows, method=method: reconstruct(shadows, method).pixels,
                ["reconstruct", "phases.tif", *options(typed), "--method", method, "-o", fresh()],
                lambda typed=typed, method=method: (
                    desk.open([Path("phases.tif")], 1, **typed)
                    and desk.save(method, fresh().absolute())
                ),
                beside.get(method),
            )


def runs(desk: Desk) -> None:
    for frames in (100, 1000, 10_000):
        with Bench(simulated(region="64x64", max_rate_hz=1e4)) as bench:
            bench.camera.adjust(exposure_s=1e-4, gain_db=24)
            run = api.record(bench, api.Plan(burst=frames), f"run{frames}").paths[0]
        row(
            "Open a run",
            f"{frames:,} frames",
            lambda run=run: api.open_run(run).holograms(),
            window=lambda run=run: desk.open([run]),
            peer=("Parsing its JSON", lambda run=run: json.loads((run / "run.json").read_bytes())),
        )
    request, quick = (
        api.Request(method="asm", geometry=api.Geometry(distance_um=(800,))),
        ["--method", "asm", "--distance", "800um"],
    )
    for frames in (100, 1000):
        run = Path(f"run{frames}")
        row(
            "`batch`, `asm`",
            f"{frames:,} of 64²",
            lambda run=run: api.batch([run], request, fresh()),
            ["batch", run, *quick, "-o", fresh()],
        )
    row(
        "`record`",
        "6 of 4608 × 3456",
        line=["record", "--bench", "simulated", "-o", fresh()],
    )


def exports(desk: Desk) -> None:
    for shape in (USUAL, LARGE):
        tifffile.imwrite("one.tif", samples.holograms(shape).frames[0])
        geometry = api.Geometry(wavelength_um=0.532, pitch_um=1.34, distance_um=(800,))
        api.save_result(
            api.open_run("one.tif"), api.Request(geometry=geometry), result := f"result{shape[0]}"
        )
        desk.open([Path("one.tif")], **OPTICS, distance="800um")

        def copy(result: str = result) -> object:
            return shutil.copytree(result, fresh())

        for suffix in (
            ".ome.tif",
            ".ome.zarr",
            ".mat",
            ".npz",
            ".png",
            *[".mp4"] * (shape == USUAL),
        ):
            sweep = {"sweep": "200um", "planes": 21} if suffix == ".mp4" else {}
            settings = api.ExportSettings(**({"sweep_um": 200, "planes": 21} if sweep else {}))

            def window(suffix: str = suffix, sweep: dict = sweep) -> float:
                desk.window.tools.export.trigger()
                dialog = next(
                    each for each in desk.window.findChildren(ExportDialog) if each.isVisible()
                )
                dialog.format.setCurrentIndex(dialog.format.findData(suffix))
                dialog.form.fill_all(sweep)
                return desk.timed(
                    lambda: dialog.export_to(fresh().absolute()),
                    desk.window.reconstruction_panel.work.told,
                )

            row(
                f"Export {suffix}" + ", 21 planes" * bool(sweep),
                shape,
                lambda result=result, suffix=suffix, settings=settings: api.export(
                    result, fresh(suffix), settings
                ),
                ["export", result, *options(sweep), "-o", fresh(suffix)],
                window,
                None if suffix in (".png", ".mp4") else ("Copying the files", copy),
            )


def training(desk: Desk) -> None:
    for batch in (1, 10):
        settings = TrainSettings(steps=10, batch=batch)
        row(
            "`train`, 10 steps",
            f"{batch} of 96²",
            lambda settings=settings: TrainJob("simulated", fresh(), settings).run(),
            ["train", "simulated", "--steps", 10, "--batch", batch, "-o", fresh()],
        )


if __name__ == "__main__":
    groups = [
        each
        for each in (start_up, files, holography, fza, runs, exports, training)
        if each.__name__ in sys.argv or len(sys.argv) == 1
    ]
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["UNLENSED_HOME"] = scratch
        the_desk = Desk()
        print(
            "| Feature | Size | Python | Command | Window | Memory | Beside | Speed |\n"
            + "|---" * 8
            + "|"
        )
        try:
            for group in groups:
                group(the_desk)
        finally:
            the_desk.window.close()
