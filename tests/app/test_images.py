"""Files written by other libraries than those that read them, where there is a choice."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from unlensed.drivers.image_files import list_images
from unlensed.drivers.image_files.planes import UnreadableImage
from unlensed.reconstruction.core.pixels import one_channel

GREY = np.random.default_rng(0).integers(0, 256, (37, 52), np.uint8)
DEEP = GREY.astype(np.uint16) * 200 + 3
STACK = np.stack([DEEP + page for page in range(5)])


def colour(image, channels=3):
    return np.dstack([image] * 3 + [np.full_like(image, 255)] * (channels - 3))


def by_opencv(image):
    return lambda path: path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def by_tifffile(image, **options):
    return lambda path: tifffile.imwrite(path, image, **options)


def page_by_page(path):
    for page in STACK:
        tifffile.imwrite(path, page, append=True)


FILES = {
    "8.png": (by_opencv(GREY), [GREY]),
    "16.png": (by_opencv(DEEP), [DEEP]),
    "rgb16.png": (by_opencv(colour(DEEP)), [DEEP]),
    "rgba.png": (by_opencv(colour(GREY, 4)), [GREY]),
    "grey alpha.png": (lambda path: Image.fromarray(GREY).convert("LA").save(path), [GREY]),
    "palette.png": (lambda path: Image.fromarray(GREY).convert("P").save(path), [GREY]),
    "8.bmp": (by_opencv(GREY), [GREY]),
    "rgb.bmp": (by_opencv(colour(GREY)), [GREY]),
    "全息 图.tif": (by_opencv(DEEP), [DEEP]),
    "misnamed.jpg": (by_tifffile(DEEP), [DEEP]),
    "float.tif": (by_tifffile(DEEP / 7), [DEEP / 7]),
    "big-endian.tif": (by_tifffile(DEEP, byteorder=">"), [DEEP]),
    "zstd.tif": (by_tifffile(DEEP, compression="zstd", tile=(16, 16), bigtiff=True), [DEEP]),
    "inverted.tif": (by_tifffile(255 - GREY, photometric="miniswhite"), [GREY]),
    "rgba.tif": (by_tifffile(colour(DEEP, 4), photometric="rgb"), [DEEP]),
    "planar.tif": (
        by_tifffile(np.stack([DEEP] * 3), photometric="rgb", planarconfig="separate"),
        [DEEP],
    ),
    "channels.tif": (by_tifffile(STACK[:3], imagej=True, metadata={"axes": "CYX"}), [STACK[0]]),
    "pages.tif": (by_tifffile(STACK, compression="lzw"), STACK),
    "appended.tif": (page_by_page, STACK),
    "imagej.tif": (by_tifffile(STACK, imagej=True, metadata={"axes": "ZYX"}), STACK),
    "huge imagej.tif": (
        by_tifffile(STACK, imagej=True, truncate=True, metadata={"axes": "ZYX"}),
        STACK,
    ),
    "stack.ome.tif": (by_tifffile(STACK, metadata={"axes": "ZYX"}), STACK),
    "frame.npy": (lambda path: np.save(path, np.asfortranarray(DEEP, np.int64)), [DEEP]),
    "rgb.npy": (lambda path: np.save(path, colour(GREY)), [GREY]),
    "stack.npy": (lambda path: np.save(path, STACK[:3]), STACK[:3]),
}


@pytest.mark.parametrize("name", FILES)
def test_it_reads_what_users_have(tmp_path, name):
    write, expected = FILES[name]
    write(tmp_path / name)
    images = list_images(tmp_path / name)
    assert {image.shape for image in images} == {GREY.shape}
    assert np.array([one_channel(image.read()) for image in images]) == pytest.approx(
        np.array(expected), rel=1e-6
    )


def test_jpeg(tmp_path):
    by_opencv(colour(smooth := cv2.blur(GREY, (5, 5))))(tmp_path / "a.jpg")
    assert np.abs(one_channel(list_images(tmp_path / "a.jpg")[0].read()) - smooth).mean() < 2


def test_colour_is_reduced_in_floating_point():
    assert one_channel(np.array([[[0, 255, 1]]], np.uint8)) == pytest.approx(256 / 3)


@pytest.mark.parametrize(
    "name", ["8.png", "rgb16.png", "8.bmp", "a.jpg", "float.tif", "zstd.tif", "frame.npy"]
)
def test_a_file_cut_short_is_refused(tmp_path, name):
    FILES.get(name, (by_opencv(GREY),))[0](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(UnreadableImage, match=name):
        list_images(path)[0].read()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones(9), "shape"),
        (np.ones((9, 9), complex), "complex"),
        (np.full((9, 9), np.nan), "81 NaN"),
        (np.array([[{}]]), "cannot read"),
    ],
)
def test_an_array_that_is_no_hologram(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(UnreadableImage, match=message):
        list_images(tmp_path / "a.npy")[0].read()


def test_an_enormous_frame_is_refused_from_its_header(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", shape=(20_000, 20_000), dtype="u1")
    with pytest.raises(UnreadableImage, match="160,000,000 pixels"):
        list_images(tmp_path / "a.tif")
