"""The optics of the simulated FZA bench.

Its own on purpose: it diffracts the whole mask in two dimensions, on the sensor's own pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

WAVELENGTHS_UM = 0.615, 0.540, 0.455


@dataclass(frozen=True)
class Mask:
    """Chrome with round zone plates in it, over a square sensor."""

    side_px: int
    pitch_um: float
    plates: Sequence[tuple[float, float, float]]
    """Each one's axis (x, y) in pixels, and its phase in degrees."""
    r1_um: float
    aperture_um: float
    gap_um: float
    distance_um: float
    etch_um: float = 0
    """How far each edge lies in the chrome."""
    leak: float = 0
    """The share of light that the chrome passes."""

    def light(self, scene: np.ndarray, wavelength_um: float) -> np.ndarray:
        """What reaches the sensor from a centred scene, given as a pinhole would image it upright.

        An even scene of 1 gives about 1 behind clear glass.
        """
        size = fft.next_fast_len(self.side_px + max(scene.shape) + 64)
        margin = (size - self.side_px) // 2
        plates = [(x + margin, y + margin, phase_deg) for x, y, phase_deg in self.plates]
        shadow = self.shadow(size, plates, wavelength_um)
        frequency = fft.fftfreq(size, self.pitch_um)
        spectrum = fft.rfft2(scene[::-1, ::-1].astype(np.float32), (size, size), workers=-1)
        # From the scene's corner to its middle, which may lie between pixels.
        turns = [
            np.exp(1j * np.pi * self.pitch_um * frequency * (n - 1)).astype(np.complex64)
            for n in scene.shape
        ]
        spectrum *= turns[0][:, None] * turns[1][: size // 2 + 1] / scene.size
        whole = fft.irfft2(fft.rfft2(shadow, workers=-1) * spectrum, (size, size), workers=-1)
        return np.asarray(
            whole[margin : margin + self.side_px, margin : margin + self.side_px].clip(0)
        )

    def shadow(
        self, size: int, plates: Sequence[tuple[float, float, float]], wavelength_um: float
    ) -> np.ndarray:
        """Of a point on the axis, on a square of so many pixels, with plates at these places."""
        grown, clear = 1 + self.gap_um / self.distance_um, np.zeros((size, size), np.float32)
        rim_px = self.aperture_um * grown / 2 / self.pitch_um
        zone_px = self.r1_um * grown / self.pitch_um
        for x, y, phase_deg in plates:
            rows, columns = (
                np.arange(max(int(at - rim_px), 0), min(int(at + rim_px) + 2, size))
                for at in (y, x)
            )
            down, across = (rows - y).astype(np.float32), (columns - x).astype(np.float32)
            part = clear[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            for dy, dx in ((-0.375, -0.125), (-0.125, 0.375), (0.125, -0.375), (0.375, 0.125)):
                squared = (down[:, None] + dy) ** 2 + (across + dx) ** 2
                cosine = np.cos(squared * (np.pi / zone_px**2) + np.deg2rad(phase_deg).item())
                if self.etch_um:
                    reach = 2 * np.pi * self.etch_um / self.pitch_um / zone_px**2 * np.sqrt(squared)
                    cosine += np.sin(reach.clip(-np.pi / 2, np.pi / 2))
                part += np.float32(0.25) * ((cosine > 0) & (squared < rim_px**2))
        clear += np.float32(self.leak**0.5) * (1 - clear)
        frequency = fft.fftfreq(size, self.pitch_um)
        delay = np.exp(-1j * np.pi * wavelength_um * self.gap_um * grown * frequency**2)
        delay = delay.astype(np.complex64)
        wave = fft.ifft2(fft.fft2(clear, workers=-1) * delay[:, None] * delay, workers=-1)
        return np.asarray(np.abs(wave) ** 2)


def colour_chart(side: int) -> np.ndarray:
    """(y, x, RGB) in [0, 1]: red, green and blue patches along the top, then bars and a word."""
    chart = np.empty((600, 600, 3), np.uint8)
    chart[:] = np.linspace((40, 60, 110), (150, 120, 70), 600)[:, None]
    colours = (230, 20, 20), (20, 230, 20), (20, 20, 230), (235, 220, 30), (240, 240, 240)
    for index, colour in enumerate(colours):
        cv2.rectangle(chart, (25 + 112 * index, 25), (125 + 112 * index, 145), colour, cv2.FILLED)
    left = 30
    for width in (30, 22, 16, 12, 9):
        for bar in range(3):
            chart[190:330, left + 2 * bar * width : left + (2 * bar + 1) * width] = 240
        left += 6 * width + 4
    cv2.circle(chart, (490, 470), 80, (230, 120, 170), cv2.FILLED)
    cv2.putText(chart, "FZA", (25, 540), cv2.FONT_HERSHEY_SIMPLEX, 6, (250, 250, 250), 20)
    return cv2.resize(chart, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)
