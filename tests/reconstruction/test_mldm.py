"""MLDM's estimate of the noise, its two priors, and following a live scene."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from tests.fza_reference import BIN, OBJECT_PX, psnr, scene, shoot
from unlensed.drivers.simulated.samples import usaf_chart
from unlensed.drivers.simulated.zone_plates import Mask
from unlensed.reconstruction import reconstruct
from unlensed.reconstruction.following import following
from unlensed.reconstruction.fza import unrolled
from unlensed.reconstruction.fza.noise import colour_noise
from unlensed.reconstruction.networks.metadata import shipped
from unlensed.reconstruction.networks.weights import read_network
from unlensed.reconstruction.training.plates import Camera

TRUTH = scene().reshape(3, OBJECT_PX // BIN, BIN, -1, BIN).mean((2, 4))


def grey(picture, electrons):
    """Its frames, and the binned truth."""
    masks = (Mask(256, 7, [(127.5, 127.5, phase)], 250, 2600, 2000, 2e5) for phase in (0, 90))
    rng = np.random.default_rng(0)
    frames = [np.float32(rng.poisson(electrons * mask.light(picture, 0.54))) for mask in masks]
    truth = picture.reshape(1, OBJECT_PX // BIN, BIN, -1, BIN).mean((2, 4))
    return replace(shoot(), frames=frames), truth


def test_noise_is_measured_along_grey_and_chroma_and_where_the_picture_lies():
    rng = np.random.default_rng(0)
    own, shared = rng.standard_normal((2, 3, 240, 240)), rng.standard_normal((2, 1, 240, 240))

    def measured(noise):
        return colour_noise(torch.from_numpy(noise)).tolist()

    assert measured(0.1 * own) == pytest.approx([0.1, 0.1], rel=0.02)
    assert measured(own + 2 * shared) == pytest.approx([13**0.5, 1], rel=0.02)
    assert measured(shared)[0] == pytest.approx(3**0.5, rel=0.02)
    # Smoothed noise counts by what is left of it near 0.15 cycles a pixel, not by its spread.
    smoothed = ndimage.gaussian_filter(own, (0, 0, 0.7, 0.7))
    left = np.exp(-2 * (np.pi * 0.7) ** 2 * 2 * 0.15**2)
    assert measured(smoothed) == pytest.approx([left] * 2, rel=0.1)
    assert smoothed.std() < 0.7 * left


def test_noise_that_the_colours_share_is_not_taken_for_texture():
    shadows = shoot()
    gains = 1 + 0.02 * np.random.default_rng(1).standard_normal((2, 256, 256, 1), np.float32)
    shadows = replace(shadows, frames=list(shadows.frames * gains))
    classical, learned = (psnr(reconstruct(shadows, each).pixels) for each in ("admm", "mldm-i"))
    assert learned > classical + 0.5


def test_thin_bright_bars_on_black_gain_from_the_prior_too():
    shadows, truth = grey(1 - usaf_chart(OBJECT_PX, 10.8).real, 40_000)
    classical, learned = (psnr(reconstruct(shadows, x).pixels, truth) for x in ("admm", "mldm-i"))
    assert learned > classical + 0.3


def test_the_second_prior_improves_on_the_first():
    dim = shoot(electrons=3000)
    one, two = (psnr(reconstruct(dim, each).pixels) for each in ("mldm-i", "mldm-ii"))
    assert two > one + 0.05


def test_points_and_noiseless_frames_are_no_worse_than_by_admm():
    points = np.zeros((OBJECT_PX, OBJECT_PX))
    points[20::24, 20::24] = 1
    for shadows, truth in (grey(points, 4e6), (shoot(electrons=4e7), TRUTH)):
        classical = psnr(reconstruct(shadows, "admm").pixels, truth)
        for method in ("mldm-i", "mldm-ii"):
            assert psnr(reconstruct(shadows, method, levels=8).pixels, truth) > classical - 0.05


def test_the_gradient_of_a_pass_is_true():
    """The optics are not differentiated, but applied again as their own adjoint."""
    rng, cpu = np.random.default_rng(0), torch.device("cpu")
    camera = Camera.drawn(rng, cpu)
    picture = torch.from_numpy(
        rng.random((1, camera.colours, *camera.operator.support), np.float32)
    )
    problem = camera.problem(picture, rng, torch.Generator().manual_seed(0))
    network = read_network(shipped("prior-ii"), cpu).network

    def error():
        *_, last = unrolled.steps(network, problem, camera.inverse(problem.frames), 5)
        return (last - picture).double().square().sum()

    error().backward()
    with torch.no_grad():
        network.leave.bias += 0.02
        above = error()
        network.leave.bias -= 0.04
        slope = float(above - error()) / 0.04
    assert float(network.leave.bias.grad.sum()) == pytest.approx(slope, rel=0.05)


def test_a_live_scene_is_followed_closely_and_leaves_no_ghost():
    first = shoot()
    # The plates are round, so mirrored frames are those of the mirrored scene.
    second = replace(first, frames=[frame[::-1].copy() for frame in first.frames])
    moved = replace(first, frames=[np.roll(first.frames[0], 3, 1), first.frames[1]])
    truth = TRUTH[:, ::-1]
    with following({}):
        whole, followed, refitted = (reconstruct(x, "mldm-i") for x in (first, second, moved))
    calls = [each.report["network_calls"] for each in (whole, followed, refitted)]
    assert calls[0] == calls[2] >= 2 * calls[1]
    assert psnr(followed.pixels, truth) > psnr(whole.pixels) - 0.3
    pictures = np.stack([whole.pixels[:, ::-1].ravel(), whole.pixels.ravel()], 1)
    shares = np.linalg.lstsq(pictures, followed.pixels.ravel())[0]
    assert abs(shares[1] / shares[0]) < 0.01
