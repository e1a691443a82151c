"""Measuring 5,000 cells in a 16 Mpx result, against a plain scikit-image pipeline.

python -m benchmarks.measuring
"""

import json
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import feature, filters, measure, segmentation

from benchmarks.timing import in_alternation
from unlensed.app import api
from unlensed.app.storage.tiff import write_image
from unlensed.reconstruction.analysis.finding import find_objects
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.optics import Optics

OPTICS = Optics(wavelength_um=0.532, pitch_um=1.34)
PG_PER_RAD = OPTICS.pitch_um**2 * OPTICS.wavelength_um / (2 * np.pi) / 0.18


def culture(shape: tuple[int, int], cells: int, seed: int = 0) -> tuple[SampleImage, np.ndarray]:
    """Domes 24 to 44 µm wide, of which some touch, and each one's row, column and dry mass."""
    rng, phase = np.random.default_rng(seed), np.zeros(shape, np.float32)
    plots = np.array(list(np.ndindex((shape[0] - 40) // 34, (shape[1] - 40) // 34)))
    places = 37 + 34 * rng.permutation(plots)[:cells] + rng.uniform(-7, 7, (cells, 2))
    masses_pg, near = [], np.arange(-18, 19)
    for y, x in places:
        rows, columns = int(y) + near[:, None], int(x) + near
        squared = ((rows - y) ** 2 + (columns - x) ** 2) / rng.uniform(9, 16.4) ** 2
        phase[rows, columns] += (cell := rng.uniform(1, 2.5) * (1 - squared).clip(0) ** 1.2)
        masses_pg.append(cell.sum() * PG_PER_RAD)
    noise = 0.005 * rng.standard_normal((2, *shape), np.float32)
    wrapped = (phase + noise[0] + np.pi) % (2 * np.pi) - np.pi
    return SampleImage(1 + noise[1], wrapped, OPTICS, 800), np.column_stack([places, masses_pg])


def plainly(image: SampleImage) -> np.ndarray:
    """As scikit-image's watershed example does it, with thresholds set by hand for these cells.

    It neither unwraps, levels nor focuses.
    """
    smooth = filters.gaussian(image.phase, 2)
    mask = smooth > 0.1
    peaks = feature.peak_local_max(smooth, min_distance=6, threshold_abs=0.3)
    seeds = np.zeros(mask.shape, bool)
    seeds[*peaks.T] = True
    labels = segmentation.watershed(-smooth, ndimage.label(seeds)[0], mask=mask)
    names = "centroid", "area", "eccentricity", "perimeter", "intensity_mean"
    table = measure.regionprops_table(labels, image.phase, names)
    masses_pg = table["area"] * table["intensity_mean"] * PG_PER_RAD
    return np.column_stack([table["centroid-0"], table["centroid-1"], masses_pg])


def ours(image: SampleImage) -> np.ndarray:
    table = find_objects(image, device="cpu").table
    rows, columns = (table[name] / OPTICS.pitch_um for name in ("y_um", "x_um"))
    return np.column_stack([rows, columns, table["dry_mass_pg"]])


def score(found: np.ndarray, truth: np.ndarray) -> str:
    apart, nearest = KDTree(found[:, :2]).query(truth[:, :2])
    f1 = 2 * len(set(nearest[apart < 6])) / (len(found) + len(truth))
    error = np.median(abs(found[nearest, 2] / truth[:, 2] - 1))
    return f"F1 {f1:.3f}, median mass error {error:.1%}"


def saved(image: SampleImage, folder: Path) -> Path:
    """As a result. Reconstructing one this large would take far longer than measuring it."""
    tifffile.imwrite(frame := folder.with_suffix(".tif"), (1000 * image.amplitude).astype("u2"))
    geometry = api.Geometry(wavelength_um=0.532, pitch_um=1.34, distance_um=(image.z_um,))
    record = api.save_result(api.open_run(frame), api.Request(geometry=geometry), folder)
    for name in ("amplitude", "phase"):
        write_image(folder / f"{name}.ome.tif", getattr(image, name), OPTICS.pitch_um)
    (folder / "result.json").write_text(json.dumps(record | {"reliable": True, "advice": []}))
    return folder


def main() -> None:
    image, truth = culture((3456, 4608), 5000)
    found, numbers = {}, count()
    with tempfile.TemporaryDirectory() as scratch:
        result = saved(image, Path(scratch, "result"))
        ours_s, files_s, plain_s = in_alternation(
            1,
            lambda: found.update(ours=ours(image)),
            lambda: api.measure(result, None, Path(scratch, str(next(numbers)))),
            lambda: found.update(plain=plainly(image)),
        )
    print(f"find_objects: {ours_s:.2f} s, {score(found['ours'], truth)}")
    print(f"measure, from the saved result to every file: {files_s:.2f} s")
    print(f"scikit-image: {plain_s:.2f} s, {score(found['plain'], truth)}")
    print(f"{plain_s / ours_s:.1f} times as fast")


if __name__ == "__main__":
    main()
