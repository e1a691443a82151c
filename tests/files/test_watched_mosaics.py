"""A colour camera's own program saves into a watched folder."""

import numpy as np
import pytest

from tests.files.writers import packed_for_csi2, pictures, write_dng, write_tiff
from tests.helpers import surroundings, wait_until
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.camera.watch_folder import WatchedFolder
from unlensed.drivers.device import DeviceError

MOSAIC = np.rint(pictures() * np.tile([[1, 0.1], [0.2, 1]], (24, 32))).astype("u2")


def first_frame(folder, write, **settings):
    camera = WatchedFolder(
        WatchedFolder.Settings(folder=folder, quiet_s=0.02, **settings), surroundings()
    )
    camera.configure(Capture())
    camera.start(once=False)
    write()
    frames = [None]
    wait_until(lambda: frames.append(camera.read(0.01)) or frames[-1])
    return frames[-1]


@pytest.mark.parametrize(("bayer", "found"), [(None, "GRBG"), ("GBRG", "GBRG"), ("none", None)])
def test_a_mosaic_saved_as_grey(tmp_path, bayer, found):
    assert first_frame(tmp_path, lambda: write_tiff("a.tif", MOSAIC), bayer=bayer).bayer == found


def test_a_dng(tmp_path):
    frame = first_frame(tmp_path, lambda: write_dng("a.dng", MOSAIC, (1, 2, 0, 1)))
    np.testing.assert_array_equal(frame.pixels, MOSAIC)
    assert (frame.bayer, frame.black_level) == ("GBRG", 256)


def test_packed_bytes(tmp_path):
    rows = packed_for_csi2(MOSAIC, 12)
    with pytest.raises(DeviceError, match="pixel_format"):
        first_frame(tmp_path, lambda: np.save("a.npy", rows))
    form = {"pixel_format": "SGBRG12_CSI2P", "frame_size": "64x48"}
    frame = first_frame(tmp_path, lambda: rows.tofile("b.raw"), **form)
    np.testing.assert_array_equal(frame.pixels, MOSAIC)
    assert frame.bayer == "GBRG"
