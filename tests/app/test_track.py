"""Linking, speeds and `unlensed track`, on movies whose swimmers are known."""

import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile

from tests.fast_clock import FastClock
from tests.helpers import OPTICS, profile, run_command
from tests.swimmer_reference import disc, errors_um, filmed, helices
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.tracking import parts, tables
from unlensed.app.tracking import tracking as tracking_module
from unlensed.drivers.device import Cancelled
from unlensed.drivers.simulated.swimmers import Swimmers
from unlensed.reconstruction.tracking.linking import linked
from unlensed.reconstruction.tracking.tracks import tracks_of

RANGE = "--range", "250um:750um"
REQUEST = api.Request(
    geometry=api.Geometry(wavelength_um=0.532, pitch_um=1.34), range_um=(250, 750)
)


@pytest.fixture(scope="module")
def movie():
    places = helices(4, 10, 128, (330, 680), seed=1)
    return filmed(places, [disc(2 + k % 3) for k in range(4)]), places


@pytest.fixture
def _no_figure(monkeypatch):
    monkeypatch.setattr(tracking_module, "draw_tracks", lambda path, *_: path.touch())


def sightings(places):
    return [np.column_stack([each, np.ones((len(each), 4))]) for each in places]


def places_of(table, time_point):
    return np.column_stack([table[k] for k in ("x_um", "y_um", "z_um")])[
        table["time_point"] == time_point
    ]


def test_swimmers_that_cross_unseen_keep_their_identity():
    frames = [np.array([[t, 0.1], [9 - t, -0.1]])[: 0 if t in (4, 5) else 2] for t in range(10)]
    assert list(linked(frames, 1.5, 2, range(10)))[-1].tolist() == [0, 1]
    assert list(linked(frames, 1.5, 1, range(10)))[-1].tolist() == [2, 3]


def test_speeds_follow_uneven_times_and_noise_in_depth_does_not_raise_them():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.choice([0.01, 0.02], 200))
    places = times[:, None] * (30, 40, 0) + rng.normal(0, (0.05, 0.05, 1), (200, 3))
    places[100, 2] += 9
    (track,) = tracks_of(sightings(places[:, None]), times.tolist(), (6, 24), 2, 3)
    assert not track.seen[100] and track.seen.mean() > 0.97
    assert np.linalg.norm(track.velocities, axis=1).mean() == pytest.approx(50, rel=0.03)


def test_a_blurred_sighting_is_not_trusted_and_a_gap_follows_the_curve():
    turns = 0.3 * np.arange(14)
    places = np.column_stack([8 * np.cos(turns), 8 * np.sin(turns), np.full(14, 500)])
    frames = sightings(places[:, None].copy())
    for number in 6, 7, 13:
        frames[number][0, [0, -1]] += 2, -0.6
    (track,) = tracks_of(frames, range(14), (9, 9), 2, 3)
    assert np.flatnonzero(~track.seen).tolist() == [6, 7]
    assert track.places_um == pytest.approx(places[:13], abs=0.1)


def test_long_tracks_are_written_whole_in_flat_memory(monkeypatch):
    monkeypatch.setattr("unlensed.reconstruction.tracking.tracks._PIECE", 32)

    def peak_bytes(count):
        frames = (np.array([[t, 0, 500, 1, 1, 1, 1.0]])[: int(t % 97 != 50)] for t in range(count))
        tracemalloc.start()
        tables.write_tracks(
            Path(), tracks_of(frames, range(count), (3, 3), 2, 3), range(count), is_timed=False
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(5)
    assert peak_bytes(150) + 50_000 > peak_bytes(500)
    places, speeds = (tables.read_table(Path(name)) for name in (tables.TRACKS, tables.SPEEDS))
    assert places["x_um"].tolist() == list(range(500)) and set(places["track"]) == {1}
    assert (speeds["frames_seen"], speeds["path_um"], speeds["straightness"]) == (495, 499, 1)


def test_a_movie_gives_whole_tracks_across_a_black_frame(movie, capsys):
    frames, places = movie[0].copy(), movie[1]
    frames[4] = 0
    tifffile.imwrite("movie.ome.tif", frames, metadata={"axes": "TYX", "TimeIncrement": 0.1})
    assert run_command("track", "movie.ome.tif", *OPTICS, *RANGE, "-o", "out") == 0
    said = capsys.readouterr().out
    assert "4 tracks in 10 frames" in said and "time point 5: it is black" in said
    table, speeds = (
        tables.read_table(Path("out", name)) for name in (tables.TRACKS, tables.SPEEDS)
    )
    errors = np.concatenate(
        [errors_um(places_of(table, k + 1), now) for k, now in enumerate(places)]
    )
    assert (
        np.sqrt((errors**2).mean(0)) == pytest.approx(0, abs=1) and abs(errors[:, :2]).max() < 0.5
    )
    assert set(table["time_point"][table["seen"] == 0]) == {5}
    true_speeds = np.linalg.norm(np.diff(places, axis=0), axis=2).mean(0) / 0.1
    assert sorted(speeds["speed_um_per_s"]) == pytest.approx(sorted(true_speeds), rel=0.1)
    assert speeds["speed_um_per_s"].mean() == pytest.approx(true_speeds.mean(), rel=0.03)
    assert Path("out/tracks.png").stat().st_size > 20_000


@pytest.mark.usefixtures("_no_figure")
def test_a_video_and_a_folder_of_frames_go_through_a_batch(movie, capsys):
    frames = (movie[0][:6] / 32).astype(np.uint8)
    with av.open("film.mkv", "w") as video:
        stream = video.add_stream("ffv1", 20, width=128, height=128, pix_fmt="gray")
        for frame in (*(av.VideoFrame.from_ndarray(each, "gray") for each in frames), None):
            video.mux(stream.encode(frame))
    Path("frames").mkdir()
    for number, frame in enumerate(frames):
        tifffile.imwrite(f"frames/{number}.tif", frame)
    tifffile.imwrite("one.tif", np.stack([frames[0]] * 2), metadata={"axes": "TYX"}, ome=True)
    inputs = "film.mkv", "one.tif", "frames"
    assert (
        run_command("batch", *inputs, "--track", *OPTICS, *RANGE, "--size", "6um", "-o", "out") == 1
    )
    assert "one: tracking needs a movie of at least 3" in capsys.readouterr().err
    film, files = (
        tables.read_table(Path("out", name, tables.SPEEDS)) for name in ("film", "frames")
    )
    assert len(film["track"]) == 4
    assert film["speed_um_per_s"] == pytest.approx(20 * files["speed_um_per_frame"], rel=0.02)


@pytest.mark.usefixtures("_no_figure")
def test_work_goes_on_after_a_break_and_other_work_is_refused(movie, monkeypatch):
    tifffile.imwrite("movie.tif", movie[0][:9], metadata={"axes": "TYX"}, ome=True)
    monkeypatch.setattr(parts, "_PART_FRAMES", (3, 3))

    def breaking(step):
        if len(list(Path("out").glob("*/*.npz"))) == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        api.track("movie.tif", REQUEST, "out", monitor=breaking)
    whole, cut = sorted(Path("out").glob("*/*.npz"))
    cut.write_bytes(cut.read_bytes()[:100])
    written = whole.stat().st_mtime_ns
    with pytest.raises(ValueError, match="other frames or settings"):
        api.track("movie.tif", REQUEST, "out", api.TrackSettings(faintest=0.5))
    (tracked,) = api.track("movie.tif", REQUEST, "out")
    assert (
        tracked.speeds()["frames_seen"].tolist() == [9] * 4 and whole.stat().st_mtime_ns == written
    )
    Path("out/tracks.csv").write_text("edited")
    assert api.track("movie.tif", REQUEST, "out")[0].summary == tracked.summary
    assert Path("out/tracks.csv").read_text() == "edited"
    Path("taken").mkdir()
    Path("taken/notes.txt").touch()
    with pytest.raises(FileExistsError):
        api.track("movie.tif", REQUEST, "taken")


@pytest.mark.usefixtures("_no_figure")
def test_parts_run_on_a_cluster(movie, monkeypatch):
    from distributed import LocalCluster

    tifffile.imwrite("movie.tif", movie[0], metadata={"axes": "TYX"}, ome=True)
    monkeypatch.setattr(parts, "_PART_FRAMES", (5, 5))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # which leaves this process's threads alone
    monkeypatch.setattr("unlensed.app.processing.cluster.tune_process", lambda: None)
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        dashboard_address="127.0.0.1:0",
        host="127.0.0.1",
        protocol="tcp://",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        (tracked,) = api.track("movie.tif", REQUEST, "out", scheduler=cluster.scheduler_address)
    assert abs(errors_um(places_of(tracked.tracks(), 6), movie[1][5])).max() < 2.5


@pytest.mark.usefixtures("_no_figure")
def test_a_recorded_run_gives_the_swimmers_speeds_by_its_own_times(monkeypatch):
    clock, capture = FastClock(monkeypatch), {"region": "192x192"}
    with Bench(
        profile("simulated-swimmers", camera={"repeat_px": 192, "seed": 3}, capture=capture)
    ) as bench:
        plan = api.Plan(heights=1, time_points=9)
        api.Acquisition(bench, plan, "run", clock.after_each(1, 0.1)).run()
    (tracked,) = api.track("run", None, "out")
    swimmers = Swimmers(192 * 1.34, 384, 40, seed=3)
    steps_um = [swimmers.places_um(t + 1e-3) - swimmers.places_um(t) for t in np.arange(9) / 10]
    true_speeds = np.linalg.norm(steps_um, axis=2).mean(0) / 1e-3
    assert sorted(tracked.speeds()["speed_um_per_s"]) == pytest.approx(
        sorted(true_speeds), rel=0.08
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "give the --range"),
        (("--range", "250mm:750mm"), "check its units"),
        ((*RANGE, "--source-distance", "600um"), "not in front of a source"),
        ((*RANGE, "--axes", "z"), "give --axes t"),
    ],
)
def test_what_cannot_be_tracked_is_refused_with_nothing_written(movie, capsys, options, words):
    tifffile.imwrite("movie.tif", movie[0])
    assert run_command("track", "movie.tif", *OPTICS, *options, "-o", "out") == 1
    assert words in capsys.readouterr().err and not Path("out").exists()


def test_a_colour_movie_in_which_nothing_moves_has_no_tracks(movie, capsys):
    noise = np.random.default_rng(0).poisson(np.stack([movie[0][0]] * 3, 2), (4, 128, 128, 3))
    tifffile.imwrite("still.tif", noise.astype(np.uint16), photometric="rgb")
    light = "--wavelength", "638nm,532nm,450nm", "--pitch", "1.34um"
    assert run_command("track", "still.tif", *light, *RANGE, "-o", "out") == 0
    assert "Nothing that moves" in capsys.readouterr().out
    assert not len(tables.read_table(Path("out", tables.TRACKS))["track"])
