"""TIFF files: plain, ImageJ's, Micro-Manager's, and OME-TIFF with its companion files."""

import io
import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPageSeries

from unlensed.drivers.image_files import planes as limits
from unlensed.drivers.image_files.arrays import Array, Key, check_loadable, planes_of
from unlensed.drivers.image_files.exports import REFERENCES, REFERENCES_TAG
from unlensed.drivers.image_files.formats import ome_xml, tiff_tags
from unlensed.drivers.image_files.formats.camera_raw import open_camera_raw
from unlensed.drivers.image_files.planes import (
    CHANNEL,
    HEIGHT,
    POSITION,
    TIME,
    UNKNOWN,
    OtherFormat,
    Planes,
    check_count,
    read_block,
)
from unlensed.drivers.image_files.reading import Reading

_LABELS = {"T": TIME, "R": POSITION, "M": POSITION, "Z": HEIGHT, "C": CHANNEL}
_LABELS |= {"Y": "y", "X": "x", "S": "s"}
_NO_INTENSITIES = PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB
_ALPHA = {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA}


def open_tiff(path: Path, reading: Reading, *, alone: bool = False) -> list[Planes]:
    """`alone` reads a file by itself, even if its metadata makes it one of a set."""
    with path.open("rb") as file:
        if not file.read(1):
            raise ValueError("the file is empty")
    flags: dict[str, Any] = {"_multifile": False, "is_mmstack": False} if alone else {}
    try:
        tiff = TiffFile(path, **flags)
    except tifffile.TiffFileError as error:
        raise OtherFormat from error
    with tiff:
        if tiff.pages and tiff.pages.first.is_dng:
            return open_camera_raw(path, reading)
        root = _parsed(tiff.ome_metadata)
        pointer = None if root is None or alone else root.find("{*}BinaryOnly")
        if pointer is None or not (main := path.parent / pointer.attrib["MetadataFile"]).is_file():
            return _positions(tiff, root, reading)
    if main.suffix.lower() in (".ome", ".xml"):
        return open_companion(main, reading)
    with TiffFile(main) as tiff:
        return _positions(tiff, _parsed(tiff.ome_metadata), reading)


def open_companion(path: Path, reading: Reading) -> list[Planes]:
    """OME-XML in a file of its own, which names the TIFFs."""
    root = ElementTree.parse(path).getroot()
    files = [path.parent / x.attrib["FileName"] for x in root.iterfind(".//{*}UUID[@FileName]")]
    if not (first := next(filter(Path.is_file, files), None)):
        raise ValueError("none of the TIFF files that it names is beside it")
    with TiffFile(first, omexml=ElementTree.tostring(root, "unicode")) as tiff:
        positions = _positions(tiff, root, reading)
    return [replace(each, members=frozenset([path, *files])) for each in positions]


def _parsed(xml: str | None) -> ElementTree.Element | None:
    with suppress(ElementTree.ParseError):  # tifffile then reads the pages as they come
        return ElementTree.fromstring(xml) if xml else None
    return None


def _positions(tiff: TiffFile, root: ElementTree.Element | None, reading: Reading) -> list[Planes]:
    with suppress(IndexError):
        tiff.pages[limits.MAX_FRAMES]  # follows the chain of pages no further than this
        check_count(limits.MAX_FRAMES + 1)
    if not (kept := _without_thumbnails(tiff.series)):
        return []
    kind = kept[0].kind
    if tiff.is_imagej and kind == "generic" and _imagej_lacks_pages(tiff):
        raise ValueError("the file is cut short")
    if kind != "ome" and len(kept) > 1 and not all(len(each) > 1 for each in kept):
        kept = [_as_one(kept)]
    images = [] if root is None else root.findall("{*}Image/{*}Pixels/{*}TiffData/../..")
    found = []
    for series in kept:
        whole = _planes(series, reading)
        # Micro-Manager's one series holds all positions, which its OME-XML lists one by one.
        axis = whole.axes.find(POSITION)
        parts = [whole] if axis < 0 else [whole.at(axis, k) for k in range(whole.sizes[axis])]
        for number, part in enumerate(parts, tiff.series.index(series) if kind == "ome" else 0):
            planes = tiff_tags.by_tags(part, page := series.keyframe)
            if kind in ("ome", "mmstack") and len(images) >= len(tiff.series) * len(parts):
                planes = ome_xml.described(planes, images[number])
            elif tiff.is_imagej:
                planes = tiff_tags.by_imagej(planes, page, tiff.imagej_metadata or {})
            if not (tiff.is_imagej or (kind == "ome" and page.colormap is not None)):
                planes = tiff_tags.as_shown(planes, page)
            if tiff.is_micromanager:
                planes = tiff_tags.by_micromanager(planes, tiff, page)
            found.append(planes)
    if found[0].record and (archive := tiff.pages.first.tags.valueof(REFERENCES_TAG)):
        with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
            references = {x: arrays[x].copy for x in REFERENCES if x in arrays}
        return [replace(found[0], references=references)]
    return found


def _imagej_lacks_pages(tiff: TiffFile) -> bool:
    return bool((tiff.imagej_metadata or {}).get("images", 1) > len(tiff.pages))


def _without_thumbnails(found: Sequence[TiffPageSeries]) -> list[TiffPageSeries]:
    """A thumbnail is marked as one, or is at most half as wide as the largest picture."""
    full = [each for each in found if not each.keyframe.is_reduced] or found
    widest = max((each.keyframe.imagewidth for each in full), default=0)
    return [each for each in full if 2 * each.keyframe.imagewidth > widest]


def _as_one(found: list[TiffPageSeries]) -> TiffPageSeries:
    """Pages that were appended one by one, in the order of the file."""
    key = found[0].keyframe
    for each in found:
        if each.keyframe.shape != key.shape:
            raise ValueError(
                f"the sizes differ among its pages: {key.shape}, {each.keyframe.shape}"
            )
    pages = sorted((x for each in found for x in each if x), key=lambda page: page.treeindex)
    return TiffPageSeries(pages, (len(pages), *key.shape), key.dtype, "I" + key.axes)


def _planes(series: TiffPageSeries, reading: Reading) -> Planes:
    key, shape = series.keyframe, series.get_shape(squeeze=True)
    is_ycbcr = key.photometric == PHOTOMETRIC.YCBCR
    if key.photometric in _NO_INTENSITIES or (is_ycbcr and key.compression != COMPRESSION.JPEG):
        raise ValueError(f"its colours are {PHOTOMETRIC(key.photometric).name}, not grey or RGB")
    labels = "".join(_LABELS.get(x, UNKNOWN) for x in series.get_axes(squeeze=True))
    is_colour = key.photometric == PHOTOMETRIC.RGB or is_ycbcr
    has_alpha = not is_colour and key.samplesperpixel == 2 and set(key.extrasamples) <= _ALPHA
    if not is_colour:
        labels = labels.replace("s", CHANNEL if has_alpha or CHANNEL not in labels else UNKNOWN)
    # tifffile's own kind holds any array, and its pages need not be the pictures.
    is_bare = series.kind == "shaped" and '"axes"' not in (key.shaped_description or "")
    if is_bare and key.samplesperpixel == 1:
        labels = ""
    take, release = _taker(series, shape)
    planes = planes_of(Array(shape, take, labels), reading if is_bare else Reading())
    if has_alpha and CHANNEL in planes.axes:
        planes = planes.at(planes.axes.rindex(CHANNEL), 0)
    members = {x.parent.filehandle.path for x in series if x} if series.is_multifile else ()
    return replace(
        planes,
        surely_colour=not is_bare,
        members=frozenset(map(Path, members)),
        release=release if planes.shape != (key.imagelength, key.imagewidth) else None,
    )


def _taker(
    series: TiffPageSeries, shape: tuple[int, ...]
) -> tuple[Callable[[Key], np.ndarray], Callable[[], None]]:
    """Reads part of a series, with its files open only meanwhile."""
    key_page, lock = series.keyframe, threading.Lock()
    path, dtype = Path(key_page.parent.filehandle.path), series.dtype
    stored_dtype = dtype.newbyteorder(key_page.parent.byteorder)
    offset = None if series.is_multifile else series.dataoffset
    paged = next(k for k in range(len(shape) + 1) if math.prod(shape[k:]) <= key_page.size)
    pages = [] if offset else list(series)

    def page(number: int) -> np.ndarray:
        if offset:
            return read_block(path, offset + number * key_page.nbytes, stored_dtype, shape[paged:])
        found = pages[number] if number < len(pages) else None
        if found is None or not any(found.databytecounts):
            raise ValueError("that frame is missing from the files")
        with lock:
            (handle := found.parent.filehandle).open()
            try:
                return found.asarray().reshape(shape[paged:])
            finally:
                handle.close()

    @cache
    def whole() -> np.ndarray:
        check_loadable(shape)
        return np.stack([page(k) for k in range(math.prod(shape[:paged]))]).reshape(shape)

    def take(key: Key) -> np.ndarray:
        leading = tuple(each for each in key[:paged] if isinstance(each, int))
        if len(leading) < paged:
            return whole()[key]
        return page(int(np.ravel_multi_index(leading, shape[:paged])) if paged else 0)[key[paged:]]

    return take, whole.cache_clear
