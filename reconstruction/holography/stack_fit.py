"""The default solver for a stack: a start, its broad phase, and then a fit to the whole frames."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.holography import solver
from unlensed.reconstruction.holography.broad_phase import MOST_HEIGHTS, Breadth, broad_phase
from unlensed.reconstruction.holography.forward_model import (
    MOST_BINNING,
    ForwardModel,
    Layout,
    binned_layout,
    enlarged,
    layout,
)
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.network_field import network_field
from unlensed.reconstruction.networks.coverage import covers, geometry_of
from unlensed.reconstruction.networks.metadata import WeightsMetadata, shipped
from unlensed.reconstruction.networks.problem import HologramNetwork
from unlensed.reconstruction.networks.weights import hologram_network
from unlensed.reconstruction.result import Monitor, pauses, within

_WIDE_FRINGE_PX, _LEAST_HALVED_PX = 9, 64
_ROUGH_ITERATIONS, _LEAST_ITERATIONS = 3, 4
_COSTLY_PIXELS, _MANY_PLANES = 500_000, 6  # three frames lead the first steps as well as six
_MOST_START_ITERATIONS = 60
_SHADOW_ITERATIONS, _SHADOW_WORK = (14, 50), 4e7  # as many as fit so many pixels in all
_SHADOW, _SHADOW_SHARE = 0.5, 0.001  # of the clear amplitude; of the frame


def fitted_stack(
    measurement: Measurement, weight: float, iterations: int, monitor: Monitor
) -> tuple[solver.Solution, Breadth]:
    """The frames have the last word, so that neither network can invent detail."""
    network, metadata, _ = hologram_network(shipped("istaholo"), measurement.device)
    pause = pauses(within(monitor, 0, 0.05), 12)
    level, binning = _rough_level(measurement, metadata, pause)
    place = layout(measurement)
    rough = binned_layout(place, binning)
    usable = covers(metadata, level.optics, level.distances_um)
    x = start_field(level, rough, network if usable else None, _unshown(monitor, 0.05, 0.35))
    model, count = (
        ForwardModel(level, *rough, pauses(within(monitor, 0.35, 0.35), 1)),
        _ROUGH_ITERATIONS,
    )
    halves = math.prod(measurement.shape) >= _COSTLY_PIXELS and len(model.planes) >= _MANY_PLANES
    x = solver.refined(
        model, x, weight, count, count, _unshown(monitor, 0.35, 0.4), halves=halves
    ).field
    breadth = broad_phase(model, x, pauses(within(monitor, 0.4, 0.6), 50))
    if level is not measurement:
        del model, level
        model = ForwardModel(measurement, *place, pauses(within(monitor, 0.6, 0.6), 1))
    x = enlarged(x, place[0])
    solution = solver.refined(
        model, x, weight, _LEAST_ITERATIONS, iterations, within(monitor, 0.6, 1), halves=halves
    )
    noise = model.noise_of(solution.field)
    return solution, replace(breadth, misfit=solution.residual, noise=noise)


def start_field(
    measurement: Measurement, place: Layout, network: HologramNetwork | None, monitor: Monitor
) -> Tensor:
    """From the nearest and the furthest height: by the network or else by total variation."""
    ends, weight = measurement.spanning(2), solver.default_weight(measurement)
    if not network:
        return solver.accelerated(ends, weight, _MOST_START_ITERATIONS, monitor, place).field
    model = ForwardModel(ends, *place, pauses(within(monitor, 0, 0.4), 30))
    x = network_field(network, model)
    if not _has_wide_shadows(ends):
        return x
    count = int(np.clip(_SHADOW_WORK / np.prod(ends.shape), *_SHADOW_ITERATIONS))
    return solver.refined(model, x, weight, count, count, within(monitor, 0.4, 1)).field


def _unshown(monitor: Monitor, start: float, end: float) -> Monitor:
    """For a stage whose pictures have other pixels than the frames."""
    return within(lambda step: monitor(replace(step, so_far=None)), start, end)


def _rough_level(
    measurement: Measurement, metadata: WeightsMetadata, pause: Callable[[], None]
) -> tuple[Measurement, int]:
    """Binned, where the first fringe is wide enough for that to lose no broad phase."""
    level, binning, nearest_um = measurement, 1, min(measurement.distances_um)
    while binning < MOST_BINNING and min(level.shape) >= _LEAST_HALVED_PX:
        here = geometry_of(level.optics, nearest_um)
        wide = binning == 1 and here["fresnel_px"] > _WIDE_FRINGE_PX**2
        if not (wide or any(here[key] > metadata.coverage[key][1] for key in here)):
            break
        pause()
        level, binning = level.spanning(MOST_HEIGHTS).halved(), 2 * binning
    return level, binning


def _has_wide_shadows(measurement: Measurement) -> bool:
    """The network leaves some twin image inside wide opaque shapes, which iteration removes."""
    plane = measurement.planes[0]
    fringe_px = abs(measurement.optics.fresnel_px(plane.distance_um)) ** 0.5
    block = min(max(round(fringe_px / 2), 1), *measurement.shape)
    shadows = functional.avg_pool2d(plane.amplitude[None], block) < _SHADOW
    return float(shadows.float().mean()) > _SHADOW_SHARE
