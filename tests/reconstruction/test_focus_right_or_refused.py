"""Samples that mislead one measure of focus or another."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from tests.optics_reference import OPTICS, PITCH_UM, WAVELENGTH_UM, propagate, record
from unlensed.app.modalities.holography.locating import locate_holograms
from unlensed.app.modalities.loaded import Loaded
from unlensed.reconstruction import Holograms, Optics, autofocus
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.ring_focus import is_reversed
from unlensed.reconstruction.result import unwatched

CLOSE, SPREAD = (800, 810, 820, 830, 840, 850), (800, 815, 860, 1050, 1600, 2800)


def shoot(draw, distances_um, pitch_um=PITCH_UM, side=192, margin=96, fine=2, electrons=4000):
    """`draw` gives the transmission at y and x, in micrometres from the middle of the frame."""
    whole, rng = side + 2 * margin, np.random.default_rng(0)
    axis = (np.arange(whole * fine) / fine - whole / 2) * pitch_um
    field, frames = draw(axis[:, None], axis), []
    for distance_um in distances_um:
        light = abs(propagate(field, distance_um, pitch_um=pitch_um / fine)) ** 2
        light = light.reshape(whole, fine, whole, fine).mean((1, 3))[margin:-margin, margin:-margin]
        frames.append(rng.poisson(electrons * light).astype(np.uint16))
    optics = Optics(wavelength_um=WAVELENGTH_UM, pitch_um=pitch_um)
    return Holograms(frames, list(distances_um), optics)


def domes(places, width_um, peak_rad, power):
    def draw(y, x):
        depths = (1 - 4 * ((y - v) ** 2 + (x - u) ** 2) / width_um**2 for v, u in places)
        return np.exp(1j * peak_rad * sum(depth.clip(0) ** power for depth in depths))

    return draw


def discs(places, width_um):
    return lambda y, x: np.prod([np.hypot(y - v, x - u) > width_um / 2 for v, u in places], 0)


def nine(apart_um):
    grid = np.indices((3, 3)).reshape(2, -1).T - 1
    return apart_um * (grid + np.random.default_rng(1).uniform(-0.15, 0.15, grid.shape))


LONE_CELL = domes([(5, -8)], 50, 1, 1.2)


@pytest.mark.parametrize(
    ("draw", "distance_um", "bench"),
    [
        pytest.param(domes(nine(80), 40, 2, 2), 800, {}, id="nine smooth cells"),
        pytest.param(domes(nine(60), 10, 4.6, 0.5), 400, {}, id="beads"),
        pytest.param(
            discs([(7, 3)], 100), 500, {"pitch_um": 5, "margin": 16, "fine": 4}, id="a wide disc"
        ),
        pytest.param(
            discs(nine(16), 4), 50, {"pitch_um": 0.15, "side": 384, "fine": 1}, id="fine pixels"
        ),
    ],
)
def test_a_sample_s_own_rings_and_focus_do_not_pass_for_it(draw, distance_um, bench):
    found = autofocus(shoot(draw, [distance_um], **bench))
    assert found.distance_um == pytest.approx(distance_um, rel=0.03)


def test_a_crowd_that_absorbs_is_not_taken_for_a_nearer_clear_one():
    assert autofocus(record("dense", [200, 240], 128)[0]).distance_um == pytest.approx(
        200, rel=0.03
    )


def test_a_wide_disc_is_found_in_a_range_that_holds_none_of_its_rings():
    holograms = shoot(discs([(7, 3)], 100), [500], pitch_um=5, margin=16, fine=4)
    assert autofocus(holograms, (200, 900)).distance_um == pytest.approx(500, rel=0.03)


def test_a_small_noisy_crop_of_one_distant_creature():
    def creature(y, x):
        body = (y / 45) ** 2 + ((x - y / 3) / 20) ** 2 < 1
        return np.exp((-0.9 + 0.7j) * body * (1 + 0.6 * np.sin(y / 3) * np.cos(x / 4 + y / 9)))

    crop = shoot(creature, [4000], margin=288, fine=1, electrons=300)
    assert autofocus(crop).distance_um == pytest.approx(4000, rel=0.05)


@pytest.mark.parametrize(
    "draw", [LONE_CELL, lambda y, x: np.exp(1j * np.exp(-(y * y + x * x) / 900))]
)
def test_a_weak_lens_is_right_or_refused(draw):
    found = autofocus(shoot(draw, [500]))
    assert found.distance_um == pytest.approx(500, rel=0.05) or "no distance" in found.reason


@pytest.mark.parametrize("range_um", [None, (5e4, 1e6)])
def test_a_few_stray_photons_have_no_focus(range_um):
    frame = np.random.default_rng(0).poisson(0.05, (200, 200)).astype(np.uint16)
    assert autofocus(Holograms([frame], [0], OPTICS), range_um).distance_um is None


def test_every_measure_can_be_cancelled():
    holograms, calls = shoot(domes(nine(80), 40, 2, 2), [800]), []

    def cancel_late(step):
        calls.append(step)
        if len(calls) == 200:  # by when it is fitting
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        autofocus(holograms, monitor=cancel_late)


@cache
def lone_cell(distances_um):
    return shoot(LONE_CELL, distances_um, side=384, margin=128, fine=1)


def seems_reversed(holograms):
    return is_reversed(Measurement.of(holograms, torch.device("cpu")), unwatched)


def backwards(holograms):
    return replace(holograms, frames=holograms.frames[::-1])


def located(holograms):
    return locate_holograms(Loaded(holograms, "stored"), None, "rings", "auto", unwatched)


@pytest.mark.parametrize("distances_um", [CLOSE, SPREAD])
def test_a_lone_weak_cell_keeps_its_order_and_its_distances(distances_um):
    assert not seems_reversed(lone_cell(distances_um))
    assert list(located(lone_cell(distances_um)).frames.distances_um) == list(distances_um)


@pytest.mark.parametrize("kind", ["cells", "soft cells", "tissue"])
def test_ordinary_stacks_are_reversed_only_when_they_are(kind):
    holograms, _ = record(kind, np.arange(6) * 10 + 400, side=192)
    assert (seems_reversed(holograms), seems_reversed(backwards(holograms))) == (False, True)


def test_fits_reverse_a_stack_whose_rings_only_lean_that_way():
    assert seems_reversed(backwards(lone_cell(CLOSE)))


@pytest.mark.parametrize("kind", ["sparse", "cells", "soft cells", "dense", "tissue"])
def test_a_tiny_run_keeps_its_exact_distances(kind):
    holograms, _ = record(kind, CLOSE, side=64, seed=3)
    kept = located(holograms)
    assert (kept.located, tuple(kept.frames.distances_um)) == ("stored", CLOSE)


@pytest.mark.parametrize(("kind", "stored_um"), [("dense", 760), ("soft cells", 700)])
def test_clear_evidence_corrects_a_stored_distance(kind, stored_um):
    holograms, _ = record(kind, CLOSE[:2], seed=3)
    assert located(holograms).located == "stored"
    moved = located(holograms.focused_at(stored_um))
    assert moved.located == "autofocus"
    assert moved.frames.distances_um[0] == pytest.approx(800, rel=0.03)
