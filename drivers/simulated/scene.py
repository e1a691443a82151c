"""The light that reaches the simulated sensor, by its sample, source and colour filters."""

import math
from functools import cache, lru_cache

import numpy as np
from scipy import fft

from unlensed.drivers.camera.protocol import Region
from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.light.protocol import COLOURS, Pattern
from unlensed.drivers.simulated.cone import Cone
from unlensed.drivers.simulated.culture import Culture
from unlensed.drivers.simulated.optics import OVERSAMPLING, PATCH_PX, Grid, PlaneWave, bin_mean
from unlensed.drivers.simulated.samples import SAMPLES
from unlensed.drivers.simulated.settings import CameraSettings
from unlensed.drivers.simulated.slide import stained_slide
from unlensed.drivers.simulated.swimmers import Swimmers

LIGHT_LEVELS = 0.8, 1.0, 0.6
LIGHT_SLOPES = (0.0015, -0.002), (0.0, 0.0), (-0.001, 0.0025)
"""The red, green and blue lights stand side by side, so their shadows fall apart, in (y, x)."""
_RGGB = np.array([[0, 1], [1, 2]])


def _grid_of(settings: CameraSettings, surroundings: Surroundings) -> Grid:
    patch_px, oversampling = {
        "fine-chart": (384, 4),
        "slide": (576, OVERSAMPLING),
        "culture": (settings.repeat_px, OVERSAMPLING),
        "swimmers": (settings.repeat_px, OVERSAMPLING),
    }.get(settings.sample, (PATCH_PX, OVERSAMPLING))
    return Grid(surroundings.pitch_um, patch_px, oversampling, math.sqrt(surroundings.fill_factor))


class Scene:
    """The middle of the sample's patch lies over the middle of the sensor."""

    def __init__(
        self, settings: CameraSettings, surroundings: Surroundings, sensor_shape: tuple[int, int]
    ) -> None:
        self._settings, self._surroundings, self._shape = settings, surroundings, sensor_shape
        self._grid = grid = _grid_of(settings, surroundings)
        side_um, speed_um_per_s = grid.size * grid.step_um, 1e3 * settings.swimming_speed_mm_per_s
        if settings.sample == "culture":
            self._culture = Culture(side_um, settings.doubling_time_s, settings.seed)
        elif settings.sample == "swimmers":
            self._swimmers = Swimmers(side_um, grid.size, speed_um_per_s, settings.seed)
        self._wave = cache(lambda wavelength_um: PlaneWave(grid, wavelength_um))
        # One for each colour. Only one of the two is used, so only one is kept.
        kept = lru_cache(maxsize=len(surroundings.wavelengths_um) or 1)
        self._sample = kept(
            self._transmittance if surroundings.source_distance_um else self._spectrum
        )

    def light(
        self,
        z_um: float,
        pattern: Pattern,
        sample_in: bool,
        age_s: float,
        region: Region,
        binning: int,
    ) -> np.ndarray:
        """From the region's corner on, as a share of the unobstructed light.

        It is smaller than the region if it repeats.
        """
        total = np.zeros((), np.float32)
        for wavelength_um, response in self._responses(pattern):
            light = self._hologram(wavelength_um, z_um, sample_in, age_s, region, binning)
            if self._settings.bayer:
                rows, columns = (np.arange(n) % 2 for n in light.shape)
                response = response[_RGGB[rows[:, None], columns]]
            total = total + light * response
        return total

    def _responses(self, pattern: Pattern) -> list[tuple[float, np.ndarray]]:
        """Each wavelength that shines, and what the pixels, or each colour of them, take of it."""
        settings, surroundings = self._settings, self._surroundings
        laser_um = surroundings.wavelength_um
        filters = np.array(settings.crosstalk, np.float32).reshape(3, 3)
        if not surroundings.wavelengths_um:
            colour = 0 if laser_um > 0.58 else 1 if laser_um > 0.49 else 2
            return [(laser_um, filters[:, colour] if settings.bayer else np.ones((), np.float32))]
        colours = [COLOURS.index(pattern)] if pattern in COLOURS else range(3)
        taken = filters if settings.bayer else np.full(3, 1 / len(colours), np.float32)
        return [
            (surroundings.wavelengths_um[colour], taken[..., colour] * LIGHT_LEVELS[colour])
            for colour in colours
        ]

    def _hologram(
        self,
        wavelength_um: float,
        z_um: float,
        sample_in: bool,
        age_s: float,
        region: Region,
        binning: int,
    ) -> np.ndarray:
        surroundings, grid = self._surroundings, self._grid
        distance_um = surroundings.distance_at(z_um)
        shift_um = self._shift_um(z_um, wavelength_um)
        medium_um = wavelength_um / self._surroundings.medium_index
        corner = region.y * binning - self._shape[0] // 2, region.x * binning - self._shape[1] // 2
        if far_um := surroundings.source_distance_um:
            if surroundings.moves == "sensor":
                far_um += distance_um - surroundings.distance_at(0)
            if distance_um >= far_um:
                raise DeviceError("the simulated sample has reached the source")
            width = surroundings.bandwidth_um / wavelength_um
            cone = Cone(grid, medium_um, far_um, surroundings.source_size_um, width)
            clear = np.broadcast_to(np.complex64(1), (grid.size, grid.size))
            sample = self._sample(wavelength_um, age_s) if sample_in else clear
            shape = region.height * binning, region.width * binning
            axis_um = np.array([surroundings.axis_y_um, surroundings.axis_x_um])
            from_axis = tuple(shift_um - axis_um), tuple(corner - axis_um / grid.pitch_um)
            return bin_mean(cone.intensity(sample, distance_um, *from_axis, shape), binning)
        if sample_in:
            spectrum = self._sample(wavelength_um, age_s)
            patch = self._wave(medium_um).intensity(spectrum, distance_um, shift_um)
        else:
            patch = np.ones((grid.patch_px, grid.patch_px), np.float32)
        patch = np.roll(patch, [-at - grid.patch_px // 2 for at in corner], (0, 1))
        return bin_mean(patch, binning)[: region.height, : region.width]

    def _shift_um(self, z_um: float, wavelength_um: float) -> tuple[float, float]:
        surroundings, drift_um = self._surroundings, self._settings.drift * z_um
        slopes = dict(zip(surroundings.wavelengths_um, LIGHT_SLOPES, strict=False))
        down, right = np.multiply(slopes.get(wavelength_um, (0, 0)), surroundings.distance_at(z_um))
        return 0.6 * drift_um + down, 0.8 * drift_um + right

    def _transmittance(self, wavelength_um: float, age_s: float) -> np.ndarray:
        size, step_um, sample = self._grid.size, self._grid.step_um, self._settings.sample
        if sample == "culture":
            return self._culture.transmittance(size, wavelength_um, age_s)
        if sample == "slide":
            return stained_slide(size, step_um, wavelength_um)
        return SAMPLES[sample](size, step_um)

    def _spectrum(self, wavelength_um: float, age_s: float) -> np.ndarray:
        if self._settings.sample == "swimmers":
            return self._swimmers.spectrum(wavelength_um / self._surroundings.medium_index, age_s)
        return np.asarray(fft.fft2(self._transmittance(wavelength_um, age_s), overwrite_x=True))
