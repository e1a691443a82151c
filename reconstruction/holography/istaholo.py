"""The trained holographic networks as a registry entry."""

import math
from functools import cache
from itertools import count

import torch
from torch.nn import functional

from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.alignment import corrected
from unlensed.reconstruction.holography.background import evenly_lit, with_clear_background
from unlensed.reconstruction.holography.forward_model import ForwardModel, layout
from unlensed.reconstruction.holography.measurement import MIN_SIDE_PX, Measurement
from unlensed.reconstruction.holography.refocuser import Refocuser
from unlensed.reconstruction.holography.settings import IstaHoloSettings
from unlensed.reconstruction.networks.card import named_weights
from unlensed.reconstruction.networks.coverage import check_coverage, geometry_of
from unlensed.reconstruction.networks.problem import Problem, geometry_features
from unlensed.reconstruction.networks.weights import hologram_network
from unlensed.reconstruction.result import Monitor, Reconstruction, Step

_PIXELS_PER_PAUSE = 40_000  # roughly, to turn a count of pauses into progress


def run(
    holograms: Holograms, settings: IstaHoloSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    network, card, identity = hologram_network(named_weights(settings.weights, "istaholo"), device)
    advice: list[str] = []
    if len(holograms.frames) > 1 and not network.uses_optics:
        holograms = holograms.only(0)
        advice.append(f"{card.architecture.network} takes one height, so it took the first.")
    # Pixels under a quarter of a wavelength hold nothing that pixels twice as wide would not.
    halvings, most = 0, max(card.coverage["wavelength_px"][1], 2)
    while (
        geometry_of(holograms.optics.binned(2**halvings), 0)["wavelength_px"] > most
        and min(holograms.shape) >> halvings >= 2 * MIN_SIDE_PX
    ):
        halvings += 1
    check_coverage(card, holograms.optics.binned(2**halvings), holograms.distances_um)
    measurement = Measurement.of(holograms, device, monitor)
    report = measurement.report | {"network": card.architecture.network, "weights": identity}
    if len(measurement.planes) > 1:
        measurement = corrected(measurement, monitor)
        report, advice = report | measurement.report, list(measurement.advice)
    for _ in range(halvings):
        measurement = measurement.halved()
    measurement, light = evenly_lit(measurement)
    with torch.inference_mode():
        planes = network(_problem(measurement, monitor))[-1].mul(light)
    if halvings:
        planes = functional.interpolate(planes, scale_factor=2**halvings, mode="bicubic")
        height, width = holograms.shape
        rows, columns = planes.shape[-2:]
        planes = functional.pad(planes, (0, width - columns, 0, height - rows), mode="replicate")
    return Reconstruction(with_clear_background(planes[0]), report, tuple(advice))


def asm_field(measurement: Measurement) -> torch.Tensor:
    plane, optics = measurement.planes[0], dict(measurement.optics)
    refocuser = Refocuser(
        measurement.shape, **optics, distance_um=plane.distance_um, device=measurement.device
    )
    return refocuser.planes(plane.amplitude.square())


def _problem(measurement: Measurement, monitor: Monitor) -> Problem:
    grid, (top, left) = layout(measurement)
    height, width = measurement.shape
    pauses, device = count(), measurement.device

    def pause() -> None:
        monitor(Step(-math.expm1(-next(pauses) / (4 + height * width / _PIXELS_PER_PAUSE / 10))))

    @cache
    def model() -> ForwardModel:
        return ForwardModel(measurement, grid, (top, left), pause)

    def descend(x: torch.Tensor) -> torch.Tensor:
        model().descend_(x[0])
        return x

    sensor = slice(top, top + height), slice(left, left + width)
    return Problem(
        lambda: model().back_propagated()[None],
        descend,
        sensor,
        sensor,
        lambda: asm_field(measurement)[None],
        measurement.planes[0].amplitude[None, None],
        torch.tensor([measurement.contrast()], device=device),
        torch.tensor(
            [geometry_features(measurement.optics, measurement.distances_um)], device=device
        ),
        pause,
    )
