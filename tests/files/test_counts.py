"""What a file states of its numbers is used, and what it hides is noticed."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from tests.files.writers import (
    HEIGHT,
    WIDTH,
    frames_of,
    opened,
    packed_for_csi2,
    pictures,
    write_dng,
    write_tiff,
)
from unlensed.drivers.image_files.planes import UnreadableImage

DEEP, BYTES = pictures(), pictures(dtype="u1", most=255)
equal = np.testing.assert_array_equal


def frame(name, **reading):
    return frames_of(opened(name, **reading))[0, 0]


def mosaic(gains):
    return np.rint(DEEP * np.tile(gains, (HEIGHT // 2, WIDTH // 2))).astype("u2")


def srgb_encoded():
    return np.rint(255 * (1.055 * (BYTES / 255) ** (1 / 2.4) - 0.055)).astype("u1")


def stating_srgb():
    exif, chunks = Image.Exif(), PngImagePlugin.PngInfo()
    exif.get_ifd(0x8769)[0xA001] = 1
    chunks.add(b"sRGB", b"\0")
    profile = {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()}
    return {
        "exif.jpg": {"exif": exif, "quality": 100},
        "icc.jpg": {"quality": 100, **profile},
        "chunk.png": {"pnginfo": chunks},
        "icc.png": profile,
        "icc.tif": profile,
    }


@pytest.mark.parametrize("name", stating_srgb())
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_stated_srgb_gamma_is_undone(name, mode):
    Image.fromarray(encoded := srgb_encoded()).convert(mode).save(name, **stating_srgb()[name])
    assert np.abs(np.atleast_3d(frame(name))[..., 0] - BYTES).mean() < 0.6
    assert "sRGB gamma was undone" in opened(name).notes[0]
    kept = np.atleast_3d(frame(name, gamma="linear"))[..., 0]
    assert np.abs(kept.astype(int) - encoded).mean() < 0.3


def test_a_pngs_own_power():
    (chunks := PngImagePlugin.PngInfo()).add(b"gAMA", (50_000).to_bytes(4, "big"))
    Image.fromarray(np.rint(np.sqrt(DEEP * 65535.0)).astype("u2")).save("a.png", pnginfo=chunks)
    assert frame("a.png") == pytest.approx(DEEP, abs=0.5)


def test_unstated_gamma_is_named_and_can_be_given():
    Image.fromarray(srgb_encoded()).save("a.jpg", quality=100)
    assert "--gamma" in opened("a.jpg").notes[0]
    assert np.abs(frame("a.jpg", gamma="sRGB") - BYTES).mean() < 0.6


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_orientation(name, orientation):
    picture = Image.fromarray(BYTES)
    picture.getexif()[0x0112] = orientation
    picture.save(name, exif=picture.getexif())
    equal(frame(name), ImageOps.exif_transpose(picture))
    equal(frame(name, orientation="stored"), BYTES)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.bmp"])
def test_a_palette(name):
    greys = np.random.default_rng(0).permutation(256).astype("u1")
    picture = Image.fromarray(np.argsort(greys).astype("u1")[BYTES])
    picture.putpalette(np.repeat(greys, 3).tobytes())
    picture.save(name)
    equal(frame(name), BYTES)


def test_imagejs_luts_change_no_counts():
    imagej = {"description": "ImageJ=1.54f\n", "metadata": None}
    write_tiff("inverted.tif", DEEP, photometric="miniswhite", **imagej)
    fire = np.random.default_rng(0).integers(0, 65536, (3, 256), "u2")
    write_tiff("fire.tif", BYTES, photometric="palette", colormap=fire, **imagej)
    equal(frame("inverted.tif"), DEEP)
    equal(frame("fire.tif"), BYTES)


def test_signed_data():
    signed = "ImageJ=1.54f\ncf=0\nc0=-32768.0\nc1=1.0\n"
    write_tiff("imagej.tif", DEEP + 32768, description=signed, metadata=None)
    equal(frame("imagej.tif"), DEEP)
    cv2.imwrite("plain.tif", DEEP.astype("i2") - 2000)
    equal(frame("plain.tif"), DEEP - 2000.0)
    assert opened("plain.tif").sensor.black_level is None
    cv2.imwrite("offset.tif", (DEEP.astype(int) - 32768).astype("i2"))
    equal(frame("offset.tif") - opened("offset.tif").sensor.black_level, DEEP)


@pytest.mark.parametrize(("dpi", "pitch_um"), [(72, None), (300, None), (12_700, 2)])
@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_a_resolution_for_printing_is_no_pitch(name, dpi, pitch_um):
    Image.fromarray(BYTES).save(name, dpi=(dpi, dpi))
    assert opened(name).pitch_um == pytest.approx(pitch_um)


@pytest.mark.parametrize(("pixels", "white"), [(DEEP, 4095), (BYTES // 2, 127), (BYTES, 255)])
def test_a_pgm_keeps_its_counts(pixels, white):
    data = pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
    Path("a.pgm").write_bytes(f"P5\n# a camera\n{WIDTH} {HEIGHT}\n{white}\n".encode() + data)
    equal(frame("a.pgm"), pixels)


@pytest.mark.parametrize("name", ["a.dng", "a.tif"])
def test_a_dng_gives_its_mosaic_and_levels(name):
    light, blacks = mosaic([[1, 0.2], [0.1, 1]]), np.tile([[256, 260], [250, 256]], (24, 32))
    (stored := (light + blacks).astype("u2"))[0, 1] = 5000
    write_dng(name, stored, (1, 2, 0, 1), (256, 260, 250, 256))
    sensor = (series := opened(name)).sensor
    assert (sensor.bayer, series.white_level) == ("GBRG", 4095)
    equal(frame(name)[1:] - sensor.black_level, light[1:])
    assert frame(name).max() <= 4095


@pytest.mark.parametrize(("orientation", "turns", "bayer"), [(3, 2, "BGGR"), (6, -1, "GRBG")])
def test_a_mosaics_pattern_turns_with_it(orientation, turns, bayer):
    write_dng("a.dng", DEEP, orientation=orientation)
    equal(frame("a.dng"), np.rot90(DEEP, turns))
    assert opened("a.dng").sensor.bayer == bayer


@pytest.mark.parametrize(
    ("gains", "bayer"),
    [
        ([[0.1, 1], [1, 0.25]], "RGGB"),
        ([[1, 0.1], [0.1, 1]], "GRBG"),
        ([[1, 0.15], [0.16, 0.03]], "RGGB"),
        ([[0.4, 0.05], [1, 0.42]], "GRBG"),
        ([[0.6, 1], [0.97, 0.7]], "RGGB"),
        ([[1, 1], [1, 1]], None),
        ([[1, 0.95], [0.97, 0.92]], None),
    ],
)
def test_a_mosaic_saved_as_grey_is_noticed(gains, bayer):
    cv2.imwrite("a.png", mosaic(gains) + 64)
    assert opened("a.png").sensor.bayer == bayer
    assert ("--bayer" in "".join(opened("a.png").sensor.notes)) == bool(bayer)
    assert opened("a.png", bayer="none").sensor.bayer is None
    assert opened("a.png", bayer="BGGR").sensor.bayer == "BGGR"


BYTE_FORMS = {
    "Mono16": (DEEP, DEEP.astype("<u2").view("u1")),
    "SRGGB12": (DEEP, DEEP.astype("<u2").view("u1")),
    "SBGGR10_CSI2P": (DEEP // 4, packed_for_csi2(DEEP // 4, 10)),
    "SRGGB12_CSI2P": (DEEP, packed_for_csi2(DEEP, 12)),
    "BayerRG12p": (
        DEEP,
        np.packbits(DEEP[..., None] >> np.arange(12) & 1, bitorder="little").reshape(HEIGHT, -1),
    ),
}


@pytest.mark.parametrize("form", BYTE_FORMS)
@pytest.mark.parametrize("padding", [0, 16])
def test_bytes_saved_as_pixels(form, padding):
    pixels, rows = BYTE_FORMS[form]
    cv2.imwrite("a.png", np.pad(rows, ((0, 0), (0, padding))))
    with pytest.raises(UnreadableImage, match="--pixel-format"):
        _ = opened("a.png").sensor
    equal(frame("a.png", pixel_format=form), pixels)
    equal(frame("a.png", pixel_format=form, frame_size="60x40"), pixels[:40, :60])


def test_8_bit_pictures_are_not_taken_for_bytes():
    for gains in [[1, 1], [1, 1]], [[1, 0.1], [0.1, 0.02]], [[0.02, 0.3], [0.3, 1]]:
        cv2.imwrite("a.png", (mosaic(gains) // 16).astype("u1"))
        assert opened("a.png").sensor.bayer == (None if gains[0][1] == 1 else "RGGB")


@pytest.mark.parametrize("form", [*BYTE_FORMS, "R14_CSI2P"])
@pytest.mark.parametrize("alignment", [1, 256])
def test_a_file_with_no_header(form, alignment):
    pixels, rows = BYTE_FORMS.get(form) or (DEEP * 3, packed_for_csi2(DEEP * 3, 14))
    np.pad([rows, rows[::-1]], ((0, 0), (0, 0), (0, -rows.shape[1] % alignment))).tofile("a.dat")
    series = opened("a.dat", frame_size=f"{WIDTH}x{HEIGHT}", pixel_format=form, stack=True)
    equal(frames_of(series)[0], [pixels, pixels[::-1]])


def test_a_headerless_file_needs_its_size_and_format():
    DEEP.tofile("a.raw")
    with pytest.raises(UnreadableImage, match="give --frame-size and --pixel-format"):
        opened("a.raw")
    with pytest.raises(UnreadableImage, match="6,144 bytes are not a whole number"):
        opened("a.raw", frame_size="50x50", pixel_format="Mono16")


@pytest.mark.parametrize(
    "suffix", ["tif", "png", "dng", "fits", "avi", "ser", "h5", "mat", "npz", "ome", "zarr", "txt"]
)
@pytest.mark.parametrize("content", [b"", b"not a picture " * 40], ids=["empty", "text"])
@pytest.mark.filterwarnings("ignore")
def test_a_file_that_is_not_what_its_name_says(suffix, content):
    Path(f"a.{suffix}").write_bytes(content)
    with pytest.raises(UnreadableImage, match=f"a.{suffix}"):
        frame(f"a.{suffix}")
