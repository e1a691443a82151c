"""Finding swimmers in holograms, against independent optics."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests import source_reference
from tests.optics_reference import OPTICS
from tests.pretend_gpu import PretendGpu
from tests.reconstruction.test_devices import needs_gpu
from tests.swimmer_reference import disc, dome, errors_um, filmed, helices, rod
from unlensed.reconstruction import Holograms, Optics
from unlensed.reconstruction.tracking.locating import Locator
from unlensed.reconstruction.tracking.shadow import Shadow
from unlensed.reconstruction.tracking.sizing import swimmers_size_um

RANGE_UM = 250, 750
BEAM = np.tile(np.linspace(3000, 4500, 128), (128, 1))


def still(places_um, shapes, side=128):
    frame = filmed([np.array(places_um, float)], shapes, side, dirt=0)[0]
    return Holograms(
        [frame], [500], OPTICS, background=np.tile(np.linspace(3000, 4500, side), (side, 1))
    )


def located(holograms, range_um=RANGE_UM, size_um=None, device="cpu"):
    size_um = size_um or swimmers_size_um(holograms, holograms.frames, range_um, device)
    return Locator(holograms, range_um, size_um, device=device).locate(holograms.frames[0])


@pytest.fixture(scope="module")
def crowd():
    truth = helices(8, 1, 128, (330, 680), seed=2)[0]
    return still(truth, [disc(2 + k % 3) for k in range(8)]), truth


def test_places_are_finer_than_a_pixel_and_than_the_depth_of_field(crowd):
    holograms, truth = crowd
    errors = errors_um(found := located(holograms), truth)
    assert np.hypot(*errors[:, :2].T).max() < 0.25
    assert abs(errors[:, 2]).max() < OPTICS.depth_of_field_um / 3
    assert sorted(found[:, 3]) == pytest.approx([4, 4, 4, 6, 6, 6, 8, 8], rel=0.2)


@pytest.mark.parametrize(
    ("apart_um", "radius_um"),
    [((0, 0, 200), 2), ((1, 1, -200), 2), ((3, 2, 120), 3), ((9, 0, 0), 3)],
)
def test_hidden_and_near_neighbours_are_told_apart(apart_um, radius_um):
    truth = np.array([(80, 90, 500), np.add((80, 90, 500), apart_um)])
    errors = errors_um(located(still(truth, [disc(4), disc(radius_um)]), size_um=6), truth)
    assert abs(errors[:, :2]).max() < 0.5 and abs(errors[:, 2]).max() < OPTICS.depth_of_field_um


@pytest.mark.parametrize("shape", [dome(5, 0.4), dome(5, 1.5), dome(6, 2), rod(22, 4)])
def test_a_clear_swimmer_is_found_in_its_own_plane_and_not_where_it_focuses_light(shape):
    truth = np.array([(50.3, 60.9, 420), (118.6, 110.2, 610)])
    errors = errors_um(located(still(truth, [shape] * 2)), truth)
    assert abs(errors[:, :2]).max() < 0.3 and abs(errors[:, 2]).max() < 5


@pytest.mark.parametrize(("radii_um", "depth_um"), [((10, 7), 10), ((20, 16), 900)])
def test_wide_swimmers_are_found_whole_and_not_at_their_bright_spots(radii_um, depth_um):
    truth, range_um = np.array([(90.0, 100, 900), (230, 220, 1200)]), (600, 1500)
    found = located(still(truth, list(map(disc, radii_um)), 256), range_um)
    errors = errors_um(found, truth)
    assert abs(errors[:, :2]).max() < 0.3 and abs(errors[:, 2]).max() < depth_um
    assert Shadow(OPTICS, (256, 256), range_um).is_too_near(found[:, 3].mean()) == (depth_um > 10)


def test_noise_holds_nobody_and_what_is_out_of_range_is_left_out():
    noise = np.random.default_rng(0).poisson(BEAM).astype(np.uint16)
    assert not len(located(Holograms([noise], [500], OPTICS, background=BEAM)))
    truth = np.array([(60.0, 60, 400), (110, 100, 780), (-12, 90, 500)])
    assert abs(errors_um(located(still(truth, [disc(3)] * 3)), truth[:1])).max() < 1


def test_a_swimmer_that_rests_and_then_leaves_has_no_ghost():
    places = np.array([[(60, 60, 400), (40 + 9 * k, 120, 600)] for k in range(9)], float)
    places[7:, 0] += (30, 10, 0)
    frames = filmed(places, [disc(3)] * 2)
    locator = Locator(Holograms(frames[:1], [500], OPTICS), RANGE_UM, 6, device="cpu")
    locator.use_background(locator.still_background(frames.__getitem__, len(frames)))
    assert abs(errors_um(locator.locate(frames[8]), places[8])).max() < 1.5


@pytest.mark.parametrize(("source_um", "sideways_um"), [(3000, 0.4), (1500, 1.1)])
def test_under_a_point_source_each_has_its_own_magnification(source_um, sideways_um):
    range_um = 450, 900
    optics = Optics(**dict(OPTICS) | {"source_distance_um": source_um, "axis_x_um": 90})
    truth, shape, light = np.array([(-120.0, -50, 520), (-40, 40, 780)]), (256, 256), 1
    for x_um, y_um, z_um in truth:
        light = light * source_reference.specks(optics, shape, z_um, [(y_um, x_um)], 6)
    truth[:, :2] += np.array([90, 0]) + 127.5 * 1.34
    frame = np.random.default_rng(0).poisson(4000 * light).astype(np.uint16)
    holograms = Holograms([frame], [600], optics, background=np.ones(shape))
    errors = errors_um(located(holograms, range_um), truth)
    assert abs(errors[:, :2]).max() < sideways_um and abs(errors[:, 2]).max() < 4
    row, column = Shadow(optics, shape, range_um).on_the_sensor_px(truth)[0]
    assert source_reference.place_um(
        optics, shape, 520, round(row), round(column)
    ) == pytest.approx((-50, -120), abs=0.7)


@pytest.mark.parametrize(
    ("range_um", "words"),
    [((1, 10), "tell no depths"), ((400, 4e6), "units"), ((500, 500), "nearer")],
)
def test_a_range_that_cannot_be_searched_is_refused(crowd, range_um, words):
    with pytest.raises(ValueError, match=words):
        located(crowd[0], range_um)


def test_frames_side_by_side_give_the_same_and_leave_the_threads_as_they_were(crowd):
    holograms, before = crowd[0], torch.get_num_threads()
    locator = Locator(holograms, RANGE_UM, 6, device="cpu")
    frames = [holograms.frames[0], holograms.frames[0][::-1]] * 2
    expected = [locator.locate(frame) for frame in frames[:2]] * 2
    torch.set_num_threads(2)
    try:
        found = list(locator.each(locator.locate, frames))
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    assert np.concatenate(found) == pytest.approx(np.concatenate(expected), abs=0.01)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")
def test_frames_go_up_once_and_only_small_tables_come_down(crowd, monkeypatch):
    holograms, frame = replace(crowd[0], background=BEAM.astype(np.float32)), crowd[0].frames[0]
    expected = located(holograms, size_um=6)
    with PretendGpu(monkeypatch) as gpu:
        found = located(holograms, size_um=6, device="cuda")
    assert found == pytest.approx(expected, abs=0.05)
    assert gpu.uploads.count((torch.uint16, frame.size)) == 1
    assert max(gpu.downloads) < 400 and len(gpu.waits) < 30


@needs_gpu
def test_a_gpu_finds_the_same(crowd):
    expected = located(crowd[0])
    assert abs(errors_um(located(crowd[0], device="cuda"), expected[:, :3])).max() < 0.1
