"""The folder camera, with real files. Slow programs run on a clock that the test turns."""

import io
import math
import os
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

from tests.helpers import UNLENSED, profile, surroundings, wait_until
from unlensed.app.bench.profile_files import save_profile
from unlensed.app.recording import Recording
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.camera.watch_folder import WatchedFolder


def tiff(value):
    tifffile.imwrite(file := io.BytesIO(), np.full((64, 64), value, np.uint16))
    return file.getvalue()


def values_within(camera, seconds):
    deadline, values = time.monotonic() + seconds, []
    while time.monotonic() < deadline:
        if frame := camera.read(0.01):
            values.append(int(frame.pixels.min()))
    return values


def next_values(camera):
    """Of the next frame, however long it takes, and of any soon after it."""
    values = []
    wait_until(lambda: values.extend(values_within(camera, 0.05)) or values)
    return values + values_within(camera, 0.2)


def watch(folder, **settings):
    camera = WatchedFolder(
        WatchedFolder.Settings(folder=folder, quiet_s=0.02, **settings), surroundings()
    )
    camera.configure(Capture())
    return camera


def test_a_watched_folder_never_takes_an_old_file_for_new(tmp_path):
    (tmp_path / "old.tif").write_bytes(tiff(1))
    (tmp_path / "half.tif").write_bytes(tiff(2)[:4000])
    camera = watch(tmp_path)
    camera.start(once=False)
    (tmp_path / "half.tif").write_bytes(tiff(2))
    (tmp_path / "old.tif").rename(tmp_path / "renamed.tif")
    (tmp_path / "copied in.tif").write_bytes(tiff(3))
    os.utime(tmp_path / "copied in.tif", (0, time.time() - 3600))
    (tmp_path / "notes.txt").write_text("no image")
    assert values_within(camera, 0.5) == []
    for value in (4, 5):  # some programs save under one name every time
        (tmp_path / "新 frame.TIF").write_bytes(tiff(value))
        assert next_values(camera) == [value]


def test_a_watched_folder_never_reads_a_half_written_file(tmp_path):
    camera = watch(tmp_path)
    camera.start(once=False)
    with (tmp_path / "slow.tif").open("wb", buffering=0) as file:
        file.write(tiff(7)[:4000])
        assert values_within(camera, 0.4) == []
        file.write(tiff(7)[4000:])
    assert next_values(camera) == [7]


class Program:
    """Exposes without a pause, and saves each picture `delay_s` after its exposure has ended.

    The first two pixels hold the least and the most z during the exposure, and the third counts.
    """

    def __init__(self, folder, monkeypatch, exposure_s=0.1, delay_s=0.0, **options):
        self.folder, self.exposure_s, self.delay_s = folder, exposure_s, delay_s
        self.options = {"name": "frame {}.npy", "clock_s": 0, "contrast": 1} | options
        self.now, self.saved, self.path = 0.0, 0, [(0.0, 0.0)]
        self.rng = np.random.default_rng(0)
        self.fringes = self.rng.uniform(0, 2 * np.pi, (64, 64))
        clock = SimpleNamespace(
            monotonic=lambda: self.now, time=lambda: EPOCH_S + self.now, sleep=self.sleep
        )
        for module in ("watch_folder", "folder_files", "folder_delay"):
            monkeypatch.setattr(f"unlensed.drivers.camera.{module}.time", clock)

    def sleep(self, seconds):
        self.now += seconds
        while (ended := (self.saved + 1) * self.exposure_s) + self.delay_s <= self.now:
            z_um = np.interp(
                np.linspace(ended - self.exposure_s, ended, 9), *zip(*self.path, strict=True)
            )
            fringes = np.cos(self.fringes + z_um[:, None, None] / 15).mean(0)
            light = 2000 + 300 * self.options["contrast"] * fringes
            pixels = self.rng.poisson(light * self.rng.uniform(0.98, 1.02)).astype(np.uint16)
            pixels[0, :3] = math.floor(z_um.min()), math.ceil(z_um.max()), self.saved
            np.save(path := self.folder / self.options["name"].format(self.saved), pixels)
            os.utime(path, (0, EPOCH_S + ended + self.delay_s + self.options["clock_s"]))
            self.saved += 1

    def camera(self, **settings):
        around = surroundings(stage_z_um=lambda: self.path[-1][1])
        camera = WatchedFolder(WatchedFolder.Settings(folder=self.folder, **settings), around)
        camera.configure(Capture())
        return camera

    def frames(self, camera, seconds):
        end = self.now + seconds
        while self.now < end:
            if frame := camera.read(0.02):
                yield frame

    def stack(self, camera, move_s=0.3):
        """The least and the most z that each frame saw, for heights of 10, 20, 30 and 40 µm."""
        seen = []
        for z_um in (10, 20, 30, 40):
            self.path += [(self.now, self.path[-1][1]), (self.now + move_s, z_um)]
            self.sleep(move_s)
            camera.start(once=True)
            seen.append(next(self.frames(camera, 100)).pixels[0, :2].tolist())
        return seen


EPOCH_S = 1.7e9
TRUE_HEIGHTS = [[z_um, z_um] for z_um in (10, 20, 30, 40)]


def test_it_keeps_up_with_ten_files_a_second_and_stores_their_own_times(tmp_path, monkeypatch):
    program = Program(tmp_path, monkeypatch)
    (camera := program.camera()).start(once=False)
    frames = list(program.frames(camera, 3.55))
    assert len(frames) >= 30
    assert [frame.pixels[0, 2] for frame in frames] == list(range(len(frames)))
    times_s = [frame.time_s - EPOCH_S for frame in frames]
    assert times_s == pytest.approx(0.1 * np.arange(1, len(frames) + 1), abs=1e-5)


def test_a_live_view_skips_to_the_newest_file_and_counts_the_rest(tmp_path, monkeypatch):
    program = Program(tmp_path, monkeypatch)
    (camera := program.camera()).start(once=False)
    for seconds in (5.05, 0.4):
        program.sleep(seconds)
        camera.skip_to_newest()
    frame = camera.read(0.02)
    assert (frame.pixels[0, 2], frame.number) == (49, 50)


@pytest.mark.parametrize(
    ("exposure_s", "delay_s", "move_s"),
    [
        (0.1, 0, 0.3),
        (2.5, 0.2, 0.3),
        (20, 0.5, 0.3),
        (0.1, 3, 0.3),
        (0.1, 3, 4),
        (1.5, 4, 1),
        (0.5, 8, 1),
    ],
)
def test_no_frame_gets_the_wrong_z(exposure_s, delay_s, move_s, tmp_path, monkeypatch):
    program = Program(tmp_path, monkeypatch, exposure_s, delay_s)
    assert program.stack(program.camera(), move_s) == TRUE_HEIGHTS


def test_a_program_that_falls_ever_further_behind_is_followed(tmp_path, monkeypatch):
    program = Program(tmp_path, monkeypatch, 0.2)
    camera = program.camera(latency_s=0.1)
    for program.delay_s in (0, 2, 5):
        assert program.stack(camera) == TRUE_HEIGHTS


def test_a_quick_program_is_not_kept_waiting(tmp_path, monkeypatch):
    program = Program(tmp_path, monkeypatch)
    assert program.stack(program.camera(latency_s=0.1)) == TRUE_HEIGHTS
    assert program.now < 6


def test_a_sample_that_shows_no_move_is_waited_for_once(tmp_path, monkeypatch):
    program = Program(tmp_path, monkeypatch, 0.5, contrast=0)
    assert program.stack(program.camera()) == TRUE_HEIGHTS
    assert program.now < 30


def test_with_a_known_exposure_one_file_is_enough(tmp_path):
    camera = watch(tmp_path, latency_s=0, exposure_s=0.01)
    camera.start(once=True)
    time.sleep(0.1)
    assert camera.read(0.01) is None
    (tmp_path / "clicked.tif").write_bytes(tiff(2))
    wait_until(lambda: camera.read(0.01))


def test_a_share_whose_clock_is_slow_is_learned(tmp_path, monkeypatch):
    program = Program(tmp_path, monkeypatch, 0.5, clock_s=-600)
    (camera := program.camera()).start(once=False)
    assert not list(program.frames(camera, 1))
    assert "clock is slow" in camera.why_waiting()
    assert len(list(program.frames(camera, 5))) >= 7
    assert program.stack(camera) == TRUE_HEIGHTS


def test_one_file_that_is_rewritten_without_a_pause_is_named(tmp_path, monkeypatch):
    program = Program(tmp_path, monkeypatch, name="live.npy")
    (camera := program.camera()).start(once=False)
    assert not list(program.frames(camera, 2))
    assert "live.npy keeps changing" in camera.why_waiting()
    assert program.stack(program.camera(quiet_s=0.02)) == TRUE_HEIGHTS


def test_the_command_line_says_why_it_waits(tmp_path):
    table = {"driver": "folder", "folder": str(tmp_path), "latency": "0s"}
    save_profile(profile(camera=table, stage=None, limits=None), path := tmp_path / "bench.toml")
    command = [*UNLENSED, "record", "--bench", path, "--heights", "1", "-o", tmp_path / "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "waiting for a new TIFF" in process.stderr.readline()
            (tmp_path / "1.tif").write_bytes(tiff(1))
            assert "waiting for another file" in process.stderr.readline()
            (tmp_path / "2.tif").write_bytes(tiff(2))
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert Recording(tmp_path / "run").holograms().frames[0].min() == 2
