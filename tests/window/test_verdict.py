"""The window proposes heights, and says whether to rely on its picture."""

import json


def test_proposed_heights_are_shown_recorded_and_give_a_reliable_picture(user):
    window = user.open(camera={"sample": "cells", "max_rate_hz": 15})
    record = window.record_panel
    user.wait(lambda: "NOT reliable: asm keeps the twin" in window.notes.text())

    user.type(record.features.editors["feature_size"], "30um")
    assert "0, 10, 20, 60, 140, 330 µm" in record.proposal.text()
    user.click(record.start)
    user.wait(lambda: list(user.folder.glob("*/run.json")) and not window.session.activity)
    (manifest,) = user.folder.glob("*/run.json")
    assert json.loads(manifest.read_text("utf-8"))["heights_um"] == [0, 10, 20, 60, 140, 330]
    assert user.settled_picture().reliable
    assert window.notes.text().startswith("The result is reliable.")
