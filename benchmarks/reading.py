"""Reading each format, beside its own library: from the file's name to every frame in memory."""

import contextlib
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import h5py
import numpy as np
import rawpy
import tifffile
import zarr
from astropy.io import fits
from PIL import Image
from scipy.io import loadmat, savemat

from benchmarks import samples
from benchmarks.timing import in_alternation, seconds
from tests.files.writers import write_dng, write_ser, write_video
from unlensed.drivers.image_files.reading import Reading
from unlensed.drivers.image_files.series import FileSeries

SHAPE, FRAMES, ROUNDS, LONG_FRAMES = (1944, 2592), 8, 9, 10_000
Case = tuple[str, str, str, Callable[[], object], dict[str, Any]]


def ours(name: str, **reading: Any) -> list[np.ndarray]:
    series = FileSeries([name], Reading(**reading))
    return [image.read() for time in range(series.time_points) for image in series.stack(time)]


def by_pyav(name: str) -> list[np.ndarray]:
    with av.open(name) as file:
        return [frame.to_ndarray(format="gray") for frame in file.decode(video=0)]


def by_h5py(name: str) -> np.ndarray:
    with h5py.File(name) as file:
        return file["frames"][()]


def by_rawpy(name: str) -> np.ndarray:
    with rawpy.imread(name) as raw:
        return raw.raw_image_visible.copy()


def cases() -> Iterator[Case]:
    """Each writes its file first."""
    frame = samples.holograms(SHAPE).frames[0] >> 2
    stack = np.array([np.roll(frame, 16 * k, 1) for k in range(FRAMES)])
    small = (stack >> 4).clip(0, 255).astype(np.uint8)
    for label, name, options in (
        ("TIFF", "a.tif", {}),
        ("TIFF, LZW", "lzw.tif", {"compression": "lzw"}),
        ("OME-TIFF", "a.ome.tif", {"metadata": {"axes": "ZYX"}}),
        ("ImageJ", "ij.tif", {"imagej": True, "metadata": {"axes": "TYX"}}),
    ):
        tifffile.imwrite(name, stack, **options)
        yield label, name, "tifffile", lambda name=name: tifffile.imread(name), {}
    Path("folder").mkdir()
    names = [f"folder/{k}.tif" for k in range(FRAMES)]
    for name, pixels in zip(names, stack, strict=True):
        tifffile.imwrite(name, pixels)
    yield "Folder of TIFFs", "folder", "tifffile", lambda: list(map(tifffile.imread, names)), {}
    for name, pixels in (("a.png", frame), ("a.jpg", small[0]), ("a.bmp", small[0])):
        Image.fromarray(pixels).save(name, compress_level=1)
        yield name[2:].upper(), name, "Pillow", lambda name=name: np.asarray(Image.open(name)), {}
    cv2.imwrite("a.pgm", frame)
    yield "PGM", "a.pgm", "OpenCV", lambda: cv2.imread("a.pgm", cv2.IMREAD_UNCHANGED), {}
    write_dng("a.dng", frame)
    yield "DNG", "a.dng", "rawpy", lambda: by_rawpy("a.dng"), {}
    fits.writeto("a.fits", stack)
    yield "FITS", "a.fits", "Astropy", lambda: fits.getdata("a.fits"), {}
    np.save("a.npy", stack)
    yield ".npy", "a.npy", "NumPy", lambda: np.load("a.npy"), {}
    np.savez("a.npz", frames=stack)
    yield ".npz", "a.npz", "NumPy", lambda: np.load("a.npz")["frames"], {}
    savemat("a.mat", {"frames": np.moveaxis(stack, 0, 2)})
    yield "MAT 5", "a.mat", "SciPy", lambda: loadmat("a.mat"), {}
    with h5py.File("a.h5", "w") as file:
        file["frames"] = stack
    yield "HDF5", "a.h5", "h5py", lambda: by_h5py("a.h5"), {}
    with h5py.File("b.mat", "w", userblock_size=512) as file:
        file["frames"] = stack.swapaxes(1, 2)
    with Path("b.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    yield (
        "MAT 7.3",
        "b.mat",
        "h5py, turned to rows",
        lambda: by_h5py("b.mat").swapaxes(1, 2).copy(),
        {},
    )
    group = zarr.create_group("a.zarr", zarr_format=2)
    group.create_array("0", data=stack, chunks=(1, 972, 864))
    group.attrs["multiscales"] = [{"axes": list("zyx"), "datasets": [{"path": "0"}]}]
    yield "OME-Zarr", "a.zarr", "zarr", lambda: zarr.open("a.zarr", mode="r")["0"][:], {}
    stack.tofile("a.raw")
    reading = {"frame_size": "{1}x{0}".format(*SHAPE), "pixel_format": "Mono16"}
    yield "No header", "a.raw", "NumPy", lambda: np.fromfile("a.raw", "<u2"), reading
    write_ser(Path("a.ser"), small)
    yield "SER", "a.ser", "PyAV", lambda: by_pyav("a.ser"), {}
    write_video("a.avi", small, "rawvideo", "gray")
    yield "AVI, uncompressed", "a.avi", "PyAV", lambda: by_pyav("a.avi"), {}
    write_video("a.mp4", small, "libx264", "yuv420p", given="gray", options={"preset": "veryfast"})
    yield "MP4, H.264", "a.mp4", "PyAV", lambda: by_pyav("a.mp4"), {}


def long_videos() -> None:
    frame = (samples.holograms((256, 256)).frames[0] >> 6).clip(0, 255).astype(np.uint8)
    movie = np.broadcast_to(frame, (LONG_FRAMES, *frame.shape))
    write_ser(Path("long.ser"), movie)
    write_video("long.avi", movie, "rawvideo", "gray")
    write_video(
        "long.mp4", movie, "libx264", "yuv420p", given="gray", options={"preset": "veryfast"}
    )
    print(f"\n| {LONG_FRAMES:,} frames of 256 × 256 | First frame | Last frame | Memory |")
    print("|---|---|---|---|")
    for name in "long.avi", "long.mp4", "long.ser":
        start = time.perf_counter()
        (series := FileSeries([name])).image(0, 0).read()
        first_s = time.perf_counter() - start
        last_s = seconds(series.image(LONG_FRAMES - 1, 0).read)
        tracemalloc.start()
        series = FileSeries([name])
        for number in range(LONG_FRAMES):
            series.image(number, 0).read()
        peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        series.close()
        print(
            f"| {name[5:].upper()} | {first_s * 1e3:.0f} ms | {last_s * 1e3:.0f} ms "
            f"| {peak_mb:.1f} MB |"
        )


def main() -> None:
    print("| Format | Unlensed | Library | Ratio |\n|---|---|---|---|")
    for label, name, library, theirs, reading in cases():
        ours_s, theirs_s = in_alternation(ROUNDS, partial(ours, name, **reading), theirs)
        print(
            f"| {label} | {ours_s * 1e3:.1f} ms | {library}, {theirs_s * 1e3:.1f} ms "
            f"| {ours_s / theirs_s:.2f} |",
            flush=True,
        )
    long_videos()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
