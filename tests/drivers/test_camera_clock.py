import numpy as np
import pytest

from unlensed.drivers.camera import camera_clock


@pytest.mark.parametrize(
    ("stamps_s", "expected_s"),
    [
        ([7.0, 7.1, 7.2, 7.3], [0, 0.1, 0.2, 0.3]),
        ([None] * 4, [0, 0.28, 0.29, 0.31]),
        ([7.0] * 4, [0, 0.28, 0.29, 0.31]),
        ([7.0, 7.1, 0.0, 0.1], [0, 0.1, 0.29, 0.39]),
        ([7.0, 107.0, 207.0, 307.0], [0, 0.28, 0.29, 0.31]),
    ],
    ids=["stamped", "unstamped", "stuck", "wrapped", "in another unit"],
)
def test_frames_that_arrive_in_a_bunch_keep_the_cameras_own_times(
    monkeypatch, stamps_s, expected_s
):
    arrivals_s, clock = iter(1000 + np.array([0, 0.28, 0.29, 0.31])), camera_clock.CameraClock()
    with monkeypatch.context() as patch:
        patch.setattr(camera_clock, "time", type("Time", (), {"time": lambda: next(arrivals_s)}))
        times_s = [clock.time_of(each) - 1000 for each in stamps_s]
    assert times_s == pytest.approx(expected_s)
