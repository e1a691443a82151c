"""The FZA methods side by side, scored against what the display showed."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from unlensed.app.bench.targets import read_target
from unlensed.app.experiment.sheet import ROWS_A_SHEET, Cell, draw_sheet
from unlensed.app.experiment.targets import TARGET
from unlensed.app.modalities.display import Comparison
from unlensed.app.modalities.fza.display import PICTURE_DISPLAY
from unlensed.app.modalities.fza.results import as_shown
from unlensed.app.processing.request import Request
from unlensed.app.runs.manifest import MANIFEST
from unlensed.app.storage.files import checked_writable, new_folder
from unlensed.app.storage.tables import write_csv
from unlensed.drivers.image_files.names import in_value_order
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.tones import after_one_gain, light_of
from unlensed.reconstruction.methods import reconstruct
from unlensed.reconstruction.metrics import fidelity
from unlensed.reconstruction.result import Monitor, unwatched, within

METHODS = "bp", "cs", "admm", "lsgm", "mldm-i", "mldm-ii"


@dataclass(frozen=True)
class Score:
    """On the object alone, as the display shows it, after one gain. None without a reference."""

    scene: str
    method: str
    psnr_db: float | None
    ssim: float | None
    seconds: float
    reliable: bool


@dataclass(frozen=True)
class CompareJob:
    """`compare_methods`, for the window's worker."""

    inputs: tuple[Path, ...]
    request: Request
    reference: Path | None
    folder: Path

    def run(self, monitor: Monitor) -> list[Score]:
        return compare_methods(
            self.inputs,
            self.folder,
            reference=self.reference,
            request=self.request,
            monitor=monitor,
        )


def compare_methods(
    inputs: Iterable[str | Path],
    folder: str | Path,
    *,
    reference: str | Path | None = None,
    request: Request | None = None,
    monitor: Monitor = unwatched,
) -> list[Score]:
    """Reconstruct by all six methods, with their defaults, into a new folder.

    `inputs` are runs, folders of runs, or the files of one scene, whose geometry is in `request`.
    A run from `record_targets` is scored against its own target, unless there is a `reference`.
    """
    checked_writable(folder)
    scenes, request = _scenes([Path(each) for each in inputs]), request or Request()
    if reference and len(scenes) > 1:
        raise ValueError(f"a reference is of one scene, but there are {len(scenes)} runs")
    # With every frame, whichever method the request names.
    request = request.model_copy(update={"method": "admm", "settings": {}})
    works = [request.on(request.open(*paths)) for paths in scenes.values()]
    scores, rows = list[Score](), list[tuple[str, list[Cell]]]()
    with new_folder(folder) as scratch:
        for number, ((name, paths), work) in enumerate(zip(scenes.items(), works, strict=True), 1):
            watch = within(monitor, (number - 1) / len(works), number / len(works))
            own = paths[0] / TARGET
            target = read_target(Path(reference or own)) if reference or own.is_file() else None
            shadows, _ = work.located(within(watch, 0, 0))
            cells, own_scores = _compared(name, shadows, target, request.device, watch)
            scores += own_scores
            _save_pictures(scratch / "pictures" / name, cells)
            rows.append((name, cells))
            if len(rows) == ROWS_A_SHEET or number == len(works):
                sheet = f"-{(number - 1) // ROWS_A_SHEET + 1}" * (len(works) > ROWS_A_SHEET)
                draw_sheet(rows, scratch / f"comparison{sheet}")
                rows = []
        header = [field.name for field in fields(Score)]
        write_csv(scratch / "scores.csv", header, map(astuple, scores))
        write_csv(scratch / "means.csv", header, map(astuple, means(scores)))
    return scores


def means(scores: Sequence[Score]) -> list[Score]:
    """For each method, over the scenes that have a reference. Reliable if all of them are."""
    found = []
    for method in METHODS:
        own = [each for each in scores if each.method == method and each.psnr_db is not None]
        if own:
            values = np.array([(each.psnr_db, each.ssim, each.seconds) for each in own])
            psnr_db, ssim, seconds = values.mean(0).tolist()
            reliable = all(each.reliable for each in own)
            mean = Score(f"mean of {len(own)}", method, psnr_db, ssim, seconds, reliable)
            found.append(_rounded(mean))
    return found


def summary(scores: Sequence[Score]) -> list[str]:
    lines = [f"{x.method}: {x.psnr_db:.2f} dB, SSIM {x.ssim:.3f}." for x in means(scores)]
    if doubted := list(dict.fromkeys(each.scene for each in scores if not each.reliable)):
        lines.append(f"Not reliable: {', '.join(doubted)}.")
    return lines or ["There is no reference, so there are no scores."]


def _scenes(inputs: list[Path]) -> dict[str, tuple[Path, ...]]:
    def runs_in(path: Path) -> list[Path]:
        if (path / MANIFEST).exists():
            return [path]
        return in_value_order([each.parent for each in path.glob(f"*/{MANIFEST}")])

    if not inputs:
        raise ValueError("name a run, a folder of runs, or a scene's files")
    found = [runs_in(path) for path in inputs]
    if not any(found):
        return {
            inputs[0].resolve().stem.replace("*", "").replace("?", "") or "scene": tuple(inputs)
        }
    if not all(found):
        raise ValueError(f"{inputs[found.index([])]} is no run; give runs, or one scene's files")
    runs = [run.resolve() for run in chain(*found)]
    alike = len({run.name.casefold() for run in runs}) < len(runs)
    return {f"{k}_" * alike + run.name: (run,) for k, run in enumerate(runs, 1)}


def _compared(
    scene: str, shadows: Shadows, target: np.ndarray | None, device: str, monitor: Monitor
) -> tuple[list[Cell], list[Score]]:
    """The cells are the reference, if there is one, and then each method's picture."""
    truth = None if target is None else _on_the_object(scene, target, shadows)
    pictures, scores = [], []
    for number, method in enumerate(METHODS):
        watch = within(monitor, number / len(METHODS), (number + 1) / len(METHODS))
        started = time.perf_counter()
        solved = reconstruct(shadows, method, device=device, monitor=watch)
        seconds = time.perf_counter() - started
        pictures.append(as_shown(shadows, solved.pixels).transpose(1, 2, 0))
        scores.append(Score(scene, method, None, None, seconds, bool(solved.reliable)))
    cells = []
    if truth is not None:
        cells.append(Cell("reference", truth))
        pictures = _in_tone_of(truth, pictures, measured=bool(shadows.corrections.tone_curve))
        for number, picture in enumerate(pictures):
            psnr_db, ssim = fidelity(picture, truth, 1)
            scores[number] = replace(scores[number], psnr_db=psnr_db, ssim=ssim)
    for picture, score in zip(pictures, scores, strict=True):
        notes = [f"{score.psnr_db:.2f} dB / {score.ssim:.3f}"] if score.psnr_db is not None else []
        cells.append(
            Cell(score.method, picture, "\n".join(notes + ["not reliable"] * (not score.reliable)))
        )
    return cells, [_rounded(score) for score in scores]


def _on_the_object(scene: str, target: np.ndarray, shadows: Shadows) -> np.ndarray:
    """(y, x, colour) from 0 to 1, cut or resized as the window does it."""
    if not (shadows.plate and shadows.plate.object_size_um):
        raise ValueError(f"{scene}: to lay the reference on the object, give --object-size")
    given = Comparison(scene, (), target.transpose(2, 0, 1) / np.float32(255))
    assert PICTURE_DISPLAY.cut_comparison
    truth = PICTURE_DISPLAY.cut_comparison(given, shadows, None).transpose(1, 2, 0)
    return truth if shadows.colours == 3 else truth.mean(2, keepdims=True)


def _in_tone_of(truth: np.ndarray, shown: list[np.ndarray], *, measured: bool) -> list[np.ndarray]:
    """Each after one gain. Without a measured tone curve the reference may be sRGB or, as in a
    simulation, linear; whichever is nearer holds for all methods."""
    readings = [shown] if measured else [shown, [light_of(x) for x in shown]]
    scaled = ([after_one_gain(x, truth).clip(0, 1) for x in pictures] for pictures in readings)
    return min(scaled, key=lambda pictures: np.square(np.array(pictures) - truth).sum())


def _rounded(score: Score) -> Score:
    psnr_db, ssim = score.psnr_db and round(score.psnr_db, 3), score.ssim and round(score.ssim, 4)
    return replace(score, psnr_db=psnr_db, ssim=ssim, seconds=round(score.seconds, 2))


def _save_pictures(folder: Path, cells: list[Cell]) -> None:
    folder.mkdir(parents=True)
    for cell in cells:
        Image.fromarray(cell.rgb).save(folder / f"{cell.title}.png")
