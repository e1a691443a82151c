import numpy as np

from tests.helpers import profile


def test_the_window_says_why_the_camera_waits(user, tmp_path):
    window = user.open()
    table = {"driver": "folder", "folder": str(tmp_path)}
    window.session.connect_bench(profile(camera=table))
    user.wait_for_message("waiting for a new TIFF")
    label = window.camera_panel.waiting
    assert label.isVisible()
    assert str(tmp_path) in label.text()
    np.save(tmp_path / "frame.npy", np.full((64, 64), 7, np.uint16))
    user.wait(lambda: window.viewer.scene.pixels.shape == (64, 64))
