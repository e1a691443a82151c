"""Running a holographic network on a measurement."""

from collections.abc import Callable

import torch
from torch import Tensor

from unlensed.reconstruction.holography.forward_model import (
    MOST_BINNING,
    ForwardModel,
    Layout,
    enlarged,
)
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.refocuser import Refocuser
from unlensed.reconstruction.networks.card import shipped
from unlensed.reconstruction.networks.coverage import covers, geometry_of
from unlensed.reconstruction.networks.problem import (
    HologramNetwork,
    Problem,
    geometry_features,
)
from unlensed.reconstruction.networks.weights import hologram_network

_WIDE_FRINGE_PX, _LEAST_HALVED_PX = 9, 64


def shipped_network(device: torch.device) -> HologramNetwork:
    return hologram_network(shipped("istaholo"), device)[0]


@torch.no_grad()
def network_field(network: HologramNetwork, model: ForwardModel) -> Tensor:
    """On the model's whole grid. A network without optics knows only the part over the sensor."""
    measurement, device = model.measurement, model.measurement.device

    def descend(x: Tensor) -> Tensor:
        model.descend_(x[0])
        return x

    features = geometry_features(measurement.optics, measurement.distances_um)
    problem = Problem(
        lambda: model.back_propagated()[None],
        descend,
        model.sensor,
        (slice(None), slice(None)),
        lambda: asm_field(measurement)[None],
        measurement.planes[0].amplitude[None, None],
        torch.tensor([measurement.contrast()], device=device),
        torch.tensor([features], device=device),
        model.pause,
    )
    field: Tensor = network(problem)[-1][0]
    return field


def network_start(
    measurement: Measurement, place: Layout, pause: Callable[[], None]
) -> Tensor | None:
    """A field to iterate from, on this grid. None if the shipped network cannot give one.

    Where the first fringe is wide, binned pixels give as good a start for a quarter of the work.
    """
    network, card, _ = hologram_network(shipped("istaholo"), measurement.device)
    level, nearest_um = measurement.spanning(2), min(measurement.distances_um)
    (height, width), (top, left) = place
    binning = 1
    while binning < MOST_BINNING and min(level.shape) >= _LEAST_HALVED_PX:
        here = geometry_of(level.optics, nearest_um)
        wide = binning == 1 and here["fresnel_px"] > _WIDE_FRINGE_PX**2
        if not (wide or any(here[key] > card.coverage[key][1] for key in here)):
            break
        pause()
        level, binning = level.halved(), 2 * binning
    if not covers(card, level.optics, level.distances_um):
        return None
    grid, corner = (height // binning, width // binning), (top // binning, left // binning)
    return enlarged(network_field(network, ForwardModel(level, grid, corner, pause)), place[0])


def asm_field(measurement: Measurement) -> Tensor:
    plane, optics = measurement.planes[0], dict(measurement.optics)
    refocuser = Refocuser(
        measurement.shape, **optics, distance_um=plane.distance_um, device=measurement.device
    )
    return refocuser.planes(plane.amplitude.square())
