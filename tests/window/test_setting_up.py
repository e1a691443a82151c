"""The guided set-up, for a camera's own program and a stage that is turned by hand."""

import itertools

import numpy as np
import pytest
from PySide6.QtCore import QTimer

from tests.optics_reference import record
from tests.window.clipping import clipped
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.ui.dialogs.setup_dialog import SetupDialog


def test_it_walks_from_the_camera_to_a_distance_found_by_autofocus(user, tmp_path):
    (saved_into := tmp_path / "camera").mkdir()
    frame, numbers = record("cells", [430])[0].frames[0], itertools.count()
    window = user.open(capture={"region": "128x96"}, optics={"pitch": "2um"})
    program = QTimer(window, interval=500)
    program.timeout.connect(lambda: np.save(saved_into / f"{next(numbers)}.npy", frame))
    dialog = user.dialog(window.tools.set_up, SetupDialog)
    forms, visited = dialog.bench.forms, []

    def go_on():
        user.qtbot.wait(20)
        assert clipped(dialog) == []
        user.click(dialog.next)
        visited.append(dialog.step)

    user.type(forms["optics"].editors["medium_index"], "1.0001")
    dialog.bench.pages["camera"].choose("folder")
    go_on()
    assert dialog.bench.pages["camera"].form.errors == {"folder": "this is needed"}
    user.type(dialog.bench.pages["camera"].form.editors["folder"], str(saved_into))
    user.type(dialog.bench.pages["camera"].form.editors["latency"], "0")
    go_on()
    dialog.bench.pages["stage"].choose("manual")
    assert "run-up" in dialog.bench.by_hand.text() and dialog.bench.by_hand.isVisible()
    go_on()
    forms["limits"].fill_all({"away": "+z", "min": "500um", "max": "0um"})
    go_on()
    assert forms["limits"].errors["min"] == "“Lowest safe z” must be below “Highest safe z”"
    forms["limits"].fill("max", "2mm")
    user.type(forms["limits"].editors["min"], "-100")
    while dialog.step != "optics":
        go_on()
    assert visited[:5] == ["camera", "stage", "limits", "limits", "light"]
    kept = {"wavelength": "532 nm", "pitch": "2 µm", "medium_index": "1.0001"}
    assert forms["optics"].typed() == kept
    user.type(forms["optics"].editors["pitch"], "1,34")
    go_on()

    user.click(dialog.autofocus)
    user.wait(lambda: dialog.bench.standing.errors)  # a manual stage has no reading of its own
    user.type(dialog.bench.standing.editors["now_at"], "100")
    program.start()
    user.click(dialog.autofocus)
    user.wait(lambda: "in focus" in dialog.message.text())
    user.click(dialog.save)
    assert load_profile().optics.distance_at_zero_um == pytest.approx(330, abs=8)

    stage = window.stage_panel
    user.wait(lambda: "by hand" in stage.position.text())
    assert not stage.home.isVisible()
    assert "controller" not in stage.position.text() + stage.doubt.text()
    user.type(stage.actual, "100")
    user.click(stage.vouch)
    user.wait(lambda: not window.session.bench.stage.state.doubt)
    user.click(window.record_panel.start)
    assert user.answer().startswith(
        "Set the stage to 80 µm. No frame is taken there: coming to 100"
    )
    assert user.answer() == "Set the stage to 100 µm."
    program.stop()

    # A visit to a simulated bench does not put this one at risk.
    window.session.stop()
    user.wait(lambda: not window.session.activity)
    own = load_profile()
    window.use_bench("simulated-culture")
    user.click(user.dialog(window.tools.set_up, SetupDialog).save)
    assert load_profile() == own
