import json
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests import fza_reference, readers
from tests.helpers import profile, run_command
from unlensed.app import api
from unlensed.app.bench.bench import Bench


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """A time-lapse, each time point reconstructed."""
    folder = tmp_path_factory.mktemp("day")
    with Bench(profile("simulated-cells", capture={"region": "161x120"})) as bench:
        api.record(
            bench, api.Plan(heights=2, step_um=40, time_points=3, sample="<b>&细胞"), folder / "run"
        )
    assert (
        run_command(
            "batch",
            folder / "run",
            "--method",
            "asm",
            "--distance",
            "800um",
            "--optical-path",
            "-o",
            folder / "all",
        )
        == 0
    )
    return folder


@pytest.fixture
def result(day):
    folder = day / "all" / "run" / "t00002"
    return folder, np.array(
        [
            tifffile.imread(folder / f"{name}.ome.tif")
            for name in ("amplitude", "phase", "optical_path_nm")
        ]
    )


def export(source, name, *options):
    assert run_command("export", source, *options, "-o", name) == 0
    return Path(name)


def test_a_result_keeps_its_values_and_scale_in_every_array_format(result):
    folder, planes = result
    field = planes[0] * np.exp(1j * planes[1])
    data, pixels = readers.ome_tiff(export(folder, "a.ome.tif"))
    assert np.array_equal(data[0, 0], planes)
    assert (pixels.physical_size_x, pixels.planes[0].position_z, pixels.channels[1].name) == (
        1.34,
        800,
        "phase",
    )
    data, scale = readers.ome_zarr(export(folder, "a.ome.zarr"))
    assert (np.array_equal(data[0, :, 0], planes), scale[3:]) == (True, [1.34, 1.34])
    for variables in (
        readers.mat(export(folder, "A.MAT")),
        readers.npz(export(folder, "a.npz")),
    ):
        assert variables["field"].dtype == np.complex64
        assert variables["field"] == pytest.approx(field, abs=1e-6)
        assert np.array_equal(variables["optical_path"], planes[2])
        assert [variables[key].item() for key in ("pitch_um", "wavelength_um", "z_um")] == [
            1.34,
            0.532,
            800,
        ]
    assert json.loads(variables["record"].item())["method"] == "asm"


def test_a_run_is_one_file_with_its_heights_and_times(day):
    frames = np.array([tifffile.imread(path) for path in sorted(day.glob("run/frame*"))]).reshape(
        3, 2, 120, 161
    )
    data, pixels = readers.ome_tiff(export(day / "run", "run.ome.tif"))
    assert (np.array_equal(data[:, :, 0], frames), data.dtype) == (True, np.uint16)
    assert (pixels.physical_size_z, [plane.position_z for plane in pixels.planes]) == (
        40,
        [800, 840] * 3,
    )
    assert 0 == pixels.planes[0].delta_t < pixels.planes[2].delta_t < pixels.planes[4].delta_t
    data, scale = readers.ome_zarr(export(day / "run", "run.ome.zarr"))
    assert (np.array_equal(data[:, 0], frames), scale[2:]) == (True, [40, 1.34, 1.34])
    assert np.array_equal(readers.mat(export(day / "run", "run.mat"))["intensity"], frames)


def test_a_sweep_has_its_depths(result):
    data, pixels = readers.ome_tiff(
        export(result[0], "z.ome.tif", "--sweep", "100um", "--planes", 5)
    )
    assert (data.shape[:3], pixels.physical_size_z, pixels.planes[0].position_z) == (
        (1, 5, 2),
        25,
        750,
    )
    assert data[0, 2, 0] == pytest.approx(result[1][0], abs=1e-4)


def test_movies_of_a_time_lapse_and_of_a_sweep(day, result):
    frames, rate = readers.movie(export(day / "all" / "run", "t.mp4", "--rate", "2,5"))
    assert (frames.shape, rate) == ((3, 358, 480, 3), 2.5)
    assert readers.bar_share(frames[0]) == pytest.approx(50 / (161 * 1.34), abs=0.01)
    small = np.array(
        Image.fromarray(frames[1]).convert("L").resize((161, 120), Image.Resampling.BOX)
    )
    assert np.corrcoef(small[:100].ravel(), result[1][0, :100].ravel())[0, 1] > 0.95
    assert (
        len(readers.movie(export(result[0], "z.mp4", "--sweep", "0.1mm", "--channel", "Phase"))[0])
        == 41
    )


def test_a_figure_has_a_true_scale_bar_and_colour_bars(result):
    svg = export(result[0], "a.svg", "--channel", "phase", "--colours", "cyclic").read_text("utf-8")
    assert all(f"<!-- {text} -->" in svg for text in ("50 µm", "Phase (rad)", "−3"))
    image_width = float(re.search(r'<image [^>]* width="([\d.]+)"', svg)[1])
    left, right = map(
        float,
        re.search(
            r'M ([\d.]+) [\d.]+ \s*L ([\d.]+) [^"]*" style="fill: #ffffff; stroke: #ffffff', svg
        ).groups(),
    )
    assert (right - left) / image_width == pytest.approx(50 / (161 * 1.34), rel=0.01)
    with Image.open(export(result[0], "a.png")) as figure:
        assert (
            figure.width > 3 * figure.height,
            json.loads(figure.text["Description"])["method"],
        ) == (True, "asm")
    assert export(result[0], "a.pdf").read_bytes().startswith(b"%PDF")


def test_a_profile_is_in_micrometres(result):
    table = np.genfromtxt(
        export(result[0], "a.csv", "--line", "10,60:110,60"), delimiter=",", names=True
    )
    assert table["position_um"] == pytest.approx(1.34 * np.arange(101))
    assert np.array_equal(table["phase_rad"].astype(np.float32), result[1][1, 60, 10:111])


def test_an_fza_picture_is_exported_in_colour_at_the_objects_scale():
    tifffile.imwrite("frames.tif", fza_reference.shoot().frames, photometric="rgb")
    assert (
        run_command(
            "reconstruct",
            "frames.tif",
            *fza_reference.OPTIONS,
            "--phases",
            "0,90",
            "--method",
            "bp",
            "-o",
            "out",
        )
        == 0
    )
    variables = readers.npz(export("out", "a.npz"))
    assert np.array_equal(variables["blue"], tifffile.imread("out/image.ome.tif")[2])
    assert variables["object_pitch_um"] == 1400
    assert "<!-- 20 mm -->" in export("out", "a.svg").read_text("utf-8")
    assert np.loadtxt(export("out", "a.csv"), delimiter=",", skiprows=1)[1, 0] == 1400


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o taken.npz", "already exists"),
        ("-o a.docx", "must end in one of"),
        ("-o a.mp4", "needs a time-lapse"),
        ("-o a.png --channel red", "choose from amplitude, phase"),
        ("-o a.npz --rate 3", "rate does not apply"),
        ("-o a.csv --line 0,0:500,0", "leaves the 161 × 120 frame"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(result, arguments, message, capsys):
    Path("taken.npz").write_text("mine")
    assert run_command("export", result[0], *arguments.split()) == 1
    assert message in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("taken.npz", "mine")]


def test_a_result_is_computed_again_from_moved_frames_but_not_from_others(day, capsys):
    frames = np.random.default_rng(0).integers(900, 1100, (2, 2, 64, 64), np.uint16)
    for name, stack in zip(("one.tif", "other.tif"), frames, strict=True):
        tifffile.imwrite(name, stack, photometric="minisblack")
    tifffile.imwrite("short.tif", frames[0, 0])
    optics = ["--wavelength=532nm", "--pitch=1.34um", "--distance=100um", "--step=10um"]
    assert run_command("reconstruct", "one.tif", *optics, "-o", "first") == 0
    Path("one.tif").rename("moved.tif")
    assert run_command("reconstruct", "first", "moved.tif", "-o", "second") == 0
    for name in ("other.tif", "short.tif"):
        assert run_command("reconstruct", "first", name, "-o", "third") == 1
        assert "does not hold the frames" in capsys.readouterr().err


def test_a_result_is_computed_again_but_not_with_changed_weights(day, capsys):
    from unlensed.reconstruction.networks.metadata import shipped

    Path("mine.safetensors").write_bytes(shipped("istaholo").read_bytes())
    options = [
        "--method",
        "istaholo",
        "--weights",
        "mine.safetensors",
        "--time-point",
        2,
        "--flatten",
    ]
    assert run_command("reconstruct", day / "run", *options, "-o", "first") == 0
    assert run_command("reconstruct", "first", "-o", "second") == 0
    assert np.array_equal(
        *(tifffile.imread(f"{name}/phase.ome.tif") for name in ("first", "second"))
    )
    Path("mine.safetensors").write_bytes(shipped("prior").read_bytes())
    assert run_command("reconstruct", "first", "-o", "third") == 1
    assert "has changed since" in capsys.readouterr().err
