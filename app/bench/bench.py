"""A connected bench."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Self, cast

from unlensed.app.bench.camera_thread import CameraThread
from unlensed.app.bench.colours import crosstalk_of, frame_in_each_light
from unlensed.app.bench.profile import Device, Profile
from unlensed.app.bench.references import REFERENCE_EXPOSURES, ReferenceKind
from unlensed.app.bench.shared_screen import needing
from unlensed.drivers.camera.protocol import Frame
from unlensed.drivers.device import Ask, Cancelled, DeviceError, Surroundings
from unlensed.drivers.light.protocol import HasPatterns, Light, Pattern
from unlensed.drivers.owner import Owner
from unlensed.drivers.registry import Kind, driver_class
from unlensed.drivers.simulated.world import world_of
from unlensed.drivers.stage.guard import GuardedStage

_log = logging.getLogger(__name__)


class Bench:
    """Opens every device of a profile, or none. Connecting moves nothing and switches nothing.

    `ask` puts a request to the operator, such as to turn a manual stage.
    """

    def __init__(self, profile: Profile, ask: Ask | None = None) -> None:
        self.profile, self._ask = profile, ask
        self.references: dict[ReferenceKind, Frame] = {}
        self.stage: GuardedStage | None = None
        self.light: Owner[Light] | None = None
        optics = profile.optics
        self._mask: int | None = None
        self._lit_by_hand: Pattern | None = None
        surroundings = Surroundings(
            **dict(optics.plain),
            distance_at=profile.distance_at,
            ask=ask,
            wavelengths_um=optics.wavelengths_um,
            colours_at_once=optics.at_once,
        )

        self._world = world_of(surroundings)

        def opener(kind: Kind, device: Device) -> Callable[[], Any]:
            return partial(driver_class(kind, device.driver), device.settings(kind), surroundings)

        with ExitStack() as opened:
            self.camera = CameraThread(opener("camera", profile.camera), profile.capture)
            opened.callback(_close_quietly, self.camera.close)
            if profile.light:
                self.light = Owner("light", opener("light", profile.light))
                opened.callback(_close_quietly, self.light.close)
            if profile.stage and profile.limits:  # last, so that closing halts it first
                self.stage = stage = GuardedStage(opener("stage", profile.stage), profile.limits)
                opened.callback(_close_quietly, stage.close)
                surroundings.stage_z_um = lambda: stage.state.z_um
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    @contextmanager
    def lit(self, on: bool) -> Iterator[None]:
        """The light in one state for a while, and then as it was. Nothing, if there is none."""
        was_on = self.light.call(lambda light: light.is_on()) if self.light else on
        with needing(self.light, True):
            try:
                self.switch_light(on)
                yield
            finally:
                self.switch_light(was_on)

    @contextmanager
    def showing(
        self, pattern: Pattern | None, cancel: threading.Event | None = None
    ) -> Iterator[None]:
        """One colour or a point for a while. The operator is asked if the light cannot give it."""
        if pattern and not self._show(pattern):
            point = "Light one small point on the axis, at the object's distance."
            self.insist(
                point if pattern == "point" else f"Light the scene in {pattern} only.", cancel
            )
            self._lit_by_hand = pattern
        try:
            with needing(self.light, True):
                yield
        finally:
            if pattern:
                self._show(self.profile.optics.usual_colour or "white")

    def light_as_usual(self, cancel: threading.Event | None = None) -> None:
        """Have the operator go back to the colour of the live view, if they have left it."""
        usual = self.profile.optics.usual_colour
        if usual and self._lit_by_hand not in (None, usual):
            with self.showing(usual, cancel):
                pass

    def measure_crosstalk(self, cancel: threading.Event | None = None) -> None:
        """Put it in the profile, if colours shine at once and the light can give each alone."""
        optics = self.profile.optics
        if optics.at_once and not optics.crosstalk and self._can_show("red"):
            optics = optics.model_copy(update={"crosstalk": crosstalk_of(self, cancel)})
            self.profile = self.profile.model_copy(update={"optics": optics})

    def _can_show(self, pattern: Pattern) -> bool:
        return self.light is not None and self.light.call(
            lambda light: isinstance(light, HasPatterns) and pattern in light.patterns
        )

    def _show(self, pattern: Pattern) -> bool:
        """Whether the light could."""
        if can := self._can_show(pattern):
            assert self.light
            self.light.call(lambda light: cast(HasPatterns, light).show(pattern))
        return can

    @property
    def mask_in_place(self) -> int | None:
        """Of the profile's phases, if masks are changed: the last asked for, or else the first."""
        return (self._mask or 0) if self.profile.setup.mask_phases_deg else None

    def change_mask(self, index: int, cancel: threading.Event | None = None) -> None:
        """Ask for the plate of this phase, if masks are changed and it is not in place."""
        if (phases_deg := self.profile.setup.mask_phases_deg) and index != self._mask:
            self._mask = None
            self.insist(f"Put the plate of phase {phases_deg[index]:g}° in.", cancel)
            self._mask, self._world.mask_phase_deg = index, phases_deg[index]

    def switch_light(self, on: bool) -> None:
        if self.light:
            self.light.call(lambda light: light.switch(on))

    def set_light_level(self, level: float) -> None:
        """A background holds only for the level that it was taken at, so it is dropped."""
        if self.light:
            self.light.call(lambda light: light.set_level(level))
            self.references.pop("background", None)

    def take_reference(self, kind: ReferenceKind, cancel: threading.Event | None = None) -> Frame:
        """Average a dark or a background frame. Later runs store it."""
        kind, requests = self.profile.setup.reference_for(kind), None
        if kind == "background":
            requests = "Take the sample out of the light.", "Put the sample back."
        elif not self.light:
            requests = "Block the light.", "Unblock the light."
        with self.camera.reserved():
            if requests:
                self._request(requests[0], cancel)
            if kind == "background":
                with self.sample_out(), self.lit(True):
                    self.references[kind] = self._background(cancel)
            else:
                with self.lit(False):
                    self.references[kind] = self.camera.snap(cancel, REFERENCE_EXPOSURES)
            if requests:
                self._request(requests[1], cancel)
        return self.references[kind]

    @contextmanager
    def sample_out(self) -> Iterator[None]:
        """Tell simulated devices that the operator has taken the sample, or the mask, out."""
        self._world.sample_in = False
        try:
            yield
        finally:
            self._world.sample_in = True

    def _background(self, cancel: threading.Event | None) -> Frame:
        self.measure_crosstalk(cancel)
        if not self.profile.optics.usual_colour:
            return self.camera.snap(cancel, REFERENCE_EXPOSURES)
        frame = frame_in_each_light(self, cancel)
        self.light_as_usual(cancel)
        return frame

    def insist(self, text: str, cancel: threading.Event | None) -> None:
        """For what no caller can have seen to beforehand."""
        if not self._ask:
            raise ValueError(f"give the bench an `ask`, for requests such as: {text}")
        self._request(text, cancel)

    def _request(self, text: str, cancel: threading.Event | None) -> None:
        """With no operator to ask, the caller is taken to have seen to it."""
        if not self._ask:
            return
        with needing(self.light, False):
            answer = self._ask(text)
            while not (wait([answer], 0.05).done or answer.cancelled()):
                if cancel and cancel.is_set():
                    answer.cancel()
            if answer.cancelled() or not answer.result():
                raise Cancelled("the operator declined")


def _close_quietly(close: Callable[[], None]) -> None:
    """An unplugged device must not keep the others open."""
    try:
        close()
    except DeviceError as error:
        _log.warning("While disconnecting: %s", error)
