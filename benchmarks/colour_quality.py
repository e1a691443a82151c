"""The simulated slide's colours against the truth. Given a path, it also draws them."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab

from benchmarks.benches import simulated
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.modalities.holography.colour import srgb
from unlensed.drivers.simulated.slide import stained_slide
from unlensed.reconstruction import ColourHolograms, reconstruct

_SIDE_PX, _PATCH_PX, _BORDER_PX = 256, 576, 32
_INNER = np.s_[_BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX]


def recorded(name: str) -> ColourHolograms:
    with (
        Bench(simulated(name, f"{_SIDE_PX}x{_SIDE_PX}")) as bench,
        tempfile.TemporaryDirectory() as folder,
    ):
        return api.record(bench, api.Plan(colour=True), Path(folder, "run")).holograms()


def true_amplitudes(holograms: ColourHolograms) -> np.ndarray:
    """The middle of the slide's patch lies over the middle of the sensor."""
    pitch_um, first = holograms.optics.pitch_um, (_PATCH_PX - _SIDE_PX) // 2
    fine = abs(
        np.array([stained_slide(2 * _PATCH_PX, pitch_um / 2, x) for x in holograms.colours_um])
    )
    pixels = fine.reshape(3, _PATCH_PX, 2, _PATCH_PX, 2).mean((2, 4))
    return pixels[:, first : first + _SIDE_PX, first : first + _SIDE_PX].astype(np.float32)


def difference(picture: np.ndarray, truth: np.ndarray) -> float:
    return float(deltaE_ciede2000(rgb2lab(picture[_INNER]), rgb2lab(truth[_INNER])).mean())


def draw(pictures: dict[str, np.ndarray], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((2.2 * len(pictures), 2.45), layout="constrained")
    for axes, (title, picture) in zip(
        figure.subplots(1, len(pictures)), pictures.items(), strict=True
    ):
        axes.imshow(picture[_INNER])
        axes.set_title(title, fontsize=9)
        axes.set_axis_off()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    in_turn, at_once = recorded("simulated-colour"), recorded("simulated-bayer")
    truth = srgb(true_amplitudes(in_turn))
    cases = {
        "In turn, `asm`": (in_turn, "asm"),
        "In turn, one height, `istaholo`": (in_turn.only(0), "istaholo"),
        "In turn, one height": (in_turn.only(0), None),
        "In turn, six heights": (in_turn, None),
        "Mosaic, six heights, crosstalk left in": (replace(at_once, crosstalk=()), None),
        "Mosaic, six heights": (at_once, None),
        "Mosaic, one height": (at_once.only(0), None),
    }
    pictures = {}
    print("| Frames | Mean CIEDE2000 |\n|---|---|")
    for title, (frames, method) in cases.items():
        pictures[title] = srgb(reconstruct(frames, method).amplitude)
        print(f"| {title} | {difference(pictures[title], truth):.1f} |", flush=True)
    if sys.argv[1:]:
        shown = (
            "In turn, `asm`",
            "In turn, one height",
            "In turn, six heights",
            "Mosaic, six heights",
        )
        draw({x.replace("`", ""): pictures[x] for x in shown} | {"Truth": truth}, sys.argv[1])
