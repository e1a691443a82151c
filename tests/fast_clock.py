"""A clock for live simulated samples that stands still until a test moves it on."""

import time

from unlensed.app.acquisition import clock
from unlensed.drivers.simulated import world


class FastClock:
    """Make it before the bench. Frames are stamped by it, and runs keep those stamps."""

    def __init__(self, monkeypatch):
        self.age_s, began_s = 0.0, time.time()
        monkeypatch.setattr(world, "now_s", lambda: began_s + self.age_s)
        monkeypatch.setattr(clock.RunClock, "time_of", lambda _, stamp_s: stamp_s)

    def skip(self, seconds):
        self.age_s += seconds

    def after_each(self, frames, seconds):
        """An `on_progress` for a recording, which skips this long after every so many frames."""

        def on_progress(progress):
            if progress.state == "exposed" and progress.done % frames == 0:
                self.skip(seconds)

        return on_progress
