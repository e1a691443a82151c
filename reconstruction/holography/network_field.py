"""Running a holographic network on a measurement."""

import torch
from torch import Tensor

from unlensed.reconstruction.core.compute import zeros
from unlensed.reconstruction.core.spectral import as_planes
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.refocuser import Refocuser
from unlensed.reconstruction.networks.problem import (
    HologramNetwork,
    Problem,
    clear_field,
    geometry_features,
)


@torch.no_grad()
def network_field(network: HologramNetwork, model: ForwardModel) -> Tensor:
    """On the model's whole grid. A network without optics knows only the part over the sensor."""
    measurement, device = model.measurement, model.measurement.device

    push = zeros((1, 2, *model.grid), device)

    def descent(x: Tensor) -> Tensor:
        slope = model.to_field_(model.gradient(model.spectrum_of(x[0]))[0])
        return torch.mul(as_planes(slope)[None], -model.step / len(model.planes), out=push)

    features = geometry_features(measurement.optics, measurement.distances_um)
    problem = Problem(
        lambda: model.back_propagated()[None],
        descent,
        model.sensor,
        (slice(None), slice(None)) if network.uses_optics else model.sensor,
        lambda: asm_field(measurement)[None],
        measurement.planes[0].amplitude[None, None],
        torch.tensor([measurement.contrast()], device=device),
        torch.tensor([features], device=device),
        model.pause,
    )
    field: Tensor = network(problem)[-1][0]
    if network.uses_optics:
        return field
    whole = clear_field(field).repeat(1, *model.grid)
    model.crop(whole).copy_(field)
    return whole


def asm_field(measurement: Measurement) -> Tensor:
    plane, optics = measurement.planes[0], dict(measurement.optics)
    refocuser = Refocuser(
        measurement.shape, **optics, distance_um=plane.distance_um, device=measurement.device
    )
    return refocuser.planes(plane.amplitude.square())
