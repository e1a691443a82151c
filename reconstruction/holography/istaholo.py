"""The trained holographic networks as a registry entry."""

import math
from dataclasses import replace

import torch
from torch.nn import functional

from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.background import illumination, with_clear_background
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.settings import IstaHoloSettings
from unlensed.reconstruction.holography.solver import layout
from unlensed.reconstruction.networks.card import shipped
from unlensed.reconstruction.networks.problem import (
    HologramNetwork,
    Problem,
    fresnel_px,
    geometry_features,
)
from unlensed.reconstruction.networks.weights import ready_network
from unlensed.reconstruction.result import Monitor, Reconstruction, Step


def run(
    holograms: Holograms, settings: IstaHoloSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    trained = ready_network(settings.weights or shipped("istaholo"), device)
    measurement = Measurement.of(holograms, device, monitor)
    return Reconstruction(with_clear_background(infer(trained.network, measurement, monitor)))


@torch.no_grad()
def infer(network: HologramNetwork, measurement: Measurement, monitor: Monitor) -> torch.Tensor:
    optics, distances_um = measurement.optics, measurement.distances_um
    light = illumination(measurement.planes[0].amplitude, max(128, 6 * math.sqrt(fresnel_px(optics, max(distances_um)))))
    measurement = replace(measurement, planes=tuple(replace(each, amplitude=each.amplitude / light) for each in measurement.planes))
    grid, corner = layout(measurement)
    model = ForwardModel(measurement, grid, corner)
    sensor = tuple(slice(at, at + n) for at, n in zip(corner, measurement.shape, strict=True))
    start = model.back_propagated()[None]
    def descend(x):
        model.descend_(x[0])
        return x
    problem = Problem(start, descend, sensor, sensor, start[(..., *sensor)], measurement.planes[0].amplitude[None, None],
        torch.tensor([measurement.contrast()]), torch.tensor([geometry_features(optics, distances_um)]))
    return network(problem)[-1][0] * light
