"""Clear cells that grow, divide, creep and push one another aside."""

import math

import numpy as np
from scipy.spatial import KDTree

from unlensed.drivers.simulated.samples import add_dome

UM3_PER_PG = 0.18
DOUBLINGS = 5
"""After this many the culture is seeded again, as it would soon be confluent."""
_STEPS_PER_DOUBLING = 100
_BIRTH_MASS_PG, _BIRTH_RADIUS_UM = 45.0, 6.5
_AREA_PER_FOUNDER_UM2, _SEEDED_SHARE = 20_000, 0.7
_ROOM, _PUSH, _CREEP_UM = 1.35, 0.08, 0.12


class Culture:
    """A square patch that repeats. Its dry mass doubles exactly in `doubling_s`."""

    def __init__(self, side_um: float, doubling_s: float, seed: int = 0) -> None:
        self._side_um, self._doubling_s, self._seed = side_um, doubling_s, seed
        self._sow()

    def cells(self, age_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's (y, x) from the patch's corner in µm, and its dry mass in pg."""
        steps = age_s / self._doubling_s % DOUBLINGS * _STEPS_PER_DOUBLING
        if steps < self._steps:
            self._sow()
        while self._steps + 1 <= steps:
            self._advance()
        part = steps - self._steps
        places_um = (self._places_um + part * self._moves_um) % self._side_um
        return places_um, self._masses_pg * 2 ** (part / _STEPS_PER_DOUBLING)

    def transmittance(self, size: int, wavelength_um: float, age_s: float) -> np.ndarray:
        pitch_um, phase = self._side_um / size, np.zeros((size, size), np.float32)
        phase_per_pg = 2 * np.pi / wavelength_um * UM3_PER_PG / pitch_um**2
        for place_um, mass_pg in zip(*self.cells(age_s), strict=True):
            radius = float(_radius_um(mass_pg)) / pitch_um
            add_dome(phase, place_um / pitch_um, radius, mass_pg * phase_per_pg)
        field, inside = np.ones((size, size), np.complex64), phase > 0
        field[inside] = np.exp(1j * phase[inside])
        return field

    def _sow(self) -> None:
        self._rng, self._steps = np.random.default_rng(self._seed), 0
        across = max(round(self._side_um / math.sqrt(_AREA_PER_FOUNDER_UM2)), 1)
        plots = np.array(list(np.ndindex(across, across)))
        shares = (plots + self._rng.uniform(0.2, 0.8, plots.shape)) / across
        self._places_um = (0.5 + _SEEDED_SHARE * (shares - 0.5)) * self._side_um
        # With the masses of a culture in steady growth, the count grows as smoothly as the mass.
        ranks = (self._rng.permutation(len(plots)) + 0.5) / len(plots)
        self._masses_pg = _BIRTH_MASS_PG / (1 - ranks / 2)
        self._moves_um = np.zeros_like(self._places_um)

    def _advance(self) -> None:
        places_um = self._places_um + self._moves_um
        masses_pg = self._masses_pg * 2 ** (1 / _STEPS_PER_DOUBLING)
        mothers = masses_pg >= 2 * _BIRTH_MASS_PG
        masses_pg[mothers] /= 2
        angles = self._rng.uniform(0, np.pi, mothers.sum())
        apart_um = 0.7 * _BIRTH_RADIUS_UM * np.stack([np.sin(angles), np.cos(angles)], 1)
        places_um[mothers] += apart_um
        places_um = np.concatenate([places_um, places_um[mothers] - 2 * apart_um])
        self._places_um = places_um % self._side_um % self._side_um  # −0.0…1 gives the side itself
        self._masses_pg = np.concatenate([masses_pg, masses_pg[mothers]])
        self._moves_um = self._pushes_um() + self._rng.normal(0, _CREEP_UM, places_um.shape)
        self._steps += 1

    def _pushes_um(self) -> np.ndarray:
        side_um, room_um = self._side_um, _ROOM * _radius_um(self._masses_pg)
        tree = KDTree(self._places_um, boxsize=side_um)
        one, other = tree.query_pairs(2 * room_um.max(), output_type="ndarray").T
        between_um = (self._places_um[one] - self._places_um[other] + side_um / 2) % side_um
        between_um -= side_um / 2
        apart_um = np.hypot(*between_um.T).clip(1e-6)
        crowding = (room_um[one] + room_um[other] - apart_um).clip(0) / apart_um
        pushes_um, push_um = np.zeros_like(self._places_um), _PUSH * crowding[:, None] * between_um
        np.add.at(pushes_um, one, push_um)
        np.add.at(pushes_um, other, -push_um)
        return np.asarray(pushes_um)


def _radius_um(mass_pg: np.ndarray) -> np.ndarray:
    return np.asarray(_BIRTH_RADIUS_UM * np.cbrt(mass_pg / _BIRTH_MASS_PG))
