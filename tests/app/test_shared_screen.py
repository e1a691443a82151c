"""The target on the operator's only screen."""

import pickle
from concurrent.futures import Future
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt

from tests.helpers import fza_profile
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench import display_light
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.targets import read_target
from unlensed.app.runs.manifest import read_manifest
from unlensed.app.runs.plan import Plan
from unlensed.app.ui.target_window import TargetWindow
from unlensed.drivers.device import DeviceError

LIGHT = {"driver": "display", "target": "target.png", "settle": "0s"}


@pytest.fixture(autouse=True)
def target():
    Image.new("RGB", (20, 10), (200, 100, 50)).save("target.png")


@pytest.mark.parametrize(
    "act",
    [
        lambda qtbot, window: qtbot.mouseClick(window, Qt.MouseButton.LeftButton),
        lambda qtbot, window: qtbot.keyClick(window, Qt.Key.Key_Escape),
        lambda qtbot, window: window.close(),
    ],
    ids=["click", "key", "close"],
)
def test_the_operator_puts_it_away_until_it_is_asked_for_anew(qtbot, act):
    settings = display_light.DisplayLight.Settings(target="target.png")
    qtbot.addWidget(window := TargetWindow(settings, shares_screen=True))
    assert (window.answer("white", 1, None, True, False), window.isVisible()) == ("shown", True)
    act(qtbot, window)
    assert (window.answer("red", 1, None, True, False), window.isVisible()) == ("put away", False)
    picture = np.full((4, 4, 3), (10, 20, 30), np.uint8)
    assert (window.answer("white", 1, picture, True, True), window.isVisible()) == ("shown", True)
    assert window.grab().toImage().pixelColor(window.rect().center()).getRgb()[:3] == (10, 20, 30)


class Pipes:
    """Stands in for the window's process, to see what is asked of it and to click on it."""

    def __init__(self):
        self.sent, self.visible, self.put_away, self.answer = BytesIO(), False, False, b"shared"
        self.stdin = SimpleNamespace(write=self.sent.write, flush=self.take)
        self.stdout = SimpleNamespace(readline=lambda: self.answer)
        self.kill = self.communicate = lambda: None

    def take(self):
        *_, visible, anew = pickle.loads(self.sent.getvalue())
        self.sent.seek(0)
        self.put_away = self.put_away and not anew
        self.visible = visible and not self.put_away
        self.answer = b"put away" if self.put_away else b"shown"


@contextmanager
def watched_bench(monkeypatch, ask=None):
    pipes = Pipes()
    stand_in = SimpleNamespace(Popen=lambda *_, **__: pipes, PIPE=None)
    monkeypatch.setattr(display_light, "subprocess", stand_in)
    with Bench(fza_profile(light=LIGHT), ask) as bench:
        yield bench, pipes


def test_it_covers_the_screen_only_while_it_is_on_or_needed(monkeypatch):
    seen = []

    def ask(request):
        seen.append(pipes.visible)
        (answer := Future()).set_result(True)
        return answer

    with watched_bench(monkeypatch, ask) as (bench, pipes):
        seen.append(pipes.visible)
        with bench.lit(False):  # a black frame needs a black screen
            seen.append(pipes.visible)
            bench.insist("Change the mask.", None)
            seen.append(pipes.visible)
        seen.append(pipes.visible)
        bench.switch_light(True)
        seen.append(pipes.visible)
        pipes.put_away = True
        assert not bench.light.call(lambda light: light.is_on())
    assert seen == [False, True, False, True, False, True]


def test_no_frame_of_the_desktop_is_kept(monkeypatch):
    with watched_bench(monkeypatch) as (bench, pipes):

        def click(progress):
            pipes.put_away |= (progress.state, progress.done) == ("exposing", 1)

        with pytest.raises(DeviceError, match="put away"):
            Acquisition(bench, Plan(time_points=3), "run", click).run()
        assert not pipes.visible
        with bench.lit(True):
            assert pipes.visible
    assert len(read_manifest(Path("run")).frames) == 1


def test_the_only_screen_is_the_default_and_starts_free():
    with Bench(fza_profile(light=LIGHT)) as bench:
        assert not bench.light.call(lambda light: light.is_on())
        with bench.lit(True):
            bench.light.call(lambda light: light.show_picture(np.zeros((900, 900, 3), np.uint8)))
            assert bench.light.call(lambda light: light.is_on())


def test_deep_and_grey_targets_are_shown_as_their_eight_bit_like(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (128, 1))
    Image.fromarray(np.dstack([ramp] * 3)).save(plain := tmp_path / "plain.png")
    Image.fromarray(ramp.astype(np.uint16) * 257).save(deep := tmp_path / "deep.png")
    assert np.array_equal(read_target(plain), read_target(deep))
    assert np.array_equal(read_target(deep)[..., 1], np.pad(ramp, ((64, 64), (0, 0))))
