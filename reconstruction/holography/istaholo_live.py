"""What `istaholo` keeps from one live frame to the next.

A frame is always compared with the last one that was solved in full, so slow changes add up.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core.spectral import as_planes
from unlensed.reconstruction.following import carried
from unlensed.reconstruction.holography.background import with_clear_background
from unlensed.reconstruction.holography.focus import other_focus_um
from unlensed.reconstruction.holography.forward_model import ForwardModel, layout
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.stillness import is_noise, white_noise
from unlensed.reconstruction.result import Reconstruction

FRAMES_A_SOLVE = 16
"""At most. So a change that hides in the noise is missed for no longer."""
FRAMES_A_FOCUS, FRAMES_A_DOUBTED_FOCUS = 16, 48  # confirming another distance takes about a second
_SAME_LIGHT = 0.05
_MOST_NOISE = 2.5  # times what the answer left unexplained; it explains some noise too
_STEP = 0.05  # the network passes on so much of a change of noise, on simulated samples


@dataclass
class Answer:
    """To one frame, in full."""

    result: Reconstruction
    """Its planes are not used again."""
    light: Tensor
    field: Tensor
    """On the model's grid, before the background's phase was made zero."""
    noise: float
    """Of the amplitude."""
    frame: Measurement
    """Evenly lit."""
    _fit: tuple[Tensor, Tensor] | None = None

    def change(self, model: ForwardModel, frame: Measurement) -> Tensor:
        """How a gradient step for another frame differs from one for its own, over the sensor."""
        if self._fit is None:  # not before it is needed, as a moving scene never does
            model.read(self.frame)
            spectrum = model.spectrum_of(self.field).clone()
            self._fit = spectrum, model.gradient(spectrum)[0].clone()
        spectrum, own = self._fit
        model.read(frame)
        other = model.gradient(spectrum)[0]
        return model.crop(as_planes(model.to_field_(torch.sub(own, other, out=other))))


class Follower:
    """Of frames that share their optics, their geometry and a network."""

    def __init__(self, setting: object) -> None:
        self._setting = setting
        self._model: ForwardModel | None = None
        self._answer: Answer | None = None
        self._brightness, self._age = 0.0, 0
        self._other_focus_um: float | None = None
        self._until_focus = 0

    @classmethod
    def of(cls, measurement: Measurement, weights: object) -> "Follower":
        """The last live frame's, if only the pixels have changed. Otherwise a new one."""
        store = {} if (live := carried()) is None or len(measurement.planes) > 1 else live
        frame = measurement.device, measurement.shape, measurement.planes[0].geometry
        setting = weights, frame, measurement.optics, measurement.tilt
        last: Follower | None = store.get("istaholo")
        if last is None or last._setting != setting:
            last = store["istaholo"] = cls(setting)
        return last

    def model(self, measurement: Measurement, pause: Callable[[], None]) -> ForwardModel:
        if self._model is None:
            self._model = ForwardModel(measurement, *layout(measurement), pause)
        else:
            self._model.read(measurement)
            self._model.pause = pause
        return self._model

    def other_focus_um(self, measurement: Measurement) -> float | None:
        """What `other_focus_um` last said, which is asked only now and then."""
        if self._until_focus <= 0:
            self._other_focus_um = found_um = other_focus_um(measurement)
            self._until_focus = FRAMES_A_DOUBTED_FOCUS if found_um else FRAMES_A_FOCUS
        return self._other_focus_um

    def keep(self, answer: Answer) -> None:
        self._answer, self._age = answer, 0

    def if_still(
        self, measurement: Measurement, pixels: np.ndarray, pause: Callable[[], None]
    ) -> tuple[Reconstruction, Tensor] | None:
        """The last answer after a step towards this frame, and its light. None if it is outdated.

        The frame is not yet evenly lit, and `pixels` are its counts.
        """
        self._age, self._until_focus = self._age + 1, self._until_focus - 1
        brightness, answer = float(pixels[::7, ::7].mean()), self._answer
        # Until the frame is known to be the same, so that a cancelled solve leaves nothing stale.
        self._answer = None
        if (
            answer
            and self._age < FRAMES_A_SOLVE
            and self._until_focus > 0
            and math.isclose(brightness, self._brightness, rel_tol=_SAME_LIGHT)
            and measurement.doubts == answer.frame.doubts
            and (planes := self._stepped(answer, measurement, pause)) is not None
        ):
            self._answer = answer
            report = answer.result.report | measurement.report | {"still_frames": self._age}
            return replace(answer.result, planes=planes, report=report), answer.light
        self._brightness = brightness
        return None

    def _stepped(
        self, answer: Answer, measurement: Measurement, pause: Callable[[], None]
    ) -> Tensor | None:
        (plane,), (before,) = measurement.planes, answer.frame.planes
        difference = torch.addcmul(plane.amplitude, before.amplitude, answer.light, value=-1)
        # A fine texture that has moved would pass for noise, but for its size.
        noise = white_noise(difference).clamp_(max=_MOST_NOISE * math.sqrt(2) * answer.noise)
        if not is_noise(difference[None], noise):
            return None
        # A small object's fringes may all lie under the noise. In focus, they add up.
        even = replace(plane, amplitude=plane.amplitude / answer.light)
        model = self._model
        assert model
        model.pause = pause
        change = answer.change(model, replace(measurement, planes=(even,))).contiguous()
        if not is_noise(change * answer.light, noise):
            return None
        return with_clear_background(change.mul_(_STEP).add_(model.crop(answer.field)))
