"""Each export of a result, beside the few lines that a user would write for it."""

from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import tifffile
import zarr
from matplotlib.figure import Figure
from scipy.io import savemat

from benchmarks import peers, samples
from benchmarks.features.fronts import Desk
from benchmarks.features.table import LARGE, OPTICS, SMALL, USUAL, fresh, options, row
from unlensed.app import api
from unlensed.app.common.fields import from_user
from unlensed.reconstruction import Holograms

_PLANES = 21
Writer = Callable[[Path, np.ndarray], object]


def rows(desk: Desk) -> None:
    geometry = api.Geometry(wavelength_um=0.532, pitch_um=1.34, distance_um=(800,))
    for shape in (SMALL, USUAL, LARGE):
        holograms, result = samples.holograms(shape), Path(f"result{shape[0]}")
        tifffile.imwrite("one.tif", holograms.frames[0])
        api.save_result(api.open_run("one.tif"), api.Request(geometry=geometry), result)
        desk.open([Path("one.tif")], **OPTICS, distance="800um")
        writers: dict[str, tuple[str, Writer]] = {
            ".ome.tif": ("tifffile", tifffile.imwrite),
            ".ome.zarr": ("zarr", zarr.save),
            ".mat": ("SciPy", lambda path, images: savemat(path, _variables(images))),
            ".npz": ("NumPy", lambda path, images: np.savez(path, **_variables(images))),
            ".png": ("Matplotlib", _figure),
            ".mp4": ("PyHoloscope and PyAV", _movie_of(holograms)),
        }
        for suffix, (name, write) in writers.items():
            exporting(desk, result, shape, suffix, name, write)


def exporting(
    desk: Desk, result: Path, shape: tuple[int, int], suffix: str, name: str, write: Writer
) -> None:
    typed = {"sweep": "200um", "planes": _PLANES} if suffix == ".mp4" else {}
    files = [result / f"{part}.ome.tif" for part in ("amplitude", "phase")]
    row(
        f"Export {suffix}",
        shape,
        (name, lambda: write(fresh(suffix), np.array([tifffile.imread(each) for each in files]))),
        lambda: api.export(result, fresh(suffix), from_user(api.ExportSettings, typed)),
        ["export", result, *options(typed), "-o", fresh(suffix)],
        lambda: desk.export(fresh(suffix), **typed),
    )


def _variables(images: np.ndarray) -> dict[str, np.ndarray]:
    amplitude, phase = images
    return {"amplitude": amplitude, "phase": phase, "field": amplitude * np.exp(1j * phase)}


def _figure(path: Path, images: np.ndarray) -> None:
    figure = Figure((12.5, 5.25))
    for axes, image in zip(figure.subplots(1, 2), images, strict=True):
        figure.colorbar(axes.imshow(image))
    figure.savefig(path, dpi=300)


def _movie_of(holograms: Holograms) -> Writer:
    def write(path: Path, images: np.ndarray) -> None:
        refocus = peers.pyholoscope_asm(holograms)
        height, width = (
            min(n, round(n * 1920 / max(holograms.shape))) & ~1 for n in holograms.shape
        )
        with av.open(path, "w") as movie:
            stream = movie.add_stream("libx264", 10, {"crf": "16", "preset": "veryfast"})
            stream.codec_context.width, stream.codec_context.height = width, height
            for distance_um in np.linspace(700, 900, _PLANES):
                (amplitude,) = refocus(distance_um=distance_um, phase=False)
                grey = (amplitude * (255 / amplitude.max())).astype(np.uint8)
                movie.mux(stream.encode(av.VideoFrame.from_ndarray(grey, "gray")))
            movie.mux(stream.encode())

    return write
