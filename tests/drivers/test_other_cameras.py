import sys
import time
from collections import deque
from contextlib import closing

import cv2
import numpy as np
import pytest

from tests.drivers.rigs import micromanager_options
from tests.helpers import profile, surroundings
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.recording import Recording
from unlensed.app.runs.plan import Plan
from unlensed.drivers.camera.opencv import OpenCvCamera
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.device import DeviceError


def test_a_video_file_gives_each_frame_once_in_rgb(tmp_path):
    path = tmp_path / "clip.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 200, (64, 48))
    for red in range(5):
        writer.write(np.full((48, 64, 3), (200, 100, 10 * red), np.uint8))
    writer.release()
    camera = {"driver": "opencv", "source": str(path)}
    with (
        Bench(profile(camera=camera, capture={"region": "32x16"})) as bench,
        pytest.raises(DeviceError, match="video has ended"),
    ):
        Acquisition(bench, Plan(), tmp_path / "run").run()
    frames = Recording(tmp_path / "run").holograms().frames
    assert [frame[0, 0].tolist() for frame in frames] == [[10 * red, 100, 200] for red in range(5)]
    assert frames[0].shape == (16, 32, 3)


def test_a_webcams_buffered_frames_are_dropped(monkeypatch):
    class Webcam:
        """Holds four old frames, and marks those that it exposes later."""

        def __init__(self, source):
            self.buffered = deque()

        def isOpened(self):
            return True

        def set(self, *_):
            return True

        def get(self, _):
            return 5

        def grab(self):
            self.last = self.buffered.popleft() if self.buffered else time.sleep(0.2) or 9
            return True

        def read(self):
            return self.grab(), np.full((4, 4, 3), self.last, np.uint8)

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    with closing(OpenCvCamera(OpenCvCamera.Settings(source="0"), surroundings())) as camera:
        camera.configure(Capture())
        camera._video.buffered.extend([1, 2, 3, 4])
        camera.start(once=True)
        assert camera.read(1).pixels.min() == 9


def test_a_missing_video_is_named(tmp_path):
    with pytest.raises(DeviceError, match=r"cannot open .*absent\.avi"):
        Bench(profile(camera={"driver": "opencv", "source": str(tmp_path / "absent.avi")}))


def test_micromanager_camera_and_stage_share_a_core(tmp_path):
    table = {"driver": "micromanager", **micromanager_options()}
    capture = {"exposure": "2ms", "binning": 2, "pixel_format": "16bit", "region": "100x80+10+20"}
    with Bench(profile(camera=table, stage=table, capture=capture)) as bench:
        bench.stage.confirm_position(0)
        stack = Acquisition(bench, Plan(heights=3), tmp_path / "stack").run()
        burst = Acquisition(bench, Plan(burst=5), tmp_path / "burst").run()
    assert [frame.z_measured_um for frame in stack.frames] == [0, 10, 20]
    assert np.diff([frame.camera_frame for frame in burst.frames]).tolist() == [1] * 4
    assert (stack.layout.shape, stack.layout.dtype, stack.frames[0].exposure_s) == (
        (80, 100),
        "uint16",
        0.002,
    )
    assert Recording(tmp_path / "stack").optics.pitch_um == 2.68


def test_micromanager_gives_a_black_level_only_where_it_is_in_counts(monkeypatch):
    table = {"driver": "micromanager", **micromanager_options()}
    with Bench(profile(camera=table)) as bench:
        assert bench.camera.snap().black_level is None  # it has an Offset, of no stated unit
        core = bench.camera._owner.call(lambda camera: camera._core)
        core.setProperty(core.getCameraDevice(), "Offset", 100)
        monkeypatch.setattr("unlensed.drivers.camera.micromanager._BLACK_LEVEL", "Offset")
        bench.camera.adjust()
        assert bench.camera.snap().black_level == 100


def test_a_missing_extra_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "zaber_motion", None)
    with pytest.raises(DeviceError, match=r"pip install \".\[zaber\]\""):
        Bench(profile(stage={"driver": "zaber", "port": "unused", "step": "1um"}))
