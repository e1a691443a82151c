"""Calibrating an FZA bench, and its references."""

import json
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests import fza_reference
from tests.app.test_fza_bench import operator
from tests.fza_reference import psnr, scene, shoot
from tests.helpers import fza_profile, run_command
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.modalities.display import Comparison
from unlensed.app.modalities.fza import calibration
from unlensed.app.modalities.fza.display import PICTURE_DISPLAY
from unlensed.app.modalities.fza.patterns import NAMES, pattern
from unlensed.drivers.simulated import fza_camera
from unlensed.drivers.simulated.fza_flaws import Flaws
from unlensed.drivers.simulated.zone_plates import Mask
from unlensed.reconstruction.fza.dots import survey
from unlensed.reconstruction.fza.tones import light_of, values_of

PLATES = (170.3, 190.6, 0), (560.8, 189.1, 90)
MASK = Mask(732, 7, PLATES, 251, 2000, 2000, 2e5)
FLAWS = Flaws(tilt_deg=(1, -0.5), glass_um=2000, cos_power=4)
MIXING = np.array([[0.5, 0.1, 0.02], [0.1, 0.8, 0.2], [0.03, 0.15, 0.5]])
GAINS = 1 + 0.01 * np.random.default_rng(1).standard_normal((380, 732, 1))
PROFILE = """
[optics]
pitch = "7um"
[fza]
r1 = "0.25mm"
gap = "2.1mm"
distance = "200mm"
aperture = "2mm"
object_size = "100.8mm"
phases = "0, 90"
region_size = 256
bin = 2
black_level = 64
[camera]
driver = "simulated-fza"
"""


def cast(plane):
    plane = cv2.resize(plane.astype(np.float32), (144, 144), interpolation=cv2.INTER_AREA)
    return FLAWS.light(MASK, plane, 0.54)[:380]


@cache
def cast_of(name):
    return cast(pattern(name)[..., 0] / 255)


def save(name, light, exposure=1):
    """On an LCD whose black is a thousandth of its white."""
    light = (light + cast_of("white")[..., None] / 1000) @ MIXING.T * GAINS * exposure
    electrons = np.random.default_rng(len(name)).poisson(1e5 * light)
    tifffile.imwrite(name, (64 + electrons / 4).astype(np.uint16), photometric="rgb")


def test_saved_frames_calibrate_a_bench_and_its_picture_is_the_displayed_file(capsys):
    assert run_command("calibrate", "--patterns", "shown") == 0
    Path("seen").mkdir()
    for name in NAMES:
        shown, kind = np.asarray(Image.open(f"shown/{name}.png")) / 255, name.split("-")[0]
        shape = cast_of(name if name in ("point", "dots") else "white")[..., None]
        colour = shown.max((0, 1)) ** 2.2
        save(f"seen/{name}.tif", shape * colour, {"point": 700, "dots": 50}.get(kind, 1))
    tifffile.imwrite("flat.tif", np.float32(64 + 9000 * GAINS.repeat(3, 2)), photometric="rgb")
    Path("bench.toml").write_text(PROFILE)
    assert run_command("calibrate", "seen", "--flat", "flat.tif", "--bench", "bench.toml") == 0
    fza = load_profile("bench.toml").setup
    places = np.column_stack([fza.centres_x_px, fza.centres_y_px, fza.phases_deg])
    assert places == pytest.approx(np.array(PLATES), abs=0.2)
    assert (fza.r1_um, fza.gap_um) == (pytest.approx(251, rel=2e-3), pytest.approx(2015, abs=20))
    assert fza.tilt_deg == pytest.approx(FLAWS.tilt_deg, abs=0.25)
    assert np.diff(fza.scales) == pytest.approx(390.5 * 7 * np.tan(np.radians(1)) / 2000, rel=0.15)
    assert fza.distortion == pytest.approx((1.52**2 - 1) / (2 * 1.52**3), rel=0.25)
    assert np.dot(fza.fall_off[:2], [0.1, 0.01]) == pytest.approx(-2 * np.log(1.1), abs=0.03)
    assert fza.tone_curve == pytest.approx(np.linspace(0, 1, 9) ** 2.2, abs=0.005)
    assert fza.colour_matrix == pytest.approx(MIXING.flatten() * 3 / MIXING.sum(), abs=0.005)

    save("frame.tif", np.dstack([cast(plane**2.2) for plane in scene()]), 3)
    green = "--wavelength", "540nm"
    assert (
        run_command("reconstruct", "frame.tif", "--bench", "bench.toml", *green, "-o", "out") == 0
    )
    linear = tifffile.imread("out/image.ome.tif")
    preview = np.asarray(Image.open("out/preview.png")).transpose(2, 0, 1) / 255
    assert (linear.shape, preview.shape) == ((3, 128, 128), (3, 72, 72))
    light = (scene() ** 2.2).reshape(3, 72, 2, 72, 2).mean((2, 4))
    assert min(psnr(preview), psnr(linear, light)) > 23
    Path("bench.toml").unlink()  # the record holds the calibration
    assert run_command("reconstruct", "out", "-o", "again") == 0
    assert np.array_equal(tifffile.imread("again/image.ome.tif"), linear)

    Path("bench.toml").write_text(PROFILE)
    Path("seen/grey-3.tif").unlink()
    assert run_command("calibrate", "seen", "--bench", "bench.toml") == 1
    assert "no frame named grey-3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("turn", "rotation_deg", "flip"),
    [(lambda x: np.rot90(x, -1), 90, "none"), (np.fliplr, 0, "horizontal")],
)
def test_the_dots_show_which_way_is_up(turn, rotation_deg, flip):
    plate = fza_reference.PLATE.model_copy(update={"r1_um": 251, "aperture_um": 2000})
    centres = [complex(x, y) for x, y, _ in PLATES]
    found = survey(cast(turn(pattern("dots")[..., 0])), plate, 7, centres).corrections
    assert (found.rotation_deg, found.flip) == (pytest.approx(rotation_deg, abs=0.2), flip)
    with pytest.raises(ValueError, match="dots were not all found"):
        survey(cast_of("point"), plate, 7, centres)


def test_a_display_calibrates_its_bench_and_runs_keep_that_and_their_references():
    two = {"phases": "0, 90", "centres_x": "", "centres_y": "", "bin": 4}
    tables = {"camera": {"flaws": True}, "capture": {"region": "1536x800+0+0"}, "fza": two}
    with Bench(fza_profile(**tables), operator(requests := [])) as bench:
        before = bench.camera.capture
        bench.profile, _ = calibration.saved_flat(
            bench.profile, calibration.take_flat(bench), "b.toml"
        )
        found = calibration.calibrate_display(bench)
        bench.profile, _ = calibration.saved_calibration(bench.profile, found.fza, None, "b.toml")
        assert (bench.camera.capture, len(requests)) == (before, 2)
        run = api.record(bench, api.Plan(), "run")
    fza = run.manifest.bench.setup
    assert fza == load_profile("b.toml").setup
    assert fza.r1_um == pytest.approx(fza_camera.R1_UM, rel=1e-3)
    assert fza.tilt_deg == pytest.approx(fza_camera.TILT_DEG, abs=0.15)
    assert fza.tone_curve[4] == pytest.approx(0.5**fza_camera.GAMMA, abs=0.005)
    assert np.median(found.psfs[0][:100, :100]) == pytest.approx(fza.black_level, abs=3)
    fza.flat.unlink()
    shadows = run.shadows(0)
    assert (list(run.manifest.references), shadows.flats[0].shape) == (["dark"], (512, 512))
    assert api.reconstruct(run, "bp").reliable
    moved = np.subtract(shadows.focused_at(1e5).centres_px, shadows.centres_px)
    assert moved[:, 1] == pytest.approx(np.array([-368, 368]) * 3.4 * (1 / 100 - 1 / 300), rel=0.02)


def test_a_psf_that_the_sensor_cuts_off_is_not_kept():
    tifffile.imwrite("point.tif", np.float32(64 + 1e7 * cast_of("point")[55:]))
    Path("bench.toml").write_text(PROFILE)
    found = calibration.calibrate_from_images(load_profile("bench.toml"), ".")
    tifffile.imwrite("point.tif", np.float32(64 + 1e7 * cast_of("point")[60:]))
    assert found.fza.centres_y_px == pytest.approx([190.6 - 55, 189.1 - 55], abs=0.1)
    with pytest.raises(ValueError, match="is cut off"):
        _ = calibration.calibrate_from_images(load_profile("bench.toml"), ".").psfs


def test_files_take_a_black_screen_a_flat_field_and_a_flip(capsys):
    rng, line = np.random.default_rng(0), [*fza_reference.OPTIONS, "--phases", "0,90"]
    for k, frame in enumerate(shoot().frames):
        gains, lamp = rng.normal(1, 0.05, frame.shape), rng.uniform(0, 3000, frame.shape)
        images = {"f": (frame + lamp) * gains, "background": lamp * gains, "flat": 900 * gains}
        for kind, image in images.items():
            tifffile.imwrite(f"{kind}{k}.tif", np.float32(image + 64), photometric="rgb")
            line += [f"{kind}{k}.tif"] if kind == "f" else [f"--{kind}", f"{kind}{k}.tif"]
    line += ["--black-level", 64, "--method", "bp"]
    assert run_command("reconstruct", *line, "--flip", "vertical", "-o", "out") == 0
    image = tifffile.imread("out/image.ome.tif")
    assert psnr(image[:, ::-1]) > 21
    assert json.loads(Path("out/result.json").read_bytes())["grid"]["object_px"] == [72, 72]
    assert run_command("reconstruct", "out", "-o", "again") == 0
    assert np.array_equal(tifffile.imread("again/image.ome.tif"), image)
    assert run_command("reconstruct", *line, "--flat", "flat0.tif", "-o", "more") == 1
    assert "count of flat fields is 3" in capsys.readouterr().err


def test_a_reference_of_the_frames_size_is_fitted_to_the_object():
    cut, shadows = PICTURE_DISPLAY.cut_comparison, shoot()
    full = np.float32([cv2.resize(plane, (128, 128)) for plane in scene()])
    on_black = np.pad(
        lit := cut(Comparison("", (), full), shadows, None), ((0, 0), (28, 28), (28, 28))
    )
    assert psnr(lit) > 30
    assert np.array_equal(cut(Comparison("", (), on_black), shadows, None), lit)


def test_tones_go_both_ways():
    values = np.linspace(0, 1, 50)
    assert values_of(np.array([0.0031308, 0.2140])) == pytest.approx([0.04045, 0.5], abs=1e-3)
    curve = tuple(np.linspace(0, 1, 9) ** 1.8)
    assert light_of(values, curve) == pytest.approx(values**1.8, abs=1e-3)
    assert values_of(values**1.8, curve) == pytest.approx(values, abs=1e-3)


def test_plates_of_different_r1_are_found_and_files_take_several_distances():
    masks = (
        Mask(732, 7, [plate], r1, 2000, 2000, 2e5)
        for plate, r1 in zip(PLATES, (251, 203), strict=True)
    )
    light = sum(mask.light(np.ones((1, 1)), 0.54)[:380] for mask in masks)
    tifffile.imwrite("point.tif", np.float32(64 + 1000 * light))
    Path("bench.toml").write_text(PROFILE.replace("[camera]", 'other_r1 = "0.2mm"\n[camera]'))
    assert run_command("calibrate", ".", "--bench", "bench.toml") == 0
    assert load_profile("bench.toml").setup.each_r1_um == pytest.approx((251, 203), rel=3e-3)
    options = "--bench", "bench.toml", "--distance", "200mm,50mm", "--bin", 4, "--iterations", 4
    assert run_command("reconstruct", "point.tif", *options, "-o", "out") == 0
    record = json.loads(Path("out/result.json").read_bytes())
    assert record["plate"]["other_distances_um"] == [5e4]
    assert len(record["report"]["depth_shares"]) == 2


def test_a_file_of_psfs_at_several_depths_serves_each_phase():
    line = []
    for phase, frame in zip((0, 90), shoot().frames, strict=True):
        masks = (Mask(384, 7, [(191.5, 191.5, phase)], 250, 2600, 2000, z) for z in (3e4, 2e5, 6e4))
        stack = np.float32([mask.light(np.ones((1, 1)), 0.54) for mask in masks])
        tifffile.imwrite(f"psf{phase}.tif", stack, photometric="minisblack")
        tifffile.imwrite(f"{phase}.tif", frame, photometric="rgb")
        line += [f"{phase}.tif", "--psf", f"psf{phase}.tif"]
    assert run_command("reconstruct", *line, "--bin", 2, "--method", "bp", "-o", "out") == 0
    assert json.loads(Path("out/result.json").read_bytes())["report"]["psf_depth"] == 2
