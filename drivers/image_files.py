"""Image files as frames: for the watched folder, and for anything a user opens."""

import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, UnidentifiedImageError

SUFFIXES = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg", ".npy")
MAX_PIXELS, MAX_FRAMES = 160_000_000, 100_000


class UnreadableImage(ValueError):
    pass


@dataclass(frozen=True)
class StoredImage:
    """One frame of a file, not yet decoded."""

    name: str
    shape: tuple[int, int]
    _decode: Callable[[], np.ndarray]
    pitch_um: float | None = None
    """If the file is an OME-TIFF that gives it in micrometres."""

    def read(self) -> np.ndarray:
        """(y, x) or (y, x, RGB) in the file's own numbers, without any alpha channel."""
        with _reading(self.name):
            pixels = self._decode()
        if pixels.dtype.kind not in "buif":
            raise UnreadableImage(f"{self.name} holds {pixels.dtype} values, not intensities")
        if pixels.ndim == 3:
            pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
        pixels = in_working_type(pixels)
        if pixels.dtype.kind == "f" and (
            bad := pixels.size - np.count_nonzero(np.isfinite(pixels))
        ):
            raise UnreadableImage(f"{self.name} holds {bad} NaN or infinite values")
        return pixels


def in_working_type(pixels: np.ndarray) -> np.ndarray:
    """uint8, uint16, or else float32."""
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    with np.errstate(over="ignore"):
        return pixels.astype(np.float32, copy=False)


def list_images(path: Path) -> list[StoredImage]:
    """The frames of a file, from its header alone. Its content decides the format, not its name."""
    with _reading(str(path)):
        with path.open("rb") as file:
            magic = file.read(6)
        pitch_um = None
        if magic[:2] in (b"II", b"MM"):
            # A file is read by itself, even if its metadata names others.
            with tifffile.TiffFile(path, _multifile=False, is_mmstack=False) as tiff:
                found = _tiff_frames(path, tiff)
                pitch_um = _ome_pitch_um(tiff.ome_metadata or "")
        else:
            found = _npy_frames(path) if magic == b"\x93NUMPY" else [_picture(path)]
    if not found:
        raise UnreadableImage(f"{path} holds no image")
    for (height, width), _ in found:
        if not 0 < height * width <= MAX_PIXELS:
            raise UnreadableImage(
                f"{path} is {width} × {height}; a frame has 1 to {MAX_PIXELS:,} pixels"
            )
    return [
        StoredImage(f"{path}" if len(found) == 1 else f"{path} (frame {number})", *frame, pitch_um)
        for number, frame in enumerate(found, 1)
    ]


def list_all_images(paths: Iterable[Path]) -> list[StoredImage]:
    images: list[StoredImage] = []
    for path in paths:
        images += list_images(path)
        if len(images) > MAX_FRAMES:
            raise UnreadableImage(f"the files hold over {MAX_FRAMES:,} frames, which is the limit")
    return images


def _check_count(frames: int) -> None:
    """Before they are listed, as each takes memory, however small it is."""
    if frames > MAX_FRAMES:
        raise ValueError(f"it holds over {MAX_FRAMES:,} frames, which is the limit")


_Found = tuple[tuple[int, int], Callable[[], np.ndarray]]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise UnreadableImage(f"{name} is not a TIFF, PNG, BMP, JPEG or .npy image") from None
    except MemoryError:
        raise
    except Exception as error:  # each decoder has errors of its own for a damaged file
        reason = getattr(error, "strerror", None) or error
        raise UnreadableImage(f"cannot read {name}: {reason}") from error


def _tiff_frames(path: Path, tiff: tifffile.TiffFile) -> list[_Found]:
    found: list[_Found] = []
    with suppress(IndexError):
        tiff.pages[MAX_FRAMES]  # follows the chain of pages no further than this
        _check_count(MAX_FRAMES + 1)
    for series in tiff.series:
        key = series.keyframe
        if key.is_reduced:
            continue
        shape = key.imagelength, key.imagewidth
        if series.is_truncated:  # ImageJ keeps one directory for all frames past 4 GB
            stack = tifffile.memmap(path, mode="r").reshape(-1, *key.shape)
            _check_count(len(found) + len(stack))
            found += [(shape, partial(np.array, frame)) for frame in stack]
            continue
        pages = [page for page in series if page is not None]
        channels = series.sizes.get("channel", 1) if len(pages) == len(series) else 1
        if channels > 1 and not series.axes.endswith("CYX"):
            raise ValueError("its channels are not stored frame by frame")
        for first in range(0, len(pages), channels):
            indices = [page.index for page in pages[first : first + channels]]
            found.append((shape, partial(_read_tiff, path, indices)))
    return found


def _ome_pitch_um(xml: str) -> float | None:
    size = re.search(r'PhysicalSizeX="(\d+\.?\d*)"', xml)
    other_unit = re.search(r'PhysicalSizeXUnit="(?!µm)', xml)
    return float(size[1]) if size and not other_unit else None


def _read_tiff(path: Path, indices: list[int]) -> np.ndarray:
    with tifffile.TiffFile(path) as tiff:
        pages = [tiff.pages[index].aspage() for index in indices]
        if len(pages) > 1:
            return np.asarray(np.mean([page.asarray() for page in pages], 0, dtype=np.float32))
        (page,) = pages
        pixels = page.asarray()
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        return np.asarray((2**page.bitspersample - 1) - pixels)
    return np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels


def _npy_frames(path: Path) -> list[_Found]:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim < 2:
        raise ValueError(f"its shape is {array.shape}, not that of an image")
    frame_shape = array.shape[-3:] if array.ndim > 2 and array.shape[-1] <= 4 else array.shape[-2:]
    leading = array.shape[: -len(frame_shape)]
    _check_count(math.prod(leading))

    def read(number: int) -> np.ndarray:
        return np.array(array[np.unravel_index(number, leading) if leading else ()], order="C")

    return [(frame_shape[:2], partial(read, n)) for n in range(math.prod(leading))]


def _picture(path: Path) -> _Found:
    def open_picture() -> Image.Image:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(path, formats=("PNG", "BMP", "JPEG"))

    def read() -> np.ndarray:
        with open_picture() as picture:
            if picture.format == "PNG" and picture.mode in ("RGB", "RGBA"):
                picture.verify()
                return imagecodecs.png_decode(path.read_bytes())  # Pillow cuts colour to 8 bits
            indirect = picture.mode in ("P", "CMYK")
            return np.asarray(picture.convert("RGBA") if indirect else picture)

    with open_picture() as picture:
        return (picture.height, picture.width), read
