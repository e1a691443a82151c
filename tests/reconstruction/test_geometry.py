"""Each frame has a geometry of its own in the forward model."""

from dataclasses import replace

import numpy as np
import torch

from tests.optics_reference import propagate
from unlensed.reconstruction import Holograms, Optics
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.measurement import Measurement


def test_each_frame_is_modelled_at_its_own_distance_wavelength_and_shift():
    frames = np.random.default_rng(0).uniform(900, 1100, (2, 64, 64))
    optics = Optics(wavelength_um=0.532, pitch_um=1.34)
    measured = Measurement.of(Holograms(frames, [40, 60], optics), torch.device("cpu"))
    red = measured.planes[1].moved(wavelength_um=0.638, shift_um=(2 * 1.34, -1.34))
    model = ForwardModel(replace(measured, planes=(measured.planes[0], red)), (128, 128), (0, 0))
    field = np.random.default_rng(1).normal(size=(128, 128))
    waves = [np.fft.ifft2(np.fft.fft2(field) * each.numpy()) for each in model.transfers]
    assert np.abs(waves[0] - propagate(field, 40, 0.532, 1.34)).max() < 1e-4
    assert (
        np.abs(waves[1] - np.roll(propagate(field, 60, 0.638, 1.34), (2, -1), (0, 1))).max() < 1e-4
    )
