"""Angular-spectrum refocusing of single frames, built for video rates."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.compute import choose_device, upload, zeros
from unlensed.reconstruction.core.cpu_filter import CpuFilter
from unlensed.reconstruction.geometry import LEVEL, Tilt
from unlensed.reconstruction.holography.cone import Cone
from unlensed.reconstruction.holography.padding import pad, pad_strips
from unlensed.reconstruction.holography.projection import Projection, is_wide
from unlensed.reconstruction.holography.propagation import Propagator, padded_shape
from unlensed.reconstruction.holography.tilt import Untilter
from unlensed.reconstruction.holography.tilt_search import found_tilt
from unlensed.reconstruction.optics import MAX_DISTANCE_UM, MAX_FRAME_PIXELS, Optics


class Refocuser:
    """U = F⁻¹[F[I] · H(−z)] for frames I of one shape, in the frames' own units.

    Build it once and call it for each frame; assign to `distance_um` to refocus. With `pad=False`
    the frame is taken as periodic, which is faster but wraps fringes around the edges.

    `light` takes the other fields of `Optics`. Under a point source, U has pixels of
    `sample_pitch_um`, which follows the distance. With a `tilt`, the distance is the centre's.
    """

    def __init__(
        self,
        shape: Sequence[int],
        *,
        wavelength_um: float,
        pitch_um: float,
        distance_um: float,
        medium_index: float = 1.0,
        pad: bool = True,
        device: str | torch.device = "auto",
        tilt: Tilt = LEVEL,
        **light: Any,
    ) -> None:
        if len(shape) != 2 or min(shape) < 1:
            raise ValueError(f"a frame has a height and a width, not the shape {tuple(shape)}")
        self.shape = int(shape[0]), int(shape[1])
        if self.shape[0] * self.shape[1] > MAX_FRAME_PIXELS:
            raise ValueError(f"{self.shape} is over the limit of {MAX_FRAME_PIXELS:,} pixels")
        self.optics = Optics(
            wavelength_um=wavelength_um, pitch_um=pitch_um, medium_index=medium_index, **light
        )
        self.device = choose_device(device)
        self.tilt = tilt
        self._untilter: tuple[Tilt, float, Untilter] | None = None
        self._pad = pad
        self._lock = threading.Lock()
        self._plain: tuple[tuple[int, int], float] | None = None
        self._grid = (0, 0)
        self._cone: Cone | None = None
        self._prepared_um: float | None = None
        self._cpu_filter: CpuFilter | None = None
        self.distance_um = distance_um

    @property
    def distance_um(self) -> float:
        """From the sample to the sensor."""
        return self._distance_um

    @distance_um.setter
    def distance_um(self, distance_um: float) -> None:
        if not abs(distance_um) <= MAX_DISTANCE_UM:
            raise ValueError(
                f"{distance_um} µm is not a distance within {MAX_DISTANCE_UM / 1e6:g} m"
            )
        self.optics.magnification(distance_um)  # refuses a sample behind the source
        self._distance_um = float(distance_um)

    @property
    def sample_pitch_um(self) -> float:
        return self.optics.pitch_um / self.optics.magnification(self._distance_um)

    def amplitude(self, frame: np.ndarray) -> np.ndarray:
        """|U| as float32."""
        frame = self._checked(frame)
        with self._lock:
            self._prepare()
            if self._cpu_filter and not self._cone and self.tilt == LEVEL:
                return _finite(self._filter_on_cpu(frame, magnitude=True))
        return _finite(torch.hypot(*self.planes(upload(frame, self.device))).cpu().numpy())

    def phase(self, frame: np.ndarray) -> np.ndarray:
        """arg U in radians as float32: larger for a longer optical path."""
        real, imaginary = self.planes(upload(self._checked(frame), self.device))
        return _finite(
            torch.atan2(imaginary, real, out=zeros(self.shape, self.device)).cpu().numpy()
        )

    def field(self, frame: np.ndarray) -> np.ndarray:
        """U as complex64."""
        planes = self.planes(upload(self._checked(frame), self.device))
        return _finite(torch.complex(*planes).cpu().numpy())

    def planes(self, image: torch.Tensor, *, find_tilt: bool = False) -> torch.Tensor:
        """The real and imaginary parts of U, for an image that is already on the device.

        With `find_tilt`, `tilt` is first set to what the image shows.
        """
        with self._lock:
            self._prepare()
            if self._cone:
                image = self._projection.projected(image.float())[0]
            if find_tilt:
                self.tilt = found_tilt(image, self._at_sample, self._plain_um)
            planes = self._filtered(image)
            if self.tilt != LEVEL:
                planes = self._untilted(planes)
            return self._cone.on_sample(planes) if self._cone else planes

    def _untilted(self, planes: torch.Tensor) -> torch.Tensor:
        key = Tilt(*self.tilt), self._at_sample.pitch_um
        if not self._untilter or self._untilter[:2] != key:
            self._untilter = *key, Untilter(key[0], self.shape, self._at_sample, self.device)
        return self._untilter[2](planes)

    def _filtered(self, image: torch.Tensor) -> torch.Tensor:
        if self._cpu_filter:
            return torch.from_numpy(self._filter_on_cpu(image.numpy(), magnitude=False))
        planes = fft.filter_even(pad(image, self._grid), self._quadrant)
        return planes[:, : self.shape[0], : self.shape[1]]

    @cached_property
    def _projection(self) -> Projection:
        return Projection(self.optics, self.shape, self.device)

    def _prepare(self) -> None:
        if (distance_um := self._distance_um) == self._prepared_um:
            return
        self._prepared_um = self._cone = None  # the work may fail halfway, as when a GPU fills up
        grid = padded_shape(self.shape, self.optics, distance_um) if self._pad else self.shape
        optics = self._at_sample = self.optics.at_sample(distance_um)
        if (grid, optics.pitch_um) != self._plain:
            # Transposed, as the CPU's filter reads the response column by column.
            frame_shape = self.shape[::-1] if self._pad else None
            self._propagator = Propagator(grid[::-1], optics, self.device, frame_shape)
            self._plain = grid, optics.pitch_um
        if grid != self._grid:
            self._cpu_filter = CpuFilter(grid) if fft.uses_ducc(self.device) else None
            self._grid = grid
        if is_wide(self.optics, self.shape, distance_um):
            self._cone = Cone(self.optics, distance_um, self._projection)
        self._plain_um = distance_um / self.optics.magnification(distance_um)
        blocks = self._propagator.quadrant_blocks(-self._plain_um)
        if self._cpu_filter:
            for columns, *parts in blocks:
                self._cpu_filter.set_responses(columns, parts)
        else:
            self._quadrant = torch.cat(
                [torch.stack(parts) for _, *parts in blocks], 1
            ).mT.contiguous()
        self._prepared_um = distance_um

    def _filter_on_cpu(self, frame: np.ndarray, *, magnitude: bool) -> np.ndarray:
        assert self._cpu_filter
        right, below = frame[:, :0], frame[:0]
        if self._pad:
            strips = pad_strips(upload(frame, self.device), self._grid)
            right, below = (strip.numpy() for strip in strips)
        return self._cpu_filter.apply(frame, right, below, magnitude=magnitude)

    def _checked(self, frame: np.ndarray) -> np.ndarray:
        frame = np.asarray(frame)
        if frame.shape != self.shape:
            raise ValueError(f"the frame's shape is {frame.shape}, not {self.shape}")
        if frame.dtype.kind not in "uif":
            raise ValueError(f"a hologram holds real numbers, not {frame.dtype}")
        return frame


def _finite(result: np.ndarray) -> np.ndarray:
    # One bad pixel spoils every output pixel, so looking at one is enough.
    if not np.isfinite(result[0, 0]):
        raise ValueError("the frame holds NaN or infinite values")
    return result
