"""Colour from files, through the commands. Most tests use asm, as they are about the way there."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import loadmat

from tests import colour_reference as reference
from tests.helpers import run_command
from tests.optics_reference import record
from unlensed.app import api

DISTANCES_UM = 300, 330
NAMES, NM = ("red", "green", "blue"), (638, 520, 450)
PITCH = ["--pitch", "1.34um"]
COLOUR = ["--wavelength", "638nm,520nm,450nm", *PITCH]
STEPPED = ["--distance", "300um", "--step", "30um"]


@pytest.fixture
def frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return reference.stained(DISTANCES_UM)[0]


def saved(files):
    for name, pixels in files.items():
        tifffile.imwrite(name, pixels)
    return list(files)


def loaded(*inputs, background=(), dark=(), **geometry):
    geometry = {"wavelength_um": reference.COLOURS_UM, "pitch_um": 1.34} | geometry
    request = api.Request(geometry=api.Geometry(**geometry), background=background, dark=dark)
    return request.on(request.open(*inputs)).loaded().frames


def _rgb(frames):
    return saved({f"h{k}.tif": frame for k, frame in enumerate(frames)})


def _planes(frames, name):
    return saved({name(k, c): x[..., c] for k, x in enumerate(frames) for c in range(3)})


def _hyperstack(frames):
    tifffile.imwrite("z.tif", np.moveaxis(frames, -1, 1), imagej=True, metadata={"axes": "ZCYX"})
    return ["z.tif"]


def _array(frames):
    np.save("a.npy", np.moveaxis(frames, -1, 1))
    return ["a.npy"]


LAYOUTS = {
    "rgb": _rgb,
    "named by colour": lambda frames: _planes(frames, lambda k, c: f"{NAMES[c]}_{k}.tif"),
    "named by wavelength": lambda frames: _planes(frames, lambda k, c: f"h{k}_{NM[c]}nm.tif"),
    "hyperstack": _hyperstack,
    "array": _array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "given", [{"distance_um": (300,), "step_um": 30}, {"distance_um": (300, 330)}]
)
def test_every_layout_of_files_gives_the_same_frames(frames, layout, given):
    holograms = loaded(*LAYOUTS[layout](frames), **given)
    np.testing.assert_array_equal(holograms.frames, frames)
    assert list(holograms.distances_um) == [300, 330]
    assert holograms.colours_um == reference.COLOURS_UM


def test_unnamed_files_take_the_wavelengths_and_references_in_their_order(frames):
    order = 2, 0, 1
    listed = tuple(reference.COLOURS_UM[c] for c in order)
    files, backgrounds = (
        saved({f"{name}{k}.tif": image[..., c] for k, c in enumerate(order)})
        for name, image in (("f", frames[0]), ("empty", frames[1]))
    )
    holograms = loaded(*files, background=backgrounds, wavelength_um=listed, distance_um=(300,))
    np.testing.assert_array_equal(holograms.frames, frames[:1])
    np.testing.assert_array_equal(holograms.background, frames[1])


def test_a_wavelength_and_a_distance_may_be_given_for_each_file(frames):
    files = _planes(frames, lambda k, c: f"f{3 * k + c}.tif")
    each = {"wavelength_um": reference.COLOURS_UM * 2, "distance_um": (300,) * 3 + (330,) * 3}
    holograms = loaded(*files, **each)
    np.testing.assert_array_equal(holograms.frames, frames)
    assert list(holograms.distances_um) == [300, 330]


def test_wavelengths_that_are_not_red_green_and_blue_make_one_grey_stack(frames):
    files = saved({"450.tif": frames[0][..., 2], "638.tif": frames[0][..., 0]})
    flat = saved({f"empty_{nm}.tif": np.full((96, 96), nm, np.uint16) for nm in (638, 450)})
    holograms = loaded(*files, background=flat, wavelength_um=(0.638, 0.45), distance_um=(300,))
    assert list(holograms.wavelengths_um) == [0.45, 0.638]
    assert list(holograms.distances_um) == [300, 300]
    np.testing.assert_allclose(
        holograms.frames[1] / holograms.background, frames[0][..., 0] / 638, rtol=1e-5
    )


def test_a_background_under_each_light_gives_a_mosaics_crosstalk(frames):
    def on_sensor(light):
        return reference.mosaic(reference.mixed(light), "GRBG") + 100

    clear = np.ones((96, 96, 1)) * reference.LEVELS
    empty = saved({f"empty_{x}.tif": on_sensor(clear * np.eye(3)[c]) for c, x in enumerate(NAMES)})
    files = saved({"h.tif": on_sensor(frames[0])})
    holograms = loaded(*files, background=empty, bayer="GRBG", black_level=100, distance_um=(300,))
    assert holograms.crosstalk == pytest.approx(reference.CROSSTALK, abs=1e-3)
    np.testing.assert_allclose(holograms.background, on_sensor(clear), atol=2)


def test_one_channel_takes_its_own_wavelength(frames):
    holograms = loaded(*_rgb(frames), channel="blue", distance_um=(300, 330))
    assert holograms.optics.wavelength_um == 0.45
    np.testing.assert_array_equal(holograms.frames[0], frames[0][..., 2])


def test_one_colour_of_a_mosaic_keeps_its_gaps(frames):
    files = saved({"h.tif": reference.mosaic(frames[0], "GRBG")})
    holograms = loaded(*files, channel="red", bayer="GRBG", distance_um=(300,))
    assert holograms.lit_sites == (False, True, False, False)
    np.testing.assert_array_equal(holograms.frames[0][::2, 1::2], frames[0][::2, 1::2, 0])
    assert holograms.cut(slice(None), slice(None), 2).lit_sites is None


def test_two_wavelengths_at_one_height_give_one_field_by_default(frames):
    clear, truth = reference.stained((300,), stain=0.0)
    files = saved({"638nm.tif": clear[0][..., 0], "450nm.tif": clear[0][..., 2]})
    options = ["--wavelength", "638nm,450nm", *PITCH, "--distance", "300um"]
    assert run_command("reconstruct", *files, *options, "-o", "out") == 0
    phase = tifffile.imread("out/phase.ome.tif")
    assert reference.error(phase, np.angle(truth[2])) < 0.1 * np.angle(truth[2]).std()
    assert run_command("reconstruct", "out", "-o", "again") == 0
    np.testing.assert_allclose(tifffile.imread("again/phase.ome.tif"), phase, atol=1e-4)


def test_a_result_holds_a_picture_and_each_colours_field_and_is_made_again(frames, tmp_path):
    extras = [
        "--optical-path",
        "--line",
        "2,2:40,40",
        "--depth-span",
        "20um",
        "--depth-planes",
        "2",
    ]
    options = [*COLOUR, *STEPPED, "--method", "asm", "--crosstalk", "1,.1,0,0,1,0,0,.1,1", *extras]
    assert run_command("reconstruct", *_rgb(frames), *options, "-o", "out") == 0
    amplitude, phase, path, picture, srgb = (
        tifffile.imread(f"out/{name}.ome.tif")
        for name in ("amplitude", "phase", "optical_path_nm", "colour", "srgb")
    )
    assert amplitude.shape == phase.shape == (3, 96, 96)
    np.testing.assert_allclose(picture, amplitude**2, rtol=1e-6)
    for colour, nm in enumerate(NM):
        assert np.std(path[colour]) == pytest.approx(
            np.std(phase[colour]) * nm / 2 / np.pi, rel=0.02
        )
    light = np.moveaxis(picture, 0, -1).clip(0, 1)
    encoded = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    np.testing.assert_allclose(srgb, 255 * encoded, atol=0.6)
    with Image.open("out/preview.png") as preview:
        np.testing.assert_array_equal(np.asarray(preview), srgb)
    assert tifffile.imread("out/depth_stack.ome.tif").shape == (2, 9, 96, 96)
    assert "phase blue_rad" in (tmp_path / "out/profile.csv").read_text("utf-8-sig")

    assert run_command("reconstruct", "out", "-o", "again") == 0
    np.testing.assert_array_equal(tifffile.imread("again/amplitude.ome.tif"), amplitude)

    api.export("out", "fields.mat")
    api.export("fields.mat", "fields.npz")
    with np.load("fields.npz") as arrays:
        np.testing.assert_allclose(
            arrays["field_blue"], amplitude[2] * np.exp(1j * phase[2]), atol=1e-5
        )
    np.testing.assert_allclose(loadmat("fields.mat")["wavelength_um"][0], reference.COLOURS_UM)
    api.export("out", "sweep.ome.tif", api.ExportSettings(sweep_um=20, planes=3))
    np.testing.assert_allclose(tifffile.imread("sweep.ome.tif")[1, :3], picture, atol=1e-3)


def test_a_batch_notices_other_colours(frames, tmp_path):
    (tmp_path / "slide").mkdir()
    _planes(frames[:1], lambda k, c: f"slide/{NAMES[c]}.tif")

    def batch(red_um):
        geometry = api.Geometry(
            wavelength_um=(red_um, 0.52, 0.45), pitch_um=1.34, distance_um=(300,)
        )
        return api.batch(["slide"], api.Request(geometry=geometry, method="asm"), "out")[0]

    assert [batch(0.638).state, batch(0.638).state] == ["done", "skipped"]
    assert "(wavelength)" in batch(0.66).reason
    assert run_command("reconstruct", "out/slide", "-o", "again") == 0


def test_autofocus_turns_to_red_if_green_shows_nothing(frames, capsys):
    red = record("sparse", [400], side=128)[0].frames[0]  # 532 nm at 400 µm is 638 nm at 334
    tifffile.imwrite(
        "h.tif",
        np.dstack([red, *np.random.default_rng(0).poisson(999, (2, 128, 128))]).astype("u2"),
    )
    assert run_command("focus", "h.tif", *COLOUR, "--range", "200um:600um", "--json") == 0
    assert json.loads(capsys.readouterr().out)["distance_um"] == pytest.approx(334, rel=0.05)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("grey.tif", "3 wavelengths for 1 grey frame"),
        ("h0.tif --background grey.tif", "background must be in colour"),
        ("h0.tif --wavelength 638nm,520nm", "three wavelengths"),
        ("h0.tif --crosstalk 1,0,0", "nine numbers"),
        ("h0.tif --crosstalk 0,1,0,1,0,0,0,0,1", "cannot be told apart"),
        ("h0.tif --wavelength 520nm --crosstalk 1,0,0,0,1,0,0,0,1", "--crosstalk is for"),
        ("red.tif green.tif blue.tif --background grey.tif", "one --background for each"),
        ("mosaic.tif", "give --bayer"),
    ],
)
def test_what_is_unclear_is_refused_by_its_cause(frames, capsys, line, message):
    _rgb(frames), _planes(frames[:1], lambda k, c: f"{NAMES[c]}.tif")
    saved({"grey.tif": frames[1][..., 1], "mosaic.tif": reference.mosaic(frames[0])})
    options = [*COLOUR, "--distance", "300um", "--method", "asm", *line.split()]
    assert run_command("reconstruct", *options, "-o", "out") != 0
    assert message in capsys.readouterr().err
