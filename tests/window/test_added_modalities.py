"""A modality and an axis that the window has never heard of."""

import numpy as np
import pytest
import tifffile

from tests.app.benches import frame, recorded
from tests.toy_modalities import ContactSetup, DimmedSetup, installed, toy_profile  # noqa: F401
from unlensed.app.bench.bench import Bench


@pytest.mark.usefixtures("installed")
def test_a_third_modality_is_shown_live_and_saved_and_an_extra_axis_is_scrubbed(user):
    with Bench(toy_profile(DimmedSetup())) as bench:
        recorded(bench, run := user.folder / "run", heights=2)
    window = user.open(whole=toy_profile(ContactSetup()))
    panel = window.reconstruction_panel
    picture = user.next_picture()
    assert (picture.values.shape, picture.pitch_um) == ((48, 64), pytest.approx(2 * 1.34))
    assert window.panes.result.title.text() == "Absorbance: absorbance"
    assert (window.panes.result.unit, panel.method.count()) == ("OD", 2)
    window.saving.save_into(user.folder / "saved")
    user.wait_for_message("Saved the result")
    assert tifffile.imread(user.folder / "saved" / "absorbance.ome.tif").shape == (48, 64)

    window.open_paths([run])
    user.wait(lambda: user.title == "run")
    window.opened_panel.axes["level"].setValue(2)
    dim = [tifffile.imread(frame(number, run)) for number in (1, 3)]
    user.wait(lambda: np.array_equal(window.viewer.scene.data.frames, dim))
    assert user.next_picture(lambda picture: picture.shown == "amplitude").values.shape == (96, 128)
