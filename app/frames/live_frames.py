"""A connected bench as a source of frames."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.references import ReferenceKind, matching_part
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.stack import Exposure, Stack
from unlensed.app.frames.wavelengths import in_rgb
from unlensed.app.runs.shots import CHANNEL, Index, Shot
from unlensed.drivers.camera.protocol import Frame


class LiveFrames(Frames):
    """The newest frame or, while a run is recorded, the stack so far."""

    def __init__(self, bench: Bench) -> None:
        super().__init__([], {})
        self.bench = bench
        self._taken: list[tuple[Frame, Shot]] = []
        self._parts: dict[ReferenceKind, tuple[Frame, object, np.ndarray]] = {}

    def hold(self, taken: Sequence[tuple[Frame, Shot]], together: Collection[str]) -> Stack:
        """Take these frames in place of the last. Returns the stack that the newest belongs to."""
        self.profile, self._taken = self.bench.profile, list(taken)
        newest = taken[-1][1]
        in_turn = newest.light is not None and CHANNEL not in together
        along = (*together, *[CHANNEL] * in_turn)
        stack = self.stack({axis: n for axis, n in newest.index.items() if axis not in along})
        return in_rgb(stack) if in_turn else stack

    def stack(self, index: Index) -> Stack:
        profile, last = self.bench.profile, self._taken[-1][0]
        setup, camera = profile.setup, self.bench.camera.info
        images = [
            Exposure(
                f"frame {frame.number}",
                (frame.pixels.shape[0], frame.pixels.shape[1]),
                partial(np.asarray, frame.pixels),
                shot.index,
                profile.distance_at(shot.z_measured_um) if setup.has_heights else None,
                mask=shot.mask,
                light=shot.light,
            )
            for frame, shot in self._taken
            if all(shot.index.get(axis) == number for axis, number in index.items())
        ]
        references = {kind: self._reference(kind, last) for kind in setup.references}
        return Stack(
            images,
            camera.name,
            {"inputs": [], "bench": profile.name, "simulated": profile.simulated},
            profile.optics.pitch_um * last.capture.binning,
            profile,
            last.capture,
            last.bayer,
            profile.black_level(last.black_level),
            last.full_scale,
            references={
                kind: partial(np.asarray, pixels)
                for kind, pixels in references.items()
                if pixels is not None
            },
            files=setup.files,
            sensor_shape=(camera.height, camera.width),
        )

    def _reference(self, kind: ReferenceKind, frame: Frame) -> np.ndarray | None:
        """The same array as long as nothing changes, so that its cut can be reused."""
        reference = self.bench.references.get(kind)
        if not (reference and (part := matching_part(reference.capture, frame.capture))):
            return None
        held = self._parts.get(kind)
        if not held or held[0] is not reference or held[1] != part:
            self._parts[kind] = held = reference, part, reference.pixels[part]
        return held[2]
