"""`unlensed measure`, from frames to files."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.spatial.distance import cdist

from tests.fast_clock import FastClock
from tests.helpers import OPTICS, profile, run_command
from tests.optics_reference import PITCH_UM, WAVELENGTH_UM, propagate
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.analysis.measuring import measure
from unlensed.app.bench.bench import Bench
from unlensed.app.modalities.given import Geometry
from unlensed.app.processing.request import Request
from unlensed.app.runs.plan import Plan
from unlensed.drivers.device import Cancelled
from unlensed.drivers.simulated.culture import Culture
from unlensed.reconstruction.analysis.settings import MeasureSettings

SIDE, DOUBLING_S, STEP_S, POINTS = 128, 20 * 3600, 4 * 3600, 9
CELLS = np.array([[40.0, 50, 60], [110, 45, 90], [60, 120, 120], [125, 115, 45]])  # x, y, pg
AT_300 = [*OPTICS, "--distance", "300um"]
REQUEST = Request(geometry=Geometry(wavelength_um=0.532, pitch_um=1.34, distance_um=(300,)))


def hologram(cells, z_um=300, seed=0):
    """Of domes 24 µm wide, on pixels that gather the light of a grid twice as fine."""
    axis_um = ((np.arange(4 * SIDE) + 0.5) / 2 - 0.5 - SIDE / 2) * PITCH_UM
    phase = 0
    for x, y, mass_pg in cells:
        dome = (1 - ((axis_um[:, None] - y) ** 2 + (axis_um - x) ** 2) / 12**2).clip(0)
        phase += (
            dome / dome.sum() / (PITCH_UM / 2) ** 2 * mass_pg * 0.18 * 2 * np.pi / WAVELENGTH_UM
        )
    light = abs(propagate(np.exp(1j * phase), z_um, pitch_um=PITCH_UM / 2)) ** 2
    light = light[SIDE:-SIDE, SIDE:-SIDE].reshape(SIDE, 2, SIDE, 2).mean((1, 3))
    return np.random.default_rng(seed).poisson(8000 * light).astype(np.uint16)


def table(path):
    with Path(path).open(newline="") as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}


def check_cells(folder, tolerance=0.04):
    found = table(Path(folder, "objects.csv"))
    order = cdist(CELLS[:, :2], np.column_stack([found["x_um"], found["y_um"]])).argmin(1)
    assert len(found["id"]) == len(CELLS)
    assert found["x_um"][order] == pytest.approx(CELLS[:, 0], abs=0.25)
    assert found["y_um"][order] == pytest.approx(CELLS[:, 1], abs=0.25)
    assert found["z_um"] == pytest.approx(300, abs=5)
    assert found["diameter_um"] == pytest.approx(24, rel=0.06)
    assert found["dry_mass_pg"][order] == pytest.approx(CELLS[:, 2], rel=tolerance)
    return found


@pytest.fixture(scope="module")
def movie(tmp_path_factory):
    """The field drifts by 9 µm and the focus by 12 µm a frame, and the mass doubles in four."""
    frames = [
        hologram(CELLS * [1, 1, 2 ** (t / 4 - 0.5)] + [7 * t - 10, -5 * t + 10, 0], 300 + 12 * t, t)
        for t in range(4)
    ]
    tifffile.imwrite(
        path := tmp_path_factory.mktemp("movie") / "movie.tif",
        np.stack(frames),
        photometric="minisblack",
    )
    return path


def test_one_frame_gives_the_table_labels_overlay_and_summary(capsys):
    tifffile.imwrite("h.tif", hologram(CELLS))
    assert run_command("measure", "h.tif", *AT_300, "-o", "out") == 0
    assert "4 objects counted." in capsys.readouterr().out
    found, summary = check_cells("out"), json.loads(Path("out/summary.json").read_bytes())
    with tifffile.TiffFile("out/labels.ome.tif") as tiff:
        labels = tiff.asarray()
        assert 'PhysicalSizeX="1.34"' in tiff.ome_metadata
    areas_um2 = np.bincount(labels.ravel())[found["id"].astype(int)] * PITCH_UM**2
    assert areas_um2 == pytest.approx(found["area_um2"], rel=1e-4)
    assert Path("out/overlay.png").read_bytes().startswith(b"\x89PNG")
    assert summary["confluence"] == pytest.approx(
        4 * np.pi * 12**2 / (SIDE * PITCH_UM) ** 2, rel=0.1
    )
    assert (summary["count"], summary["method"]) == (4, "istaholo")
    assert run_command("measure", "h.tif", *AT_300, "--min-diameter", "5um", "-o", "out") == 1
    assert "other frames or settings" in capsys.readouterr().err


def test_an_upsampled_saved_result_is_measured_at_its_own_pitch(capsys):
    for number in range(3):
        tifffile.imwrite(f"h{number}.tif", hologram(CELLS, 300 + 30 * number, number))
    line = "h0.tif", "h1.tif", "h2.tif", *AT_300, "--step", "30um", "--upsample", "2"
    assert run_command("reconstruct", *line, "-o", "result") == 0
    assert run_command("measure", "result", "-o", "out") == 0
    check_cells("out", 0.06)
    assert tifffile.imread("out/labels.ome.tif").shape == (2 * SIDE, 2 * SIDE)
    limits = "--region", "0,0:170,80", "--refraction-increment", "0.36"
    assert run_command("measure", "result", *limits, "-o", "top") == 0
    assert sorted(table("top/objects.csv")["dry_mass_pg"]) == pytest.approx([30, 45], rel=0.06)
    for options, words in (
        (["--region", "900,0:990,80"], "holds no pixel"),
        (["--region", "left"], "not a region"),
        (["--min-diameter", "9um", "--max-diameter", "3um"], "no diameter is"),
        (["--distance", "1mm"], "as it was saved"),
    ):
        assert run_command("measure", "result", *options, "-o", "bad") == 1
        assert words in capsys.readouterr().err
    assert not Path("bad").exists()


def test_objects_of_an_unreliable_result_keep_their_numbers_but_are_not_counted(capsys):
    tifffile.imwrite("h.tif", hologram(CELLS))
    assert run_command("measure", "h.tif", *AT_300, "--method", "asm", "-o", "out") == 0
    found = table("out/objects.csv")
    assert found["diameter_um"].all() and not found["reliable"].any()
    assert "0 objects counted" in capsys.readouterr().out


def test_a_movie_is_followed_through_drift_and_resumes(movie, capsys):
    assert (
        run_command("measure", movie, *AT_300, "--axes", "t", "--time-point", "9", "-o", "x") == 1
    )
    settings = MeasureSettings(interval_s=3600)

    def break_off(step):
        if Path("out/time_points/t00002").exists():
            raise Cancelled

    with pytest.raises(Cancelled):
        measure(movie, REQUEST, "out", settings, monitor=break_off)
    first = Path("out/time_points/t00001/objects.csv").stat().st_mtime_ns
    (measured,) = measure(movie, REQUEST, "out", settings)
    assert Path("out/time_points/t00001/objects.csv").stat().st_mtime_ns == first
    found, summary = measured.objects(), measured.summary
    assert (summary["identities"], summary["divisions"], len(found["id"])) == (4, 0, 16)
    assert list(summary["drift_um"].values()) == pytest.approx([21, -15, 36], abs=3)
    for name, within_um in (("x", 0.3), ("y", 0.3), ("z", 6)):
        assert np.ptp(found[f"{name}_corrected_um"][found["id"] == 1]) < within_um
    assert summary["doubling_time_s"] == pytest.approx(4 * 3600, rel=0.05)
    labels = tifffile.imread("out/labels.ome.tif")
    rows, columns = (np.rint(found[name] / PITCH_UM).astype(int) for name in ("y_um", "x_um"))
    assert (labels[found["time_point"] - 1, rows, columns] == found["id"]).all()
    with pytest.raises(ValueError, match="other frames or settings"):
        measure(movie, REQUEST, "out", MeasureSettings(interval_s=3600, min_diameter_um=3))


def test_a_batch_measures_on_a_cluster_and_a_damaged_time_point_stops_no_other(
    movie, capsys, monkeypatch
):
    from distributed import LocalCluster

    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # or the worker would set this process's threads

    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    line = "batch", movie, *AT_300, "--axes", "t", "--measure", "--no-follow-focus", "-o", "all"
    with LocalCluster(n_workers=1, threads_per_worker=1, protocol="tcp://", **local) as cluster:
        assert run_command(*line, "--scheduler", cluster.scheduler_address) == 0
    assert "4 time points, 0 divisions" in capsys.readouterr().out
    assert table("all/movie/measured/growth.csv")["found"].tolist() == [4] * 4
    shutil.rmtree("all/movie/measured")
    Path("all/movie/t00002/phase.ome.tif").write_bytes(b"")
    assert run_command("measure", "all/movie", "-o", "out") == 1
    assert "Time point 2: " in capsys.readouterr().err
    assert table("out/growth.csv")["time_point"].tolist() == [1, 3, 4]


def test_a_recorded_culture_gives_back_its_doubling_time(monkeypatch):
    clock, camera = FastClock(monkeypatch), {"doubling_time": "20h", "repeat_px": 256}
    made = profile("simulated-culture", camera=camera, capture={"region": "256x256"})
    with Bench(made) as bench:
        plan = Plan(heights=3, step_um=20, time_points=POINTS)
        Acquisition(bench, plan, "run", clock.after_each(3, STEP_S)).run()
    (measured,) = measure("run", Request(geometry=Geometry(distance_um=(800,))), "out")
    summary, growth = measured.summary, measured.growth()
    assert summary["doubling_time_s"] == pytest.approx(DOUBLING_S, rel=0.03)
    assert 0 < summary["doubling_uncertainty_s"] < 0.03 * DOUBLING_S
    culture = Culture(256 * PITCH_UM, DOUBLING_S)
    masses_pg = [culture.cells(STEP_S * number)[1] for number in range(POINTS)]
    assert growth["dry_mass_pg"] == pytest.approx([each.sum() for each in masses_pg], rel=0.04)
    assert growth["count"][-1] == len(masses_pg[-1])
    assert summary["divisions"] == len(masses_pg[-1]) - len(masses_pg[0])
    assert Path("out/growth.png").stat().st_size and len(table("out/divisions.csv")["parent"])
