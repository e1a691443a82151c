"""The trained holographic networks as a registry entry."""

from dataclasses import replace

import torch
from torch.nn import functional

from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.alignment import corrected
from unlensed.reconstruction.holography.background import evenly_lit, with_clear_background
from unlensed.reconstruction.holography.broad_phase import broad_phase
from unlensed.reconstruction.holography.cone import on_sample
from unlensed.reconstruction.holography.istaholo_live import Answer, Follower
from unlensed.reconstruction.holography.measurement import MIN_SIDE_PX, Measurement
from unlensed.reconstruction.holography.network_field import network_field
from unlensed.reconstruction.holography.settings import IstaHoloSettings
from unlensed.reconstruction.holography.tilt_search import tilted
from unlensed.reconstruction.holography.verdict import judged
from unlensed.reconstruction.networks.coverage import check_coverage, geometry_of
from unlensed.reconstruction.networks.metadata import named_weights
from unlensed.reconstruction.networks.weights import hologram_network
from unlensed.reconstruction.result import Monitor, Reconstruction, pauses, within

_PIXELS_PER_PAUSE = 400_000  # roughly, to turn a count of pauses into progress


def run(
    holograms: Holograms, settings: IstaHoloSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    network, metadata, identity = hologram_network(
        named_weights(settings.weights, "istaholo"), device
    )
    advice: tuple[str, ...] = ()
    if len(holograms.frames) > 1 and not network.uses_optics:
        holograms = holograms.only(0)
        advice = (f"{metadata.architecture.network} takes one height, so it took the first.",)
    optics = holograms.optics.at_sample(holograms.distances_um[0])
    # Pixels under a quarter of a wavelength hold nothing that pixels twice as wide would not.
    halvings, most = 0, max(metadata.coverage["wavelength_px"][1], 2)
    while (
        geometry_of(optics.binned(2**halvings), 0)["wavelength_px"] > most
        and min(holograms.shape) >> halvings >= 2 * MIN_SIDE_PX
    ):
        halvings += 1
    distances_um = [each.distance_um for each in holograms.geometries]
    check_coverage(metadata, optics.binned(2**halvings), distances_um)
    measurement = Measurement.of(holograms, device, before := within(monitor, 0, 0))
    if len(measurement.planes) > 1:
        measurement = corrected(measurement, before)
    if network.uses_optics:
        measurement = tilted(measurement, holograms)
    whole = replace(measurement, sensed=None) if measurement.source else None
    for _ in range(halvings):
        measurement = measurement.halved()
    height, width = holograms.shape
    pause = pauses(within(monitor, 0, 0.7), 4 + height * width / _PIXELS_PER_PAUSE)
    follower = Follower.of(measurement, identity)
    if still := follower.if_still(measurement, holograms.frames[0], pause):
        result, light = still
    else:
        measurement, light = evenly_lit(measurement)
        model = follower.model(measurement, pause)
        x = network_field(network, model)
        # The published networks are shown as they are.
        pause = pauses(within(monitor, 0.7, 1), 30)
        breadth = broad_phase(model, x, pause, add=network.uses_optics)
        report = {"network": metadata.architecture.network, "weights": identity}
        result = Reconstruction(with_clear_background(model.crop(x)), report, advice)
        result = judged(result, measurement, breadth, follower.other_focus_um)
        follower.keep(Answer(result, light, x, breadth.noise, measurement))
    planes = result.planes.mul_(light)
    if halvings:
        planes = functional.interpolate(planes[None], scale_factor=2**halvings, mode="bicubic")
        rows, columns = planes.shape[-2:]
        planes = functional.pad(planes, (0, width - columns, 0, height - rows), "replicate")[0]
    result = replace(result, planes=planes)
    return on_sample(result, whole) if whole else result
