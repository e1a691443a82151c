import pickle
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tests.optics_reference import OPTICS, field_of, propagate, psnr, record, sample
from unlensed.reconstruction import Holograms, Optics, reconstruct
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.networks import layers
from unlensed.reconstruction.networks.metadata import (
    Architecture,
    Shipped,
    WeightsMetadata,
    read_metadata,
    shipped,
)
from unlensed.reconstruction.networks.weights import build, read_network, write_tensors
from unlensed.reconstruction.training.batch import Batch, transfers

CPU = torch.device("cpu")
HERE = {"wavelength_px": (0.3, 0.5), "fresnel_px": (50, 150)}


def untrained(network, path, **metadata):
    torch.manual_seed(0)
    architecture = Architecture(network=network, stages=2)
    write_tensors(
        path,
        build(architecture).state_dict(),
        WeightsMetadata(architecture=architecture, coverage=HERE, **metadata),
    )
    return path


def test_the_published_network_has_its_published_size():
    network = build(Architecture(network="istaholo-published"))
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(1.94e6, rel=0.005)
    assert (network.step.tolist(), network.threshold.tolist()) == (
        [0.5] * 4,
        pytest.approx([0.01] * 4),
    )


def test_the_shipped_weights_are_small_and_say_where_they_come_from():
    assert sum(shipped(kind).stat().st_size for kind in get_args(Shipped)) < 20e6
    for kind in get_args(Shipped):
        metadata = read_metadata(shipped(kind))
        assert metadata.provenance["steps_done"] == metadata.provenance["settings"]["steps"]
        assert metadata.architecture.network == kind
        assert metadata.coverage or kind == "broad"  # its cells follow the geometry


@pytest.mark.parametrize("kind", ["sparse", "cells", "dense", "tissue"])
@pytest.mark.parametrize("distance_um", [120, 300])
def test_the_shipped_network_is_as_good_as_the_iterative_solver(kind, distance_um):
    holograms, truth = record(kind, [distance_um], 192)
    asm, iterative, network = (
        psnr(field_of(reconstruct(holograms, name)), truth)
        for name in ("asm", "compressive", "istaholo")
    )
    assert network > max(iterative - 1.5, asm + 2)


@pytest.mark.parametrize(
    ("wavelength_um", "pitch_um", "distance_um"), [(0.405, 5.5, 6000), (0.66, 0.11, 12)]
)
def test_other_optics_under_uneven_light(wavelength_um, pitch_um, distance_um):
    truth = sample("cells", 192)
    light = np.linspace(0.8, 1.2, len(truth))
    frame = np.abs(propagate(truth, distance_um, wavelength_um, pitch_um) * light)[:381, :377] ** 2
    result = reconstruct(
        Holograms([frame], [distance_um], Optics(wavelength_um=wavelength_um, pitch_um=pitch_um)),
        "istaholo",
    )
    assert np.corrcoef(result.phase.ravel(), np.angle(truth)[:381, :377].ravel())[0, 1] > 0.9
    assert np.median(result.amplitude[:, -60:]) / np.median(
        result.amplitude[:, :60]
    ) == pytest.approx(1.4, abs=0.1)


def test_more_heights_help_even_if_they_drift():
    holograms, truth = record("tissue", [200, 260, 320], 192, [(0, 0), (1.5, -1), (3, -2)])
    one, three = (
        psnr(field_of(reconstruct(each, "istaholo")), truth)
        for each in (holograms.only(0), holograms)
    )
    assert three > one + 2


def test_the_differentiable_optics_agree_with_the_solvers():
    measurement = Measurement.of(record("dense", [100, 130], 64)[0], CPU)
    x = torch.stack([torch.ones(128, 128), torch.zeros(128, 128)]) + 0.1 * torch.randn(
        2, 128, 128, generator=torch.Generator().manual_seed(0)
    )
    geometry = OPTICS, [100, 130]
    batch = Batch(
        torch.stack([plane.amplitude for plane in measurement.planes])[None],
        transfers(geometry, 128, CPU, (64, 64))[None],
        [geometry],
    )
    expected = x + batch.descent(x[None])[0]
    ForwardModel(measurement, (128, 128), (32, 32)).descend_(x)
    assert torch.allclose(x, expected, atol=2e-4)


@pytest.mark.parametrize("network", ["istaholo", "istaholo-published", "hrnet", "y-net", "dh-gan"])
def test_tiles_leave_no_seam(network, tmp_path, monkeypatch):
    weights = None if network == "istaholo" else untrained(network, tmp_path / "w")
    holograms = Holograms(
        [np.tile(record("dense", [300], 128)[0].frames[0], (1, 9))[:83, :1101]], [300], OPTICS
    )
    whole, pauses = reconstruct(holograms, "istaholo", weights=weights), []
    monkeypatch.setitem(layers._TILE_VALUES, whole.planes.device.type, 1)
    monkeypatch.setattr(
        layers,
        "_spans",
        lambda *given, spans=layers._spans: pauses.append(made := spans(*given)) or made,
    )
    assert torch.allclose(
        reconstruct(holograms, "istaholo", weights=weights).planes, whole.planes, atol=1e-4
    )
    assert max(map(len, pauses)) > 1


def test_the_prior_is_tiled_without_a_seam(monkeypatch):
    network = read_network(shipped("prior"), CPU).network
    x = torch.rand(1, 3, 44, 902, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        whole = network(x, torch.tensor([0.2]))
        monkeypatch.setitem(layers._TILE_VALUES, "cpu", 1)
        assert torch.allclose(network(x, torch.tensor([0.2])), whole, atol=1e-5)


def test_a_geometry_outside_the_training_is_refused(tmp_path):
    holograms, weights = record("cells", [300], 64)[0], untrained("y-net", tmp_path / "w")
    for distance_um in (5, -300, 2e5):
        with pytest.raises(ValueError, match="cover distances of 14 to 101256 µm"):
            reconstruct(holograms.focused_at(distance_um), "istaholo")
    with pytest.raises(ValueError, match="cover distances of 169 to 506 µm, not 800"):
        reconstruct(holograms.focused_at(800), "istaholo", weights=weights)
    with pytest.raises(ValueError, match=r"cover pixels of 1\.06 to 1\.77 µm, not 2\.68"):
        reconstruct(replace(holograms, optics=OPTICS.binned(2)), "istaholo", weights=weights)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_bad_weights_are_named_and_never_run(tmp_path):
    good, state = shipped("istaholo").read_bytes(), build(Architecture()).state_dict()
    (tmp_path / "cut").write_bytes(good[:-100])
    (tmp_path / "empty").touch()
    (tmp_path / "pickled").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    save_file({"w": torch.ones(1)}, tmp_path / "foreign")
    write_tensors(
        tmp_path / "other",
        state,
        WeightsMetadata(architecture=Architecture(stages=5), coverage=HERE),
    )
    write_tensors(
        tmp_path / "nan",
        state | {"step": torch.full((4,), np.nan)},
        WeightsMetadata(architecture=Architecture(), coverage=HERE),
    )
    untrained("hrnet", tmp_path / "newer", format_version=2)
    messages = {
        "cut": "damaged",
        "empty": "damaged",
        "pickled": "never loaded",
        "foreign": "does not name its architecture",
        "other": "do not fit",
        "nan": "NaN",
        "newer": "newer version",
        shipped("prior"): "holds a prior",
    }
    holograms = record("cells", [300], 64)[0]
    for name, message in messages.items():
        with pytest.raises(ValueError, match=message):
            reconstruct(holograms, "istaholo", weights=tmp_path / name)
    assert not (tmp_path / "sprung").exists()
