"""Runs that lack frames, in the window."""

from tests.app.benches import frame, recorded
from tests.helpers import profile
from unlensed.app.bench.bench import Bench


def test_it_opens_at_a_whole_stack_names_a_short_one_and_replays_past_a_lost_one(user):
    with Bench(profile()) as bench:
        recorded(bench, run := user.folder / "run", heights=2, time_points=3)
    for number in (1, 2, 3):
        frame(number, run).write_bytes(b"")
    window = user.open()
    opened, titles = window.opened_panel, []
    window.open_paths([run])
    user.wait(lambda: user.title == "run")
    assert window.viewer.scene.origin["time_point"] == 3
    assert "3 of its 6 frames are missing" in opened.about.text()
    opened.scene_ready.connect(lambda scene: titles.append(scene.title))
    user.click(opened.replay)
    user.wait(lambda: len(titles) >= 3)
    assert (titles[0], titles[2]) == ("run", "run")
    assert "Time point 1 was cut short, and has only 1 of its 2 frames" in titles[1]
