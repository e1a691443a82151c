"""Finding and measuring objects in fields whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage import measure, morphology, segmentation

from tests.optics_reference import OPTICS, PITCH_UM, WAVELENGTH_UM, propagate
from tests.pretend_gpu import PretendGpu
from tests.reconstruction.test_devices import needs_gpu
from unlensed.reconstruction.analysis.finding import find_objects
from unlensed.reconstruction.analysis.hills import hills
from unlensed.reconstruction.analysis.regions import Region, contents
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.settings import MeasureSettings
from unlensed.reconstruction.geometry import Tilt

SIDE = 192
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE]
PG_PER_RAD = PITCH_UM**2 * WAVELENGTH_UM / (2 * np.pi) / 0.18
PLACES = np.array([[45, 50], [50, 135], [100, 95], [145, 45], [140, 140]])


def dome(y, x, radius, peak):
    return peak * (1 - ((ROWS - y) ** 2 + (COLUMNS - x) ** 2) / radius**2).clip(0)


def disc(y, x, radius):
    return (radius + 0.5 - np.hypot(ROWS - y, COLUMNS - x)).clip(0, 1)


def image_of(field, noise=0.01):
    real, imaginary = np.random.default_rng(0).normal(0, noise, (2, SIDE, SIDE))
    field = (field + real + 1j * imaginary).astype(np.complex64)
    return SampleImage(abs(field), np.angle(field), OPTICS, 800)


def found_at(image, places, settings=None):
    """The table in the order of these places, each of which must have its object and no more."""
    table = find_objects(image, settings, "cpu").table
    apart = cdist(places, np.column_stack([table["y_um"], table["x_um"]]) / PITCH_UM)
    assert apart.shape == (len(places),) * 2 and apart.min(1).max() < 1
    return {name: values[apart.argmin(1)] for name, values in table.items()}


def deep_field():
    offsets_um = np.array([0, 180, -120, 60, -220])
    shapes = [np.exp(1j * dome(*place, 11, 2)) for place in PLACES[:3]]
    shapes += [1 - 0.8 * disc(*place, 4) for place in PLACES[3:]]
    return image_of(1 + sum(map(propagate, np.array(shapes) - 1, offsets_um))), 800 + offsets_um


@pytest.mark.parametrize(
    ("peak", "background"),
    [
        (1.5, 1),
        (0.2, 1),
        (-1.5, 1),  # bubbles
        (9, 1),  # it wraps
        (1.5, 300 * np.exp(3j)),
        (1.5, np.exp(0.06j * COLUMNS + 0.02j * ROWS)),  # the background wraps
        (1.5, (1 - 0.3 * ROWS / SIDE) * np.exp(0.15j * np.sin(COLUMNS / 50))),
    ],
)
def test_clear_cells_are_sized_and_weighed(peak, background):
    radii = np.array([10, 12, 14, 16, 18])
    phases = [dome(*place, radius, peak) for place, radius in zip(PLACES, radii, strict=True)]
    noise = 0.005 * np.max(abs(background))
    table = found_at(image_of(background * np.exp(1j * sum(phases)), noise), PLACES)
    assert table["dry_mass_pg"] == pytest.approx(np.sum(phases, (1, 2)) * PG_PER_RAD, rel=0.04)
    assert table["diameter_um"] == pytest.approx(2 * radii * PITCH_UM, rel=0.06)
    assert table["counted"].all() and abs(table["absorbance"]).max() < 0.02


def test_touching_cells_and_discs_are_split_and_a_ring_shaped_cell_is_not():
    places = [[50, 50], [50, 70], [68, 60], [140, 50], [140, 71], [120, 140]]
    phase = sum(dome(*place, 13, 1.5) for place in places[:3])
    lobes = 1 + 0.15 * np.cos(3 * np.arctan2(ROWS - 120, COLUMNS - 140))
    phase += lobes * (disc(*places[5], 11) - 0.6 * dome(*places[5], 6, 1))
    dark = np.maximum(disc(*places[3], 11), disc(*places[4], 11))
    table = found_at(image_of(np.exp(1j * phase) * (1 - dark)), places)
    assert table["dry_mass_pg"][:3] == pytest.approx(
        dome(50, 50, 13, 1.5).sum() * PG_PER_RAD, rel=0.04
    )
    assert table["diameter_um"][3:5] == pytest.approx(22 * PITCH_UM, rel=0.03)
    assert table["diameter_um"][5] == pytest.approx(22 * PITCH_UM, rel=0.06)
    assert table["opaque"].tolist() == [False] * 3 + [True] * 2 + [False]
    assert table["counted"].all()


def test_shape_and_absorbance_agree_with_scikit_image_and_the_truth():
    along, across = (COLUMNS - 96 + sign * (ROWS - 96) for sign in (-1, 1))
    ellipse = (along / 60) ** 2 + (across / 25) ** 2 < 1
    objects = find_objects(image_of(1 - 0.5 * ellipse), device="cpu")
    (theirs,), ours = measure.regionprops(objects.labels), objects.table
    assert ours["length_um"] == pytest.approx(theirs.axis_major_length * PITCH_UM, rel=0.01)
    assert ours["eccentricity"] == pytest.approx(theirs.eccentricity, rel=0.01)
    assert ours["perimeter_um"] == pytest.approx(theirs.perimeter_crofton * PITCH_UM, rel=0.03)
    assert ours["angle_deg"] == pytest.approx(45, abs=1)
    assert ours["absorbance"] == pytest.approx(-np.log10(0.25), rel=0.02)


def test_each_object_is_measured_at_its_own_depth():
    image, depths_um = deep_field()
    table = found_at(image, PLACES)
    assert table["z_um"] == pytest.approx(depths_um, abs=4)
    assert table["diameter_um"] / PITCH_UM == pytest.approx([22, 22, 22, 8, 8], rel=0.07)
    assert table["dry_mass_pg"][:3] == pytest.approx(
        dome(50, 50, 11, 2).sum() * PG_PER_RAD, rel=0.03
    )
    found_at(image, PLACES[[1, 3]], MeasureSettings(min_depth_um=830))
    found_at(image, PLACES[3:], MeasureSettings(max_diameter_um=15))


def test_under_a_point_source_an_object_nearer_to_it_is_smaller_than_it_looks():
    """The source is 400 µm from the plane, so one 80 µm nearer is cast 1.25 times as large."""
    field = propagate(np.exp(1j * dome(96, 96, 15, 1.5)), 80 * 1.25)
    table = found_at(replace(image_of(field), z_um=1200, magnification=4), [[96, 96]])
    assert table["z_um"] == pytest.approx(1280, abs=3)
    assert table["diameter_um"] == pytest.approx(30 * PITCH_UM / 1.25, rel=0.04)


def test_a_tilted_results_depths_lie_on_its_tilt():
    image = image_of(np.exp(1j * sum(dome(*place, 11, 1.5) for place in PLACES)))
    table = found_at(replace(image, tilt=Tilt(0.1, -0.2), origin_um=(0.5, 0.5)), PLACES)
    assert table["z_um"] == pytest.approx(800 + (PLACES - 95.5) @ [0.1, -0.2] * PITCH_UM, abs=2)


def test_marked_objects_keep_their_numbers_and_stay_out_of_the_summary():
    phase = dome(60, 60, 12, 1.5) + dome(100, 3, 12, 1.5) + 3.1 * (disc(130, 130, 8) > 0.5)
    objects = find_objects(image_of(np.exp(1j * phase)), device="cpu")
    table, summary = objects.table, objects.summary()
    assert (table["at_edge"].tolist(), table["reliable"].tolist()) == ([0, 1, 0], [1, 1, 0])
    assert [summary[key] for key in ("found", "count", "at_edge", "unreliable")] == [3, 1, 1, 1]
    assert summary["total_dry_mass_pg"] == table["dry_mass_pg"][0]
    assert table["dry_mass_pg"].all()
    assert summary["confluence"] == pytest.approx((phase > 0).mean(), rel=0.05)


@pytest.mark.parametrize("noise", [0, 0.003, 0.05])
def test_an_empty_field_has_no_objects(noise):
    summary = find_objects(image_of(np.ones((SIDE, SIDE)), noise), device="cpu").summary()
    assert (summary["found"], summary["confluence"], summary["diameter_um"]) == (0, 0, None)


def test_hills_are_scikit_images_watershed():
    landscape = 1 + ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 96)), 4)
    labels, count = hills(landscape.astype(np.float32), 0, 0.02)
    seeds, expected = ndimage.label(morphology.h_maxima(landscape, 0.02), np.ones((3, 3)))
    theirs = segmentation.watershed(-landscape, seeds, connectivity=2)
    agreeing = sum(np.bincount(theirs[labels == k]).max() for k in range(1, count + 1))
    assert count == expected and agreeing > 0.9 * labels.size


def test_a_region_gives_its_integral():
    notched = Region.model_validate("10,10: 110um,10 :110,90:60,50:10,90")
    found = contents(0.5 * COLUMNS, notched, 0.5)  # it is 96 µm wide, so part lies outside
    assert Region.model_validate(str(notched)) == notched and found.most == 95.5
    whole = contents(2.0 * COLUMNS, notched, 2.0, (0.3, 0.3))
    assert (whole.area_um2, whole.integral) == pytest.approx((6000, 6000 * 59.7), rel=0.02)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")
def test_a_pretend_gpu_gives_the_same_depths(monkeypatch):
    image, depths_um = deep_field()
    with PretendGpu(monkeypatch, counting=False) as gpu:
        found_um = find_objects(image).table["z_um"]
    assert gpu.uploads and sorted(found_um) == pytest.approx(sorted(depths_um), abs=4)


@needs_gpu
def test_a_gpu_agrees_with_the_cpu():
    there, here = (find_objects(deep_field()[0], device=each).table for each in ("cuda", "cpu"))
    for name in ("x_um", "z_um", "dry_mass_pg"):
        assert there[name] == pytest.approx(here[name], rel=2e-3, abs=0.05)
