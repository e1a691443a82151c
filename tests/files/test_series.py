"""Files go through every command as runs do, and what is exported reads back."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.app.benches import ASM, recorded, stored
from tests.files.writers import frames_of, opened, pictures, write_dng, write_tiff, write_video
from tests.helpers import OPTICS, fza_profile, profile, run_command
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.modalities.fza.loading import cut_shadows

SERIES, MOVIE = pictures(3, 2), pictures(5, dtype="u1", most=255)
ARRAYS = ".ome.tif", ".ome.zarr", ".mat", ".npz"
equal = np.testing.assert_array_equal


def amplitude(folder):
    return tifffile.imread(f"{folder}/amplitude.ome.tif")


def plain(pixels, **more):
    np.save("plain.npy", pixels)
    geometry = api.Geometry(wavelength_um=0.532, pitch_um=1.34, distance_um=[800], **more)
    return api.reconstruct(api.open_run("plain.npy"), api.Request(geometry=geometry)).amplitude


def loaded(run, **request):
    return api.Request(**request).on(run.frames).loaded().frames


@pytest.fixture(scope="module", params=["grey", "mosaic"])
def run(request, tmp_path_factory):
    """Two stacks, with a dark and a background."""
    folder = tmp_path_factory.mktemp("runs") / "run"
    with Bench(profile(stage={"speed": "5mm/s"}, capture={"region": "64x48"})) as bench:
        for kind in "dark", "background":
            bench.take_reference(kind)
        recorded(bench, folder, z_um=(0, 30, 70), time_points=2, interval_s=0.01)
    if request.param == "mosaic":
        (manifest := stored(folder / "run.json"))["layout"]["bayer"] = "GRBG"
        (folder / "run.json").write_text(json.dumps(manifest))
    return folder


@pytest.mark.parametrize("kind", ARRAYS)
def test_an_exported_run_reads_back_as_the_run(run, kind):
    api.export(run, f"a{kind}")
    second = api.Geometry(time_point=2)
    then, now = (loaded(api.open_run(each), geometry=second) for each in (run, f"a{kind}"))
    for name in "frames", "dark", "background", "optics", "bayer", "black_level":
        equal(getattr(now, name), getattr(then, name))
    assert now.distances_um == pytest.approx(then.distances_um)


@pytest.mark.parametrize("kind", ARRAYS)
def test_an_exported_fza_run_reads_back(kind, fza_run):
    api.export(fza_run, f"a{kind}")
    then, now = (cut_shadows(api.open_run(each).stack(), {}) for each in (fza_run, f"a{kind}"))
    equal(now.frames, then.frames)
    assert (now.plate, now.centres_px) == (then.plate, then.centres_px)


@pytest.fixture(scope="module")
def fza_run(tmp_path_factory):
    with Bench(fza_profile()) as bench:
        recorded(bench, folder := tmp_path_factory.mktemp("runs") / "fza", heights=1, colour=True)
    return folder


@pytest.mark.parametrize("kind", ARRAYS)
def test_an_exported_result_reads_back_but_is_no_hologram(kind, capsys):
    write_tiff("a.tif", SERIES[0, 0])
    assert run_command("reconstruct", "a.tif", *OPTICS, *ASM, "-o", "result") == 0
    assert run_command("export", "result", "-o", f"b{kind}") == 0
    assert run_command("export", f"b{kind}", "-o", "c.npz") == 0
    with np.load("c.npz") as again:
        equal(again["amplitude"], amplitude("result"))
        assert (again["pitch_um"], again["z_um"]) == (1.34, 800)
    assert run_command("reconstruct", f"b{kind}", *OPTICS, *ASM, "-o", "out") == 1
    assert "holds a reconstruction" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ARRAYS)
def test_exported_files_keep_their_axes(kind):
    stated = {"axes": "TZCYX", "PhysicalSizeX": 2, "PhysicalSizeZ": 40, "TimeIncrement": 3}
    write_tiff("a.ome.tif", whole := pictures(3, 2, 2), metadata=stated)
    assert run_command("export", "a.ome.tif", "-o", f"b{kind}") == 0
    equal(frames_of(again := opened(f"b{kind}", channel=2)), whole[:, :, 1])
    assert (again.pitch_um, again.heights_um(2), again.times_s) == (2, [0, 40], [0, 3, 6])


def test_a_video_is_batched_exported_and_recomputed(capsys):
    write_video("swim.avi", MOVIE, "ffv1", "gray")
    arguments = "batch", "*.avi", *OPTICS, *ASM, "--background", "median", "-o", "out"
    assert run_command(*arguments) == run_command(*arguments) == 0
    assert "5 skipped" in capsys.readouterr().out
    expected = plain(MOVIE[3] / np.median(MOVIE, 0))
    assert amplitude("out/swim/t00004") == pytest.approx(expected, abs=1e-4)
    assert run_command("reconstruct", "out/swim/t00004", "-o", "again") == 0
    equal(amplitude("again"), amplitude("out/swim/t00004"))
    assert run_command("export", "out/swim", "-o", "all.npz") == 0
    with np.load("all.npz") as exported:
        assert exported["time_s"] == pytest.approx(np.arange(5) / 25)
    assert run_command("reconstruct", "swim.avi", *OPTICS, "--step", "9um", "-o", "z") == 1
    assert "is a movie" in capsys.readouterr().err


def test_each_height_has_its_own_median():
    write_tiff("a.tif", SERIES)
    geometry = api.Geometry(wavelength_um=0.5, pitch_um=2, distance_um=[800], step_um=50)
    holograms = loaded(api.open_run("a.tif"), geometry=geometry, background="median")
    relative = np.array(holograms.frames) / holograms.background
    assert relative == pytest.approx(SERIES[0] / np.median(SERIES, 0), rel=1e-5)


def test_a_batch_asks_what_a_folder_of_frames_is(capsys):
    Path("scan").mkdir()
    for number, pixels in enumerate(MOVIE[:2]):
        write_tiff(f"scan/{number}.tif", pixels)
    assert run_command("batch", "scan", *OPTICS, "--distance", "800um", "-o", "a") == 1
    assert run_command("export", "scan", "-o", "a.npz") == 1
    assert capsys.readouterr().err.count("heights or time points") == 2
    assert run_command("batch", "scan", *OPTICS, *ASM, "-o", "b") == 0
    assert amplitude("b/scan/t00002") == pytest.approx(plain(MOVIE[1]), abs=1e-5)
    assert run_command("batch", "scan/*.tif", *OPTICS, *ASM, "--step", "9um", "-o", "c") == 0
    assert len(stored("c/scan/result.json")["inputs"]) == 2


def test_a_batch_takes_every_position():
    with tifffile.TiffWriter("a.ome.tif") as file:
        for pixels in MOVIE[:2]:
            file.write(pixels)
    assert run_command("batch", "a.ome.tif", *OPTICS, *ASM, "-o", "out") == 0
    assert amplitude("out/a/position2") == pytest.approx(plain(MOVIE[1]), abs=1e-5)
    assert run_command("reconstruct", "out/a/position2", "-o", "again") == 0


def test_a_data_set_from_a_movie():
    write_video("a.avi", np.tile(MOVIE[:3], (1, 3, 2)), "ffv1", "gray")
    assert (
        run_command("dataset", "a.avi", *OPTICS, "--distance", "100um", "--side", 32, "-o", "set")
        == 0
    )
    assert "time point 3" in Path("set/dataset.json").read_text()


def test_one_colour_of_a_mosaic_with_its_dark():
    red = np.tile([[True, False], [False, False]], (24, 32))
    write_dng("a.dng", np.where(red, 1256, SERIES[0, 0]).astype("u2"))
    write_dng("dark.dng", np.where(red, 260, 300).astype("u2"))
    geometry = api.Geometry(wavelength_um=0.6, pitch_um=2, distance_um=[800], channel="red")
    holograms = loaded(api.open_run("a.dng"), geometry=geometry, dark=["dark.dng"])
    assert holograms.frames[0] - holograms.dark == pytest.approx(np.full(red.shape, 996))


@pytest.mark.parametrize(
    "words",
    [
        "--background bg0.tif bg1.tif in.tif",
        "in.tif --background bg0.tif bg1.tif",
        "--background bg?.tif in.tif",
    ],
)
def test_backgrounds_by_wildcard(words):
    for name, pixels in zip(("bg0", "bg1", "in"), MOVIE, strict=False):
        write_tiff(f"{name}.tif", pixels)
    assert run_command("reconstruct", *words.split(), *OPTICS, *ASM, "-o", "out") == 0
    assert amplitude("out") == pytest.approx(plain(MOVIE[2] / MOVIE[:2].mean(0)), abs=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--background bg_a.tif bg_b.tif a.tif", "is bg_b.tif an input, or meant for --background"),
        ("--background bg1.tif bg2.tif", "leaves no input"),
        ("a.tif --background a.tif", "both as a frame and as its background"),
        ("a.tif --background median", "at least 3 time points"),
        ("a.tif --channel red", "is grey"),
        ("a.tif --rate 5", "--rate is not an option of reconstruct, but of export"),
        ("a.tif --solver classic", "it is a setting of multi-height"),
        ("a.tif --bin 2", "--bin is an option for FZA frames"),
    ],
)
def test_what_is_misplaced_is_named(words, message, capsys):
    write_tiff("a.tif", MOVIE[0])
    assert run_command("reconstruct", *words.split(), *OPTICS, "--distance", "1mm", "-o", "out")
    assert message in capsys.readouterr().err


def test_help_is_grouped_by_topic(capsys):
    assert not run_command("reconstruct", "--help")
    text = capsys.readouterr().out
    order = "Geometry:", "--pitch", "Reading files:", "--bayer", "FZA frames:", "--r1", "Method:"
    assert sorted(order, key=text.index) == list(order)


def test_a_shells_order_becomes_that_of_the_numbers():
    for number, pixels in zip((1, 2, 10), MOVIE, strict=False):
        write_tiff(f"z{number}.tif", pixels)
    geometry = api.Geometry(wavelength_um=0.5, pitch_um=2, distance_um=[800], step_um=50)
    equal(loaded(api.open_run("z1.tif", "z10.tif", "z2.tif"), geometry=geometry).frames, MOVIE[:3])
