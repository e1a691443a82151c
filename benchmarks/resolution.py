"""The finest bars that each `upsample` resolves on the simulated bench, and the manual's figure.

`python -m benchmarks.resolution [FIGURE.png]`, or `--time WIDTH HEIGHT` for time and memory at 2×.
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from benchmarks import samples
from benchmarks.benches import simulated
from unlensed.app.bench.bench import Bench
from unlensed.drivers.simulated.camera import BLACK_LEVEL
from unlensed.drivers.simulated.samples import FINE_ELEMENTS, Element
from unlensed.reconstruction import Holograms, reconstruct
from unlensed.reconstruction.result import Reconstruction

_LEAST_CONTRAST = 0.2 * 0.95  # a fifth of the chart's own
_SHOWN_UM, _SHOWN_PX_A_UM = ((-42, 42), (2, 84)), 5


def recorded() -> Holograms:
    profile, heights_um = simulated("simulated-fine", "320x320"), range(0, 60, 10)
    with Bench(profile) as bench:
        frames = [(bench.stage.move_to(z_um), bench.camera.snap().pixels)[1] for z_um in heights_um]
    distances_um = list(map(profile.distance_at, heights_um))
    return Holograms(frames, distances_um, profile.optics.plain, black_level=BLACK_LEVEL)


def amplitude_at(result: Reconstruction, pitch_um: float, places_um: np.ndarray) -> np.ndarray:
    """Places are (down, right) of the frame's middle."""
    middle = (result.shape[0] - 1) / 2
    return ndimage.map_coordinates(
        result.amplitude, middle + places_um / (result.pitch_um or pitch_um)
    )


def finest_element(result: Reconstruction, pitch_um: float) -> Element | None:
    """It and all wider ones keep a fifth of their contrast, both ways."""
    finest = None
    for element in FINE_ELEMENTS:
        across, along = element.bar_um * np.array(np.meshgrid(np.arange(0.5, 5), [1.5, 2.5, 3.5]))
        corner_um = np.array([element.top_um, element.left_um])[:, None, None]
        for places_um in ((across, along), (along, 7 * element.bar_um + across)):
            profile = amplitude_at(result, pitch_um, corner_um + places_um).mean(0)
            if profile[1::2].min() - profile[::2].max() < _LEAST_CONTRAST:
                return finest
        finest = element
    return finest


def panel(result: Reconstruction, pitch_um: float, title: str) -> np.ndarray:
    axes_um = (np.arange(*span, 1 / _SHOWN_PX_A_UM) for span in _SHOWN_UM)
    amplitude = amplitude_at(result, pitch_um, np.array(np.meshgrid(*axes_um, indexing="ij")))
    grey = (230 * amplitude).clip(0, 255).astype(np.uint8)
    grey = np.pad(grey, ((30, 4), (4, 4)), constant_values=255)
    return cv2.putText(grey, title, (6, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0, 1, cv2.LINE_AA)


def compare(figure: Path | None) -> None:
    holograms, panels = recorded(), []
    pitch_um = holograms.optics.pitch_um
    for upsample in (1, 2, 3):
        result = reconstruct(holograms, upsample=upsample)
        finest = finest_element(result, pitch_um)
        assert finest
        print(
            f"--upsample {upsample}: group {finest.group} element {finest.number},",
            f"bars of {finest.bar_um:.2f} µm or {finest.bar_um / pitch_um:.2f} px;",
            f"resolution_um {result.report.get('resolution_um')}",
        )
        panels.append(panel(result, pitch_um, f"--upsample {upsample}"))
    if figure:
        cv2.imwrite(str(figure), np.hstack(panels))


def timed(width: int, height: int) -> None:
    import resource  # not on Windows

    holograms = samples.holograms((height, width), 6)
    reconstruct(holograms.cut(slice(64), slice(64)), upsample=2, device="cpu")  # for the imports
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    result = reconstruct(holograms, upsample=2, device="cpu")
    print(
        f"{width} × {height}: {time.perf_counter() - start_s:.1f} s,",
        f"{time.process_time() - start_cpu_s:.1f} s of CPU, {result.report['detail_tiles']} tiles,",
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB",
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        timed(*map(int, sys.argv[2:]))
    else:
        compare(Path(sys.argv[1]) if sys.argv[1:] else None)
