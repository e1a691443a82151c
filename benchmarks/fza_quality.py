"""PSNR and SSIM of the FZA methods on a folder of square photographs, and a resolution figure.

`python -m benchmarks.fza_quality FOLDER [FIGURE.png]`
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.samples import shadows
from unlensed.drivers.simulated.samples import usaf_chart
from unlensed.reconstruction import Shadows, reconstruct
from unlensed.reconstruction.metrics import fidelity

METHODS = "bp", "cs", "admm", "lsgm", "mldm-i", "mldm-ii"
PHASES, PHASE_SETS = (0, 90, 180, 270), ((0, 180), (90, 270), (0, 90, 180, 270))
CHART_SCALE = 128  # so the bars of group 4, element 1 are 4 mm wide


def some(frames: Shadows, phases: tuple[int, ...]) -> Shadows:
    plate = frames.plate.model_copy(update={"phases_deg": phases})
    return replace(
        frames, frames=[frames.frames[PHASES.index(each)] for each in phases], plate=plate
    )


def scaled(frames: Shadows, method: str, truth: np.ndarray) -> np.ndarray:
    """After one gain for all colours."""
    picture = reconstruct(frames, method).pixels
    lit = picture[:, *frames.lit]
    return (picture * ((lit * truth).sum() / (lit**2).sum())).clip(0, 1)


def table(folder: Path) -> None:
    scores = defaultdict(list)
    for path in sorted(folder.glob("*.png")):
        frames, truth = shadows(
            picture=np.asarray(Image.open(path).convert("RGB"), np.float32) / 255, phases=PHASES
        )
        whole = np.zeros((3, *frames.shape), np.float32)
        whole[:, *frames.lit] = truth
        cases = [(method, (0, 90)) for method in METHODS]
        for method, phases in cases + [
            (method, each) for each in PHASE_SETS for method in ("admm", "mldm-i")
        ]:
            pair = [
                each.transpose(1, 2, 0)
                for each in (scaled(some(frames, phases), method, truth), whole)
            ]
            scores[method, phases].append(
                [*fidelity(*(each[frames.lit] for each in pair), 1), *fidelity(*pair, 1)]
            )
    print("| Method | Phases | Object | Whole frame |\n|---|---|---|---|")
    for (method, phases), rows in scores.items():
        print(
            "| `{}` | {} | {:.2f} / {:.3f} | {:.2f} / {:.3f} |".format(
                method, phases, *np.mean(rows, 0)
            )
        )


def figure(path: Path) -> None:
    """White bars on black, 199 mm wide at 300 mm."""
    chart = 1 - usaf_chart(568, 198_800 / 568 / CHART_SCALE).real
    frames, truth = shadows(picture=np.dstack([chart] * 3))
    pictures = {"truth": truth} | {
        method: scaled(frames, method, truth)[:, *frames.lit]
        for method in METHODS
        if method != "cs"
    }
    drawing = Figure((10.5, 7.4), layout="constrained")
    for axes, (name, picture) in zip(drawing.subplots(2, 3).flat, pictures.items(), strict=True):
        axes.imshow(picture.transpose(1, 2, 0), interpolation="nearest")
        axes.set(title=name, xticks=[], yticks=[])
    drawing.savefig(path, dpi=90)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        figure(Path(sys.argv[2]))
    table(Path(sys.argv[1]))
