"""What starts an exposure: the camera itself, this program, or a signal that the user chose."""

from contextlib import suppress

from genicam import genapi

from unlensed.drivers.camera.genicam_nodes import Nodes

# The trigger of one frame: the standard's name, IDS's and Hikrobot's.
_FRAME_TRIGGERS = "FrameStart", "ExposureStart", "FrameBurstStart"


class Trigger:
    def __init__(self, nodes: Nodes, *, keep_mode: bool) -> None:
        """A trigger that a viewer left on would hold back every frame, so all are switched off."""
        self._nodes = nodes
        self._usual_source: str | None = None
        self._armed = False
        self.signal: str | None = None
        """The input that the user has the camera wait for, such as Line1."""
        if not keep_mode:
            for selector in self._selectors:
                with nodes.holding("TriggerSelector", selector):
                    nodes.offer("TriggerMode", "Off")
        any(nodes.offer("TriggerSelector", name) for name in _FRAME_TRIGGERS)
        self._selector = nodes.get("TriggerSelector")
        if self._selector == "FrameBurstStart":
            nodes.offer("AcquisitionBurstFrameCount", 1)

    def follow_user(self) -> None:
        """After the user has set features. A software trigger is this program's to switch."""
        nodes, self.signal = self._nodes, None
        for selector in self._selectors:
            with nodes.holding("TriggerSelector", selector):
                if nodes.get("TriggerMode") == "On":
                    source = nodes.get("TriggerSource", "its input")
                    self.signal = self.signal or (None if source == "Software" else source)

    def arm(self) -> bool:
        """For a software trigger. False if the camera has none, or the user has chosen a signal."""
        nodes = self._nodes
        if not (self._armed or self.signal):
            with nodes.holding("TriggerSelector", self._selector):
                self._usual_source = nodes.get("TriggerSource")
                # Some lock the source while the trigger is on, and some while it is off.
                nodes.offer("TriggerSource", "Software")
                self._armed = nodes.offer("TriggerMode", "On") and nodes.offer(
                    "TriggerSource", "Software"
                )
            if not self._armed:
                self.free_run()
        return self._armed

    def disarm(self) -> None:
        if self._armed:
            self._armed = False
            with self._nodes.holding("TriggerSelector", self._selector):
                self._nodes.offer("TriggerMode", "Off")
                self._nodes.offer("TriggerSource", self._usual_source)

    def free_run(self) -> None:
        """Unless the user has chosen a signal."""
        self.disarm()
        for selector in () if self.signal else self._selectors:
            with self._nodes.holding("TriggerSelector", selector):
                self._nodes.offer("TriggerMode", "Off")

    def fire(self) -> None:
        """A camera that is not ready may refuse, so the caller fires again if no frame comes."""
        with (
            suppress(genapi.AccessException),
            self._nodes.holding("TriggerSelector", self._selector),
        ):
            self._nodes.execute("TriggerSoftware")

    @property
    def _selectors(self) -> tuple[str | None, ...]:
        return self._nodes.choices("TriggerSelector") or (None,)
