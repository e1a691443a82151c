import json
import shutil
from concurrent.futures import Future
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import ome_types
import pytest
import tifffile
from PIL import Image

from tests import fza_reference, readers
from tests.fza_reference import psnr, shoot
from tests.helpers import fza_profile, run_command
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.display_light import DisplayLight
from unlensed.app.bench.profile_files import load_profile, own_profile_path, save_profile
from unlensed.app.common.folders import config_folder
from unlensed.app.frames.opening import open_frames
from unlensed.app.modalities.fza.loading import load_shadows
from unlensed.app.modalities.given import Given
from unlensed.app.runs.shots import CHANNEL
from unlensed.app.ui.target_window import TargetWindow
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.drivers.simulated.fza_camera import BLACK_LEVEL, GAMMA, PLATES, R1_UM
from unlensed.drivers.simulated.zone_plates import colour_chart

CHART = colour_chart(150).transpose(2, 0, 1) ** GAMMA


def operator(requests):
    def ask(request):
        requests.append(request)
        (answer := Future()).set_result(True)
        return answer

    return ask


@pytest.fixture
def files():
    for name, frame in zip(("a.tif", "b.tif"), shoot().frames, strict=True):
        tifffile.imwrite(name, frame, photometric="rgb")
    return ["a.tif", "b.tif"]


@pytest.mark.parametrize("phases", ["0,90", "0°, 90°", "0 90", "0deg;90deg"])
def test_files_give_an_upright_picture_and_its_record(files, phases):
    assert (
        run_command("reconstruct", *files, *fza_reference.OPTIONS, "--phases", phases, "-o", "out")
        == 0
    )
    image = tifffile.imread("out/image.ome.tif")
    record = json.loads(Path("out/result.json").read_bytes())
    assert (image.shape, image.dtype, psnr(image) > 22) == ((3, 128, 128), np.float32, True)
    assert (record["method"], record["object_pitch_um"]) == ("admm", 1400)
    assert ome_types.from_tiff("out/image.ome.tif").images[0].pixels.physical_size_x == 14
    assert readers.picture("out/preview.png").mode == "RGB"
    assert run_command("reconstruct", "out/result.json", "-o", "again") == 0
    assert np.array_equal(tifffile.imread("again/image.ome.tif"), image)


def test_without_a_distance_files_are_focused(files, capsys):
    options = [
        "--r1",
        "0.25mm",
        "--gap",
        "2mm",
        "--aperture",
        "2.6mm",
        "--pitch",
        "7um",
        "--bin",
        "2",
        "--phases",
        "0,90",
    ]
    assert run_command("focus", *files, *options, "--json") == 0
    assert json.loads(capsys.readouterr().out)["distance_um"] == pytest.approx(2e5, rel=0.08)
    assert run_command("reconstruct", *files, *options, "--method", "bp", "-o", "out") == 0
    assert "(autofocus)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--phases 0,90,180", "count of phases is 3, but that of frames is 2"),
        ("--phases 0,90 --r1 40um", "cannot resolve the innermost zones"),
        ("", "need --phases"),
        ("--phases 0,1.57", "look like radians"),
        ("--phases 0,90 --distance 300um", "less than the gap"),
        ("--phases 0,90 --unwrap", "for holograms"),
        ("--phases 0,90 --step 1um", "--step does not apply to FZA"),
        ("--phases 0,90 --method asm", "does not apply to holograms"),
        ("--phases 0,90 --psf a.tif", "count of PSFs is 1"),
    ],
)
def test_mistakes_are_named(files, options, message, capsys):
    assert (
        run_command("reconstruct", *files, *fza_reference.OPTIONS, *options.split(), "-o", "out")
        == 1
    )
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_calibrate_record_in_colour_and_reconstruct(capsys):
    save_profile(
        fza_profile(fza={"centres_x": "", "centres_y": "", "r1": "0.35mm"}), Path("bench.toml")
    )
    assert run_command("record", "--bench", "bench.toml", "-o", "run") == 1
    assert "places are not set" in capsys.readouterr().err
    assert run_command("calibrate", "--bench", "bench.toml", "--keep-psf") == 0
    fza = load_profile("bench.toml").setup
    assert np.column_stack([fza.centres_x_px, fza.centres_y_px, fza.phases_deg]) == pytest.approx(
        np.array(PLATES), abs=0.1
    )
    assert fza.r1_um == pytest.approx(R1_UM, rel=1e-3)
    assert (
        run_command("record", "--bench", "bench.toml", "--colour", "--take-dark", "-o", "run") == 0
    )
    fza.psf.unlink()  # the run has its own
    run = api.open_run("run")
    assert (run.manifest.bench.setup, [frame.colour for frame in run.manifest.frames]) == (
        fza,
        ["red", "green", "blue"],
    )
    assert tifffile.imread("run/frame_000000.ome.tif").shape == (1536, 1536)
    pixels = (
        ome_types.from_xml(Path("run/run.companion.ome").read_bytes(), validate=True)
        .images[0]
        .pixels
    )
    assert ([each.name for each in pixels.channels], pixels.size_z) == (["red", "green", "blue"], 1)
    assert run_command("reconstruct", "run", "-o", "out") == 0
    assert psnr(image := tifffile.imread("out/image.ome.tif"), CHART) > 22
    assert run_command("reconstruct", "out", "-o", "again") == 0
    assert np.array_equal(tifffile.imread("again/image.ome.tif"), image)


def test_a_time_point_that_lacks_a_colour_says_so_and_stays_out_of_a_batch(capsys):
    def stop(progress):
        if progress.done == 4:
            acquisition.cancel()

    with Bench(fza_profile()) as bench:
        acquisition = api.Acquisition(bench, api.Plan(colour=True, time_points=2), "run", stop)
        with pytest.raises(Cancelled):
            acquisition.run()
        api.Acquisition.resuming(bench, "run").run()
    assert run_command("reconstruct", "run", "--time-point", 2, "--method", "bp", "-o", "red") == 0
    assert "cut short, and has only red" in capsys.readouterr().out
    assert run_command("batch", "run", "--method", "bp", "-o", "all") == 0
    assert run_command("export", "all/run", "-o", "all.npz") == 0
    assert np.load("all.npz")["green"].shape == (2, 256, 256)
    assert run_command("dataset", "run", "-o", "set") == 1
    assert "is an FZA run" in capsys.readouterr().err
    Path("run").rename("moved")
    assert run_command("reconstruct", "red", "moved", "-o", "again") == 0


def test_a_built_in_bench_is_calibrated_without_replacing_the_users():
    assert run_command("calibrate", "--bench", "simulated-fza") == 0
    assert load_profile("simulated-fza").setup.r1_um == pytest.approx(R1_UM, rel=1e-3)
    assert (own_profile_path().exists(), (config_folder() / "simulated-fza.toml").exists()) == (
        False,
        True,
    )


def test_a_bayer_camera_on_part_of_its_sensor_gives_colour():
    two = {"phases": "0, 90", "centres_x": "398.3, 1135.9", "centres_y": "403.6, 396.2"}
    with Bench(
        fza_profile(camera={"bayer": True}, capture={"region": "1400x700+100+50"}, fza=two)
    ) as bench:
        run = api.record(bench, api.Plan(), "run")
    assert psnr(api.reconstruct(run).pixels, CHART) > 18


def test_masks_are_changed_on_request():
    tables = {
        "camera": {"mask": "one"},
        "fza": {"phases": "0, 90", "phases_from": "exposures", "centres_x": "", "centres_y": ""},
    }
    with Bench(fza_profile(**tables), operator(requests := [])) as bench:
        assert api.calibrate(bench).fza.phases_deg == (0, 90)
        run = api.record(bench, api.Plan(colour=True), "run")
    assert requests == [f"Put the plate of phase {phase}° in." for phase in (0, 90, 0, 90)]
    assert [frame.phase for frame in run.manifest.frames] == [0, 0, 0, 0, 1, 1, 1, 1]
    assert [frame.colour for frame in run.manifest.frames] == ["red", "green", "blue", "black"] * 2
    assert psnr(api.reconstruct(run).pixels, CHART) > 21
    with Bench(fza_profile(**tables)) as bench, pytest.raises(ValueError, match="an `ask`"):
        api.record(bench, api.Plan(), "unasked")


def test_each_mask_has_its_own_black_frame_taken_off():
    fza = {"phases": "0, 90", "phases_from": "exposures", "centres_x": "", "centres_y": ""}
    tables = {"camera": {"mask": "one"}, "capture": {"region": "512x512+512+512"}, "fza": fza}
    with Bench(fza_profile(**tables), operator([])) as bench:
        run = api.record(bench, api.Plan(), "run")
    first, black, second, other = (tifffile.imread(f"run/{x.file}") for x in run.manifest.frames)
    assert (black.mean(), other.mean()) == pytest.approx((BLACK_LEVEL,) * 2, abs=1)
    assert run_command("export", "run", "-o", "run.npz") == 0
    for source in ("run", "run.npz"):
        shadows = load_shadows(open_frames(source).chosen({}, [CHANNEL]), Given()).frames
        assert np.array_equal(shadows.frames, [1.0 * first - black, 1.0 * second - other])
    tifffile.imwrite("a.tif", other), tifffile.imwrite("b.tif", black + 1)
    given = Given(background=[Path("a.tif"), Path("b.tif")])
    shadows = load_shadows(open_frames("run").chosen({}, [CHANNEL]), given).frames
    assert np.array_equal(shadows.frames, [1.0 * first - other, second - 1.0 - black])


def test_a_region_off_the_sensor_is_refused_before_recording(capsys):
    assert (
        run_command("record", "--bench", "simulated-fza", "--roi", "1000x1536+0+0", "-o", "run")
        == 1
    )
    assert (
        "region of phase 90°, 512 pixels wide around (1135, 396), is off the frame 1000x1536+0+0"
        in capsys.readouterr().err
    )
    assert not Path("run").exists()


def test_the_camera_sees_the_channel_on_the_display():
    target = np.zeros((60, 60, 3), np.uint8)
    target[:30, :, 0], target[30:, :20, 2], target[..., 1] = 255, 255, 40
    Image.fromarray(target).save("target.png")
    light = {"driver": "display", "target": "target.png", "screen": 1, "settle": "0s"}
    with Bench(fza_profile(light=light)) as bench:
        run = api.record(bench, api.Plan(colour=True), "run")
        window = bench.light.call(lambda light: light._window)
    assert window.poll() is not None
    assert (
        psnr(
            api.reconstruct(run).pixels,
            np.kron((target[::2, ::2].transpose(2, 0, 1) / 255) ** GAMMA, np.ones((5, 5))),
        )
        > 24
    )
    with pytest.raises(DeviceError, match="no display 7"):
        Bench(fza_profile(light=light | {"screen": 7}))


def test_the_display_paints_one_channel_or_a_point(qtbot):
    Image.new("RGB", (20, 10), (200, 100, 50)).save("target.png")
    qtbot.addWidget(window := TargetWindow(DisplayLight.Settings(target="target.png")))
    window.resize(120, 80)

    def seen(pattern, level, *places):
        window.set_pattern(pattern, level)
        return [window.grab().toImage().pixelColor(*place).getRgb()[:3] for place in places]

    assert seen("green", 1, (60, 40), (60, 5), (5, 40)) == [(0, 100, 0), (0, 0, 0), (0, 0, 0)]
    assert seen("white", 0.5, (60, 40)) == [(100, 50, 25)]
    assert seen("point", 1, (60, 40), (66, 40)) == [(255, 255, 255), (0, 0, 0)]


def test_a_visa_source_lights_one_channel_at_a_time(tmp_path):
    description = shutil.copy(Path(__file__).parents[1] / "drivers" / "rgb.yaml", tmp_path)
    commands = {
        "on_command": "OUTP{channel} ON",
        "off_command": "OUTP{channel} OFF",
        "state_query": "OUTP{channel}?",
    }
    light = {
        "driver": "scpi",
        "resource": "ASRL1::INSTR",
        "visa_library": f"{description}@sim",
        "colour_channels": [3, 1, 2],
        **commands,
    }
    with Bench(fza_profile(light=light)) as bench:

        def lit():
            return bench.light.call(
                lambda light: [k for k in (1, 2, 3) if light._instrument.query(f"OUTP{k}?") == "ON"]
            )

        seen = []
        api.Acquisition(
            bench,
            api.Plan(colour=True),
            "run",
            lambda progress: progress.state == "exposing" and seen.append(lit()),
        ).run()
        assert (seen, lit()) == ([[3], [1], [2]], [])
        bench.switch_light(True)
        assert lit() == [1, 2, 3]


def test_the_mask_is_the_plate_in_gdsii_and_in_svg(capsys):
    from klayout import db

    assert (
        run_command(
            "mask", "--r1", "0.4mm", "--aperture", "5mm", "--phases", "0,90,180,270", "-o", "mask"
        )
        == 0
    )
    assert all(
        words in capsys.readouterr().out.join([" ", Path("mask/report.txt").read_text("utf-8")])
        for words in ("62°", "358 mm", "lines of 4.55 mm", "32 µm")
    )
    (layout := db.Layout()).read("mask/mask.gds")
    polygons = [shape.dpolygon for shape in layout.top_cell().each_shape(layout.layer(1, 0))]
    circles = [
        each.attrib
        for each in ElementTree.parse("mask/mask.svg").iter()
        if each.tag.endswith("circle")
    ]
    rng = np.random.default_rng(0)
    for (x0, y0), phase in zip(
        ((-3750, 3750), (3750, 3750), (-3750, -3750), (3750, -3750)), (0, 0.5, 1, 1.5), strict=True
    ):
        for dx, dy in rng.uniform(-2800, 2800, (100, 2)):
            cosine, x, y = np.cos(np.pi * ((dx**2 + dy**2) / 400**2 + phase)), x0 + dx, y0 + dy
            over = [
                each["fill"]
                for each in circles
                if np.hypot(x - float(each["cx"]), -y - float(each["cy"])) < float(each["r"])
            ]
            if abs(cosine) > 0.05:
                clear = cosine > 0 and np.hypot(dx, dy) < 2500
                assert (
                    any(polygon.inside(db.DPoint(x, y)) for polygon in polygons)
                    == clear
                    == (over[-1:] == ["white"])
                )
