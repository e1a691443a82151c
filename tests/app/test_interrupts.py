"""Ctrl-C during each kind of long wait, as Windows delivers it."""

import signal
import threading
from concurrent.futures import Future

import pytest

from tests.helpers import profile, wait_until
from tests.processes import with_ctrl_c
from unlensed.app.bench.profile_files import save_profile
from unlensed.app.runs.manifest import read_manifest
from unlensed.drivers.owner import Owner
from unlensed.drivers.waiting import is_set_within, result_of


class SlowDevice:
    """Presses Ctrl-C in the step that is named, and then hangs until it is released."""

    def __init__(self, slow_step):
        self.slow_step, self.released, self.done = slow_step, threading.Event(), []

    def step(self, name):
        if name == self.slow_step:
            self.released.wait(0.2)  # for the caller to begin waiting
            signal.raise_signal(signal.SIGINT)
            self.released.wait(20)
        self.done.append(name)
        return self

    def close(self):
        self.step("close")


@pytest.fixture
def _ctrl_c_raises():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("_ctrl_c_raises")
@pytest.mark.parametrize("slow_step", ["open", "call", "close"])
def test_a_hanging_device_is_not_waited_for_but_is_closed(slow_step):
    device = SlowDevice(slow_step)
    with pytest.raises(KeyboardInterrupt):
        owner = Owner("device", lambda: device.step("open"))
        owner.call(lambda device: device.step("call"))
        owner.close()
    assert slow_step not in device.done
    device.released.set()
    if slow_step == "call":
        owner.close()
    wait_until(lambda: "close" in device.done)


def test_sliced_waits_give_what_whole_ones_do():
    future, event = Future(), threading.Event()
    threading.Timer(0.12, future.set_exception, [TimeoutError("the device's own")]).start()
    with pytest.raises(TimeoutError, match="the device's own"):
        result_of(future)
    assert not is_set_within(event, 0) and not is_set_within(event, 0.12)
    threading.Timer(0.12, event.set).start()
    assert is_set_within(event, 600) and is_set_within(event, 0)


@pytest.mark.parametrize(
    ("wait", "options", "frames"),
    [
        ("interval", ["--heights", "1", "--time-points", "2", "--interval", "1h"], 1),
        ("exposure", ["--heights", "1", "--exposure", "10s", "--average", "16"], 0),
        ("settle", ["--heights", "2", "--step", "10um", "--start", "20um"], 0),
    ],
)
def test_a_recording_ends_and_keeps_its_frames(wait, options, frames, tmp_path):
    bench, run, key = tmp_path / "bench.toml", tmp_path / "run", tmp_path / "key"
    save_profile(profile(limits={"settle": "60s" if wait == "settle" else "0s"}), bench)
    words = ["unlensed", "record", "--bench", str(bench), *options, "-o", str(run)]
    script = f"sys.argv = {words!r}\nfrom unlensed.app.cli.main import main\nmain()"

    def is_waiting():
        return (run / "run.json").exists() and len(list(run.glob("frame_*.tif"))) == frames

    with with_ctrl_c(script, key) as program:
        wait_until(lambda: program.poll() is not None or is_waiting(), 120)
        key.touch()
        _, errors = program.communicate(timeout=45)
    assert (program.returncode, errors.splitlines()[-1]) == (130, "unlensed: interrupted")
    manifest = read_manifest(run)
    assert (manifest.status, len(manifest.frames)) == ("aborted", frames)
