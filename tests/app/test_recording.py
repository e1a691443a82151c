import errno
import json
import os
import random
import signal
import subprocess
import threading
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import ome_types
import pytest
import tifffile

from tests.helpers import UNLENSED, posix_only, profile, run_command, wait_until
from unlensed.app.acquisition import writer_thread
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile_files import save_profile
from unlensed.app.recording import Recording
from unlensed.app.runs import ome, run_writer
from unlensed.app.runs.manifest import read_manifest
from unlensed.app.runs.plan import Plan
from unlensed.drivers.device import Cancelled, DeviceError


@pytest.fixture(scope="module")
def shared_bench():
    with Bench(profile(stage={"speed": "5mm/s"})) as made:
        yield made


@pytest.fixture
def bench(shared_bench):
    """One for all tests, as each new height costs the simulator a propagation."""
    shared_bench.references.clear()
    shared_bench.camera.set_live(False)
    shared_bench.camera.configure(shared_bench.profile.capture)
    shared_bench.stage.move_to(0)
    return shared_bench


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def driver(bench):
    return bench.camera._owner.call(lambda camera: camera)


def frames_of(folder):
    return [tifffile.imread(folder / frame.file) for frame in read_manifest(folder).frames]


def test_a_default_stack(bench, run):
    Acquisition(bench, Plan(), run).run()
    stored = json.loads((run / "run.json").read_text("utf-8"))
    assert (stored["format_version"], stored["status"], stored["plan"]["heights"]) == (
        1,
        "complete",
        6,
    )
    assert stored["bench"]["optics"]["pitch_um"] == 1.34
    for key in ("z_commanded_um", "z_measured_um"):
        assert [frame[key] for frame in stored["frames"]] == [0, 10, 20, 30, 40, 50]
    assert {"file", "time", "exposure_s", "gain_db", "camera_frame"} <= set(stored["frames"][0])
    assert len({frame.tobytes() for frame in frames_of(run)}) == 6
    assert len(list(run.iterdir())) == 8
    assert Recording(run).holograms().distances_um == [800, 810, 820, 830, 840, 850]


def test_no_frame_is_exposed_during_a_move_or_left_over_from_before_it(run):
    """The live view runs, and the stage is slow, so that either would show."""
    with Bench(profile(stage={"speed": "0.2mm/s"}, limits={"settle": "50ms"})) as bench:
        camera, exposed = driver(bench), {}
        expose = camera._expose
        camera._expose = lambda z_um, *rest: (
            exposed.update({camera._number: z_um}) or expose(z_um, *rest)
        )
        bench.camera.set_live(True)
        wait_until(lambda: bench.camera.frame_count > 2)
        frames = Acquisition(bench, Plan(heights=3), run).run().frames
        count = bench.camera.frame_count
        wait_until(lambda: bench.camera.frame_count > count)
    assert [exposed[frame.camera_frame] for frame in frames] == [0, 10, 20]


def test_listed_heights_and_averaging(bench, run):
    manifest = Acquisition(bench, Plan(z_um=(50, 0, 10), average=16, time_points=2), run).run()
    assert [(frame.time_point, frame.z_measured_um) for frame in manifest.frames] == [
        (t, z) for t in (0, 1) for z in (0, 10, 50)
    ]
    averaged = frames_of(run)
    single = bench.camera.snap().pixels.astype(float) - bench.camera.snap().pixels
    assert averaged[0].dtype == np.float32
    assert single.std() / (averaged[2] - averaged[5]).std() == pytest.approx(4, rel=0.2)


def test_runs_are_valid_ome_with_pixel_size_and_z(bench, run):
    notes = "<&\"' 样品 µ ]]>\x07"
    Acquisition(bench, Plan(heights=3, time_points=2, sample='a <b> & "c"', notes=notes), run).run()
    companion = (run / "run.companion.ome").read_text("utf-8")
    assert 'PositionZUnit="µm"' in companion  # Bio-Formats fails on &#181;
    (image,) = ome_types.from_xml(companion, validate=True).images
    assert (image.name, image.description.strip()) == ('a <b> & "c"', notes[:-1])
    pixels = image.pixels
    assert (pixels.physical_size_x, pixels.physical_size_z, pixels.size_z, pixels.size_t) == (
        1.34,
        10,
        3,
        2,
    )
    assert [(plane.position_z, plane.position_z_unit.value) for plane in pixels.planes] == [
        (z, "µm") for z in (0, 10, 20) * 2
    ]
    for block, plane in zip(pixels.tiff_data_blocks, pixels.planes, strict=True):
        own = ome_types.from_tiff(run / block.uuid.file_name, validate=True)
        assert (own.uuid, own.images[0].pixels.planes[0].position_z) == (
            block.uuid.value,
            plane.position_z,
        )
    with tifffile.TiffFile(run / "frame_000000.ome.tif", omexml=companion) as whole:
        assert np.array_equal(whole.series[0].asarray().reshape(6, 96, 128), frames_of(run))
    assert read_manifest(run).plan.notes == notes


@pytest.mark.parametrize("name", ["trailing space ", "全息 图", "a.b/deeper"])
def test_awkward_folder_names(bench, tmp_path, name):
    Acquisition(bench, Plan(heights=2), tmp_path / name).run()
    assert len(Recording(Path(os.path.abspath(tmp_path / name))).holograms().frames) == 2  # noqa: PTH100


def test_two_runs_cannot_have_one_name(bench, run):
    def again(progress):
        if progress.state == "exposed":
            with pytest.raises(FileExistsError):
                run_writer.RunWriter.create(run, read_manifest(run), {})
            assert read_manifest(run).status == "recording"

    Acquisition(bench, Plan(heights=2), run, again).run()
    before = {path: path.read_bytes() for path in run.iterdir()}
    with pytest.raises(FileExistsError, match="already exists"):
        Acquisition(bench, Plan(heights=3), run).run()
    assert {path: path.read_bytes() for path in run.iterdir()} == before
    assert bench.stage.state.z_um == 0


def test_references_are_stored_and_applied_only_where_they_match(bench, tmp_path):
    dark, background = bench.take_reference("dark"), bench.take_reference("background")
    assert dark.pixels.mean() < 20 < background.pixels.mean()
    whole = bench.camera.capture.region
    bench.camera.adjust(region=f"32x16+{whole.x + 8}+{whole.y + 4}")
    Acquisition(bench, Plan(heights=1), tmp_path / "part").run()
    holograms = Recording(tmp_path / "part").holograms()
    assert np.array_equal(holograms.background, background.pixels[4:20, 8:40])
    assert np.array_equal(holograms.dark, dark.pixels[4:20, 8:40])

    bench.camera.adjust(exposure_s=0.005)
    Acquisition(bench, Plan(heights=1), tmp_path / "shorter").run()
    shorter = Recording(tmp_path / "shorter")
    assert (shorter.holograms().dark, shorter.stack().unapplied) == (
        None,
        ["dark", "background"],
    )


def test_a_burst_is_continuous_and_leaves_the_stage_alone(bench, run):
    manifest = Acquisition(bench, Plan(burst=300), run).run()
    assert all(b.camera_frame == a.camera_frame + 1 for a, b in pairwise(manifest.frames))
    assert (len(read_manifest(run).frames), Recording(run).time_points, bench.stage.state.z_um) == (
        300,
        300,
        0,
    )


@pytest.mark.parametrize("jump", [1, -1])
def test_a_burst_with_a_skipped_or_repeated_frame_fails(bench, run, jump):
    def disturb(progress):
        if (progress.state, progress.done) == ("exposed", 3):
            camera._number += jump

    camera = driver(bench)
    with pytest.raises(DeviceError, match="not continuous"):
        Acquisition(bench, Plan(burst=10), run, disturb).run()
    assert (read_manifest(run).status, len(frames_of(run))) == ("failed", 3)


def test_a_slow_disk_fails_a_burst_but_only_delays_a_stack(bench, tmp_path, monkeypatch):
    write = ome.write_frame
    monkeypatch.setattr(writer_thread, "QUEUE_BYTES", 1)
    monkeypatch.setattr(ome, "write_frame", lambda *arguments: time.sleep(0.2) or write(*arguments))
    with pytest.raises(OSError, match="cannot keep up"):
        Acquisition(bench, Plan(burst=500), tmp_path / "burst").run()
    assert read_manifest(tmp_path / "burst").status == "failed"
    assert len(frames_of(tmp_path / "burst")) >= 2
    assert len(Acquisition(bench, Plan(), tmp_path / "stack").run().frames) == 6


def test_disk_space_is_checked_first(bench, run):
    bench.camera.adjust(region=None)
    with pytest.raises(OSError, match=r"needs 3\.19e\+04 GB"):
        Acquisition(bench, Plan(burst=1_000_000), run).run()
    assert not run.exists()


def test_a_disk_that_fills_up(bench, run, monkeypatch):
    write = ome.write_frame

    def fill_up(path, *arguments):
        if "000003" in path.name:
            path.write_bytes(b"II*")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, *arguments)

    monkeypatch.setattr(ome, "write_frame", fill_up)
    with pytest.raises(OSError, match="the disk is full"):
        Acquisition(bench, Plan(), run).run()
    assert (read_manifest(run).status, len(frames_of(run))) == ("failed", 3)
    assert not list(run.glob("*.part"))


def test_frames_that_change_in_mid_run_fail_it(bench, run, monkeypatch):
    snap, shapes = bench.camera.snap, iter([96, 96, 50])
    monkeypatch.setattr(
        bench.camera,
        "snap",
        lambda *_: replace(frame := snap(), pixels=frame.pixels[: next(shapes, 50)]),
    )
    with pytest.raises(DeviceError, match="changed size"):
        Acquisition(bench, Plan(), run).run()
    assert len(frames_of(run)) == 2


@pytest.mark.parametrize(
    "state", ["checking", "moving", "exposing", "exposed", "waiting", "writing"]
)
def test_cancelling_in_every_state(bench, run, state):
    exposed = []

    def cancel(progress):
        exposed.extend([progress] if progress.frame else [])
        if progress.state == state and (progress.done or state == "checking"):
            canceller = threading.Thread(target=acquisition.cancel)
            canceller.start()
            canceller.join()

    plan = Plan(heights=2, time_points=2, interval_s=0 if state == "writing" else 600)
    acquisition = Acquisition(bench, plan, run, cancel)
    if state == "writing":  # too late: every frame has been taken
        assert acquisition.run().status == "complete"
    else:
        with pytest.raises(Cancelled):
            acquisition.run()
        assert not run.exists() if state == "checking" else read_manifest(run).status == "aborted"
    assert len(frames_of(run) if run.exists() else []) == len(exposed)
    assert bench.light.call(lambda light: light.is_on())
    assert bench.stage.move_to(10) == 10


def test_cancelling_a_long_exposure(bench, run):
    bench.camera.adjust(exposure_s=10)
    acquisition = Acquisition(
        bench,
        Plan(average=1000),
        run,
        lambda progress: (
            progress.state == "exposing" and threading.Timer(0.1, acquisition.cancel).start()
        ),
    )
    with pytest.raises(Cancelled):
        acquisition.run()
    assert read_manifest(run).status == "aborted"


def test_an_interrupted_time_lapse_is_resumed(bench, run):
    acquisition = Acquisition(
        bench,
        Plan(heights=3, time_points=3),
        run,
        lambda progress: progress.done == 4 and acquisition.cancel(),
    )
    with pytest.raises(Cancelled):
        acquisition.run()
    before = frames_of(run)
    bench.camera.adjust(exposure_s=0.001)
    bench.stage.move_to(200)
    manifest = Acquisition.resuming(bench, run).run()
    assert [len(stack) for stack in manifest.stacks()] == [3, 1, 3, 3]
    assert [frame.z_measured_um for frame in manifest.frames[4:]] == [0, 10, 20] * 2
    assert {frame.exposure_s for frame in manifest.frames} == {0.01}
    assert np.array_equal(frames_of(run)[:4], before)
    assert ome_types.from_xml((run / "run.companion.ome").read_bytes()).images[0].pixels.size_t == 3
    with pytest.raises(ValueError, match="is complete"):
        Acquisition.resuming(bench, run)


def start_recorder(tmp_path, *options):
    save_profile(profile(capture={"exposure": "2ms"}), tmp_path / "bench.toml")
    command = [
        *UNLENSED,
        "record",
        "--bench",
        tmp_path / "bench.toml",
        "-o",
        tmp_path / "run",
        *options,
    ]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("seed", range(5))
def test_killed_at_a_random_moment(tmp_path, run, seed):
    chance = random.Random(seed)
    with start_recorder(tmp_path, "--heights", "1", "--time-points", "400") as recorder:
        wait_until((run / f"frame_{chance.randrange(250):06d}.ome.tif").exists)
        time.sleep(chance.uniform(0, 0.01))
        recorder.kill()
    manifest = read_manifest(run)
    assert (manifest.status, manifest.message) == (
        "failed",
        "the recording program ended unexpectedly",
    )
    assert [frame.file for frame in manifest.frames] == sorted(
        path.name for path in run.glob("*.tif")
    )
    assert all(frame.shape == (96, 128) and frame.all() for frame in frames_of(run))
    assert run_command("reconstruct", run, "--distance", "800um", "-o", tmp_path / "out") == 0
    if seed == 0:
        assert run_command("record", "--resume", "--bench", tmp_path / "bench.toml", "-o", run) == 0
        assert len(read_manifest(run).frames) == len(list(run.glob("frame*"))) == 400


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("plan", [("--burst", "100000"), ("--step", "300um")])
def test_ctrl_c_closes_the_run(tmp_path, run, name, plan):
    with start_recorder(tmp_path, *plan) as recorder:
        wait_until((run / "frame_000000.ome.tif").exists)
        recorder.send_signal(getattr(signal, name))
        assert (recorder.wait(30), recorder.stderr.read().strip()) == (130, "unlensed: interrupted")
    assert json.loads((run / "run.json").read_text())["status"] == "aborted"
    assert len(frames_of(run)) == len(list(run.glob("*.tif")))
