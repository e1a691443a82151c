"""Tracking beside a plain depth scan with trackpy, from a file to a table, on every core."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
import trackpy
from scipy import fft
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.timing import DISTANCE_UM, PITCH_UM, WAVELENGTH_UM, seconds
from unlensed.app import api
from unlensed.drivers.simulated.optics import Grid, PlaneWave
from unlensed.drivers.simulated.swimmers import Swimmers

SIDE, FRAMES, INTERVAL_S, RANGE_UM = 512, 30, 0.1, (400, 1400)
REQUEST = api.Request(
    geometry=api.Geometry(wavelength_um=WAVELENGTH_UM, pitch_um=PITCH_UM), range_um=RANGE_UM
)
_PATCH_PX = 640
_LEAST_MASS = 1.0  # about the best for this movie
_PLACE = ["y_um", "x_um", "z_um"]
_LENIENCE, _FOUND_WITHIN_UM = np.array([1, 1, 0.05]), 4


def write_movie(path: Path, frames: int = FRAMES, seed: int = 0) -> np.ndarray:
    """Of the simulated bench's swimmers, some of which are out of view.

    Returns their places, as (frame, swimmer, y x z).
    """
    grid, rng = Grid(PITCH_UM, _PATCH_PX), np.random.default_rng(seed)
    swimmers = Swimmers(_PATCH_PX * PITCH_UM, grid.size, 40, seed)
    wave, ages_s = PlaneWave(grid, WAVELENGTH_UM), np.arange(frames) * INTERVAL_S
    spectra = (swimmers.spectrum(WAVELENGTH_UM, t) for t in ages_s)
    lights = (wave.intensity(each, DISTANCE_UM, (0, 0))[:SIDE, :SIDE] for each in spectra)
    movie = np.array([rng.poisson(4000 * each) for each in lights], np.uint16)
    tifffile.imwrite(path, movie, ome=True, metadata={"axes": "TYX", "TimeIncrement": INTERVAL_S})
    to_ours_um = -PITCH_UM / 2, -PITCH_UM / 2, DISTANCE_UM
    return np.array([swimmers.places_um(t) + to_ours_um for t in ages_s])


def plain_scan(path: Path) -> pd.DataFrame:
    """A median background, planes one depth of field apart, and trackpy on their brightest."""
    movie = tifffile.imread(path).astype(np.float32)
    step_um, f = 2 * PITCH_UM**2 / WAVELENGTH_UM, fft.fftfreq(SIDE, PITCH_UM)
    turns = np.sqrt(WAVELENGTH_UM**-2 - f[:, None] ** 2 - f**2) - 1 / WAVELENGTH_UM
    first, step = (
        np.exp(-2j * np.pi * z * turns).astype(np.complex64) for z in (RANGE_UM[0], step_um)
    )
    depths_um, found = np.arange(*RANGE_UM, step_um), []
    volume = np.empty((len(depths_um), SIDE, SIDE), np.float32)
    for number, contrast in enumerate(movie / np.median(movie, 0) - 1):
        wave = fft.fft2(contrast) * first
        for plane in volume:
            np.abs(fft.ifft2(wave, workers=-1), out=plane)
            wave *= step
        spots = trackpy.locate(volume.max(0), 7, minmass=_LEAST_MASS, engine="python")
        y, x = spots[["y", "x"]].round().astype(int).to_numpy().T
        spots[["y_um", "x_um"]] = PITCH_UM * spots[["y", "x"]]
        found.append(spots.assign(z_um=depths_um[volume[:, y, x].argmax(0)], time_point=number + 1))
    trackpy.quiet()
    spots = pd.concat(found, ignore_index=True)
    linked = trackpy.link(
        spots, (12, 12, 80), _PLACE, "time_point", memory=3, link_strategy="recursive"
    )
    kept = linked[linked.groupby("particle")["particle"].transform("size") >= 3]
    return kept.rename(columns={"particle": "track"})


def score(found: pd.DataFrame, truth: np.ndarray) -> str:
    """A whole track has nine tenths of the frames of a swimmer that stays in view."""
    errors, names = [], np.full(truth.shape[:2], np.nan)
    in_view = (truth[..., :2] < (SIDE - 0.5) * PITCH_UM).all(2)
    for number, places in enumerate(truth):
        now = found[found["time_point"] == number + 1]
        apart = cdist(now[_PLACE] * _LENIENCE, places * _LENIENCE) + 1e3 * ~in_view[number]
        pairs = linear_sum_assignment(apart.clip(max=_FOUND_WITHIN_UM))
        ours, theirs = np.array(pairs)[:, apart[pairs] < _FOUND_WITHIN_UM]
        errors += list(now[_PLACE].to_numpy()[ours] - places[theirs])
        names[number, theirs] = now["track"].to_numpy()[ours]
    y, x, z = np.sqrt(np.square(errors).mean(0))
    staying = names.T[in_view.all(0)]
    whole = np.mean([(each == each[:, None]).mean(1).max() >= 0.9 for each in staying])
    f1 = 2 * len(errors) / (len(found) + in_view.sum())
    return f"{f1:.3f} | {np.hypot(y, x):.2f} µm | {z:.1f} µm | {whole:.0%}"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        first, movie, tables = Path(scratch, "first.ome.tif"), Path(scratch, "movie.ome.tif"), []
        write_movie(first, 3)
        truth = write_movie(movie)
        ways = {
            "Unlensed": lambda path: pd.DataFrame(
                api.track(path, REQUEST, f"{path}.out")[0].tracks()
            ),
            "A plain depth scan with trackpy": plain_scan,
        }
        print(f"{FRAMES} frames of {SIDE}², searched from {RANGE_UM[0]} to {RANGE_UM[1]} µm\n")
        print("| | Frames a second | F1 | Sideways | Depth | Whole tracks |\n" + "|---" * 6 + "|")
        for name, way in ways.items():
            way(first)  # for its imports
            rate = FRAMES / seconds(lambda way=way: tables.append(way(movie)))
            print(f"| {name} | {rate:.1f} | {score(tables[-1], truth)} |", flush=True)


if __name__ == "__main__":
    main()
