import json
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import ome_types
import pytest
import tifffile
from PIL import Image

from tests import readers
from tests.drivers.rigs import EMULATED
from tests.helpers import OPTICS, UNLENSED, posix_only, profile, run_command
from tests.optics_reference import psnr, record
from unlensed.app.bench.profile_files import save_profile
from unlensed.app.runs.manifest import read_manifest
from unlensed.drivers.simulated.samples import phase_cells


@pytest.fixture(scope="module")
def recorded():
    return record("dense", [300, 330], side=160)


@pytest.fixture
def files(recorded, tmp_path):
    for name, frame in zip(("a.tif", "b.tif"), recorded[0].frames, strict=True):
        tifffile.imwrite(tmp_path / name, frame[:151])
    tifffile.imwrite("small.tif", recorded[0].frames[0][:99])
    tifffile.imwrite("black.tif", np.zeros((151, 160), np.uint8))
    tifffile.imwrite("blank.tif", record("blank", [300], 160)[0].frames[0])
    for number in (1, 2, 10):
        tifffile.imwrite(f"z{number}.tif", recorded[0].frames[0] + number)
    Image.new("RGB", (160, 151), "green").save("colour.png")
    (tmp_path / "empty").mkdir()
    np.save("subtracted.npy", recorded[0].frames[0] - recorded[0].frames[0].mean() + 1)
    (tmp_path / "text.tif").write_text("no picture")
    (tmp_path / "cut.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:9000])


def result(folder):
    amplitude, phase = (
        tifffile.imread(f"{folder}/{name}.ome.tif") for name in ("amplitude", "phase")
    )
    with open(f"{folder}/result.json", encoding="utf-8") as file:  # noqa: PTH123
        return amplitude * np.exp(1j * phase), json.load(file)


def test_asm_writes_its_four_files(files, tmp_path):
    assert run_command("reconstruct", "a.tif", *OPTICS, "--distance", "0.3 mm", "-o", "结果 1") == 0
    out = tmp_path / "结果 1"
    assert sorted(path.name for path in out.iterdir()) == [
        "amplitude.ome.tif",
        "phase.ome.tif",
        "preview.png",
        "result.json",
    ]
    pixels = ome_types.from_tiff(out / "phase.ome.tif", validate=True).images[0].pixels
    assert (pixels.size_y, pixels.size_x, pixels.physical_size_x, pixels.type.value) == (
        151,
        160,
        1.34,
        "float",
    )
    assert readers.picture(out / "preview.png").size == (320, 151)
    stored = result(out)[1]
    assert (stored["method"], stored["distances_um"], stored["settings"]) == (
        "asm",
        [300],
        {"pad": True, "tilt": True},
    )


@pytest.mark.parametrize(
    "geometry",
    [
        ("--distance", "300um,330um"),
        ("--distance", "300um", "--step", "30um"),
        ("--step", "30um"),
        ("--step", "30um", "--range", "0.1mm:1mm"),
    ],
)
def test_a_stack_of_files_is_retrieved_by_default(files, recorded, geometry):
    assert run_command("reconstruct", "a.tif", "b.tif", *OPTICS, *geometry, "-o", "out") == 0
    field, stored = result("out")
    assert (stored["method"], stored["distances_um"]) == (
        "multi-height",
        pytest.approx([300, 330], abs=3),
    )
    assert psnr(field, recorded[1][:151]) > 25


def test_references_are_averaged_and_applied(files, recorded):
    light = np.random.default_rng(0).uniform(0.5, 1.5, (151, 160))
    np.save("spoiled.npy", recorded[0].frames[0][:151] * light + 100)
    np.save("dark.npy", np.full((2, 151, 160), 100) + np.array([5, -5])[:, None, None])
    for name, gain in (("one.npy", 900), ("two.npy", 1100)):
        np.save(name, gain * light + 100)
    common = [*OPTICS, "--distance", "300um", "--method", "asm"]
    references = ["--dark", "dark.npy", "--background", "one.npy", "--background", "two.npy"]
    assert run_command("reconstruct", "spoiled.npy", *common, *references, "-o", "corrected") == 0
    assert run_command("reconstruct", "a.tif", "b.tif", *common, "-o", "clean") == 0
    assert result("corrected")[0] == pytest.approx(result("clean")[0], abs=1e-4)


def test_phase_and_depth_outputs(files):
    extras = [
        "--flatten",
        "--optical-path",
        "--line",
        "10,20:110,20",
        "--depth-span",
        "40um",
        "--depth-planes",
        "5",
    ]
    assert (
        run_command("reconstruct", "a.tif", *OPTICS, "--distance", "300um", *extras, "-o", "out")
        == 0
    )
    amplitude, phase, path = (
        tifffile.imread(f"out/{name}.ome.tif") for name in ("amplitude", "phase", "optical_path_nm")
    )
    assert path == pytest.approx(phase * 532 / (2 * np.pi), abs=0.1)
    table = np.genfromtxt("out/profile.csv", delimiter=",", names=True)
    assert (table["position_um"][-1], table["optical_path_nm"]) == (
        134,
        pytest.approx(path[20, 10:111], rel=1e-5),
    )
    assert tifffile.imread("out/depth_stack.ome.tif")[2, 0] == pytest.approx(amplitude, abs=1e-4)
    planes = ome_types.from_tiff("out/depth_stack.ome.tif", validate=True).images[0].pixels.planes
    assert [plane.position_z for plane in planes[::2]] == [280, 290, 300, 310, 320]
    assert (
        tifffile.imread("out/all_in_focus.ome.tif").shape
        == tifffile.imread("out/depth_um.ome.tif").shape
    )


def test_focus_prints_a_distance_or_null(files, capsys):
    search = [*OPTICS, "--range", "100um:1mm"]
    assert run_command("focus", "a.tif", "b.tif", "--step", "30um", *search, "--json") == 0
    assert json.loads(capsys.readouterr().out)["distance_um"] == pytest.approx(300, rel=0.01)
    assert run_command("focus", "blank.tif", *search, "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["distance_um"], "blank" in found["reason"]) == (None, True)
    assert run_command("focus", "a.tif", *search) == 0
    assert "Focus at 30" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.tif O D", "absent.tif: No such file"),
        ("text.tif O D", "text.tif is not a TIFF"),
        ("cut.tif O D", "cannot read cut.tif"),
        ("empty O D", "is not a run"),
        (". O D", "heights or time points"),
        ("black.tif O D", "frame 1 is black"),
        ("a.tif small.tif O D", "small.tif is 160 × 99, but a.tif is 160 × 151"),
        ("a.tif O D --dark small.tif", "sizes differ"),
        ("a.tif O D --background black.tif", "background is black"),
        ("a.tif D --wavelength 532 --pitch 1.34um", "wavelength: 532 has no unit"),
        ("a.tif D --wavelength 532um --pitch 1.34um", "check both units"),
        ("a.tif D --wavelength 532nm --pitch 0um", "pitch: must be greater than 0"),
        ("a.tif D --wavelength 532nm", "need --pitch"),
        ("a.tif O D --medium-index 0.5", "medium_index: must be greater"),
        ("a.tif O --distance -1mm", "distance: must be greater than 0"),
        ("a.tif O --range 1:2mm", "no unit"),
        ("a.tif b.tif O --distance 1mm,2mm,3mm", "3 distances for 2 frames"),
        ("a.tif b.tif O D", "2 frames and 1 distance"),
        ("a.tif O D --solver classic", "--solver does not apply to the method asm"),
        ("a.tif O D --method magic", "magic"),
        ("a.tif O D --device tpu", "unknown device"),
        ("a.tif O D --line 0,0:500,0", "leaves the 160 × 151 frame"),
        ("colour.png O D --step 10um", "is one colour frame"),
        ("subtracted.npy O D", "background subtracted"),
        ("blank.tif O", "autofocus failed"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(files, tmp_path, capfd, arguments, message):
    before = set(tmp_path.iterdir())
    words = (
        arguments.replace(" O", " " + " ".join(OPTICS)).replace(" D", " --distance 300um").split()
    )
    assert run_command("reconstruct", *words, "-o", "deep/out") != 0
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert set(tmp_path.iterdir()) == before


def test_a_files_own_pitch_is_the_default_and_saturation_is_told(capsys):
    assert (
        run_command(
            "record",
            "--roi",
            "64x64",
            "--binning",
            "2",
            "--heights",
            "1",
            "--exposure",
            "25ms",
            "-o",
            "run",
        )
        == 0
    )
    command = [
        "reconstruct",
        "run/frame_000000.ome.tif",
        "--wavelength",
        "532nm",
        "--distance",
        "1mm",
    ]
    assert run_command(*command, "-o", "own") == 0
    assert result("own")[1]["optics"]["pitch_um"] == 2.68
    assert run_command(*command, "--pitch", "1.34um", "-o", "typed") == 0
    twin, first, second = result("typed")[1]["advice"]
    assert "keeps the twin image" in twin
    assert ("pitch as 2.68 µm" in first, "is saturated" in second) == (True, True)


def test_a_result_never_replaces_a_folder(files, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "mine.txt").write_text("keep")
    assert run_command("reconstruct", "a.tif", *OPTICS, "--distance", "1mm", "-o", "out") == 1
    assert "already exists" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["mine.txt"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--step 10", "step: 10 has no unit"),
        ("--step -10um", "step: must be greater than 0"),
        ("--step 1mm", "beyond the limits"),
        ("--heights 0", "heights: must be greater"),
        ("--roi 9000x10", "off the 4608x3456 sensor"),
        ("--roi big", "not a region"),
        ("--exposure 1h", "takes exposure from"),
        ("--interval 1s", "two or more time points"),
        ("--burst 5 --average 2", "a burst has no"),
        ("--z 0um,5um --heights 3", "not both"),
        ("--bench absent.toml", "no bench"),
    ],
)
def test_a_bad_plan_records_nothing(tmp_path, capfd, arguments, message):
    assert run_command("record", *arguments.split(), "-o", "run") != 0
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@posix_only
def test_a_real_stage_needs_its_position_confirmed(tmp_path, capsys):
    with closing(EMULATED["asi"]()) as rig:
        save_profile(rig.profile(), tmp_path / "bench.toml")
        command = ["record", "--bench", "bench.toml", "--heights", "2", "-o", "run"]
        assert run_command(*command) == 1
        assert "--stage-at" in capsys.readouterr().err
        assert rig.controller.axis.targets_um == []
        assert run_command(*command, "--stage-at", "100um") == 0
        to_first = [-20, -1.1, 0]  # the run-up, and a pause short of the controller's own zero
        assert rig.controller.axis.targets_um == pytest.approx([*to_first, 10, *to_first])
    assert [frame.z_measured_um for frame in read_manifest(tmp_path / "run").frames] == [100, 110]


def test_a_manual_stage_prompts_and_ends_when_nobody_answers(tmp_path):
    save_profile(
        profile(stage={"driver": "manual"}, limits={"backlash": "0um"}), tmp_path / "bench.toml"
    )
    command = [*UNLENSED, "record", "--bench", "bench.toml", "--stage-at", "5um", "-o", "run"]
    done = subprocess.run(command, input=b"\n\n", capture_output=True)
    assert done.returncode == 1
    assert b"Set the stage to 25" in done.stderr
    assert (
        read_manifest(tmp_path / "run").status,
        len(read_manifest(tmp_path / "run").frames),
    ) == ("aborted", 2)


def test_a_run_with_drift_and_height_errors_needs_no_options(tmp_path):
    truth = phase_cells(2304, 0.67).reshape(1152, 2, 1152, 2).mean((1, 3))[320:832, 320:832]
    scores = {}
    for name, drift, error in (("exact", 0, "0um"), ("real", 2 * 1.34 / 50, "2um")):
        save_profile(
            profile("simulated-cells", camera={"drift": drift}, stage={"height_error": error}),
            tmp_path / "bench.toml",
        )
        assert run_command("record", "--bench", "bench.toml", "--roi", "512x512", "-o", name) == 0
        manifest = tmp_path / name / "run.json"  # as if the profile's offset were only a guess
        manifest.write_text(manifest.read_text().replace('zero_um": 800', 'zero_um": 700'))
        assert run_command("reconstruct", name, "-o", f"{name} result") == 0
        field, stored = result(f"{name} result")
        scores[name] = psnr(field, truth)
        assert (stored["distance_source"], stored["simulated"]) == ("autofocus", True)
        assert stored["distances_um"][0] == pytest.approx(800, rel=0.01)
        assert np.angle(field[255:257, 255:257]).mean() == pytest.approx(
            np.angle(truth[255:257, 255:257]).mean(), rel=0.1
        )
    assert np.hypot(*stored["report"]["drift_down_right_px"][-1]) == pytest.approx(2, abs=0.15)
    assert scores["real"] > scores["exact"] - 1


def test_a_run_with_no_focus_keeps_its_stored_distances(tmp_path, capsys):
    save_profile(profile(camera={"sample": "blank"}), tmp_path / "bench.toml")
    assert (
        run_command(
            "record",
            "--bench",
            "bench.toml",
            "--heights",
            "2",
            "--time-points",
            "2",
            "--take-dark",
            "--auto-exposure",
            "-o",
            "run",
        )
        == 0
    )
    assert (
        run_command("reconstruct", "run", "--method", "asm", "--time-point", "2", "-o", "out") == 0
    )
    stored = result("out")[1]
    assert (stored["distance_source"], stored["distances_um"], stored["dark_applied"]) == (
        "stored",
        [800],
        True,
    )
    assert "stored distances were used" in capsys.readouterr().out


def test_values_need_no_quotes(files):
    line = "reconstruct --wavelength 532 nm --pitch 1.34 µm --distance 0.3 mm, 330 um a.tif b.tif"
    assert run_command(*line.split(), "--no-align", "--iterations", 1, "-o", "out") == 0
    assert result("out")[1]["distances_um"] == [300, 330]
    line = "mask --r1 0.4mm --aperture 3 mm --phases 0 90 180 -o"
    assert run_command(*line.split(), "loose") == 0
    assert (
        run_command("mask", "--r1=0.4mm", "--aperture=3mm", "--phases=0,90,180", "-o", "tidy") == 0
    )
    assert Path("loose/mask.svg").read_bytes() == Path("tidy/mask.svg").read_bytes()
