import csv
import json
import signal
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from safetensors.torch import load_file
from skimage import data

from tests import readers
from tests.fza_reference import scene, shoot
from tests.helpers import OPTICS, run_command
from tests.optics_reference import field_of, propagate, psnr, record
from tests.true_phase import path_errors, stack
from unlensed.app.learning.training import TrainJob
from unlensed.reconstruction import reconstruct
from unlensed.reconstruction.networks.metadata import read_metadata, shipped
from unlensed.reconstruction.networks.weights import build, read_network
from unlensed.reconstruction.training import broad_simulations, simulated_sets
from unlensed.reconstruction.training.dataset import read_description, read_samples
from unlensed.reconstruction.training.settings import TrainSettings


def has_chinese_font():
    try:
        return bool(simulated_sets._chinese_font())
    except ValueError:
        return False


needs_font = pytest.mark.skipif(not has_chinese_font(), reason="needs a Chinese font")


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    for seed in range(3):
        tifffile.imwrite(
            folder / f"{seed}.tif",
            record("dense", [100, 150], 160, seed=seed)[0].frames,
            photometric="minisblack",
        )
    options = [*OPTICS, "--distance", "100um,150um", "--side", 48, "--patches", 36]
    assert run_command("dataset", *folder.glob("*.tif"), *options, "-o", folder / "set") == 0
    return folder / "set"


def scores(folder):
    with Path(folder, "table.csv").open(encoding="utf-8") as file:
        return {
            (row["method"], row["set"].split(", ")[-1]): float(row["psnr_db"])
            for row in csv.DictReader(file)
        }


@pytest.mark.parametrize("name", ["digits-phase", pytest.param("text-amplitude", marks=needs_font)])
def test_a_simulated_set_follows_its_protocol(name):
    assert run_command("dataset", name, "-o", "set") == 0
    assert read_description(Path("set")).counts == {"train": 500, "test": 100}
    samples = read_samples(Path("set"), "test")
    real, imaginary = samples.label[7].astype(float)
    field = real + 1j * imaginary
    extreme = np.angle(field).max() if name.endswith("phase") else (1 - np.abs(field).min()) / 0.9
    assert extreme == pytest.approx(1, abs=0.02)
    expected = np.abs(propagate(np.pad(field, 128, constant_values=1), 300))[128:-128, 128:-128]
    assert (samples.amplitude[7] - expected).std() == pytest.approx(0.5 / 2000**0.5, rel=0.1)


def test_patches_are_split_by_source_and_propagated_before_cropping(patches):
    description = read_description(patches)
    train, test = (set(description.details["sources"][split]) for split in ("train", "test"))
    assert (len(train), len(test), train & test) == (2, 1, set())
    assert (description.counts, description.labels) == ({"train": 24, "test": 12}, "multi-height")
    samples = read_samples(patches, "train")
    for amplitude, asm in zip(
        samples.amplitude.astype(float), samples.asm.astype(float), strict=True
    ):
        errors = [
            np.abs(
                propagate(
                    np.pad(
                        amplitude[cut : 84 - cut, cut : 84 - cut] ** 2, 40 + cut, constant_values=1
                    ),
                    -100,
                )[58:-58, 58:-58]
                - asm[0]
                - 1j * asm[1]
            ).mean()
            for cut in (0, 18)
        ]
        assert errors[0] < errors[1] / 4


def test_blank_and_saturated_patches_are_dropped(capsys):
    frame = record("dense", [100], 384)[0].frames[0].copy()
    frame[:170] = record("blank", [100], 384)[0].frames[0][:170]
    frame[330:, :100] = 20_000
    tifffile.imwrite("mixed.tif", frame)
    tifffile.imwrite("blank.tif", record("blank", [100], 256)[0].frames[0])
    options = [*OPTICS, "--distance", "100um", "--side", 48, "--patches", 60, "--labels", "none"]
    assert run_command("dataset", "mixed.tif", *options, "-o", "set") == 0
    assert all(read_description(Path("set")).details["dropped"].values())
    samples = read_samples(Path("set"), "train")
    assert samples.label is None
    assert samples.asm.astype(float).std((2, 3)).max(1).min() > 0.015
    assert run_command("dataset", "blank.tif", *options, "-o", "none") == 1
    assert "were blank" in capsys.readouterr().err
    assert not Path("none").exists()


@pytest.mark.parametrize("network", ["istaholo", "istaholo-published", "hrnet", "y-net", "dh-gan"])
def test_every_network_learns_and_can_then_be_used(network, patches):
    assert (
        run_command(
            "train",
            patches,
            "--network",
            network,
            "--stages",
            2,
            "--steps",
            90,
            "--batch",
            2,
            "--learning-rate",
            "0.005",
            "-o",
            "net",
        )
        == 0
    )
    losses = np.loadtxt("net/loss.csv", delimiter=",", skiprows=1)[:, 1]
    assert (len(losses), losses[-10:].mean() < losses[:5].mean()) == (90, True)
    assert readers.picture("net/loss.png").size == (600, 350)
    holograms, truth = record("dense", [100], 160, seed=9)
    assert psnr(field_of(reconstruct(holograms, "istaholo", weights="net")), truth) > psnr(
        np.ones_like(truth), truth
    )


def test_fine_tuning_with_labels_improves_the_shipped_weights(patches, capsys):
    assert (
        run_command(
            "train", patches, "--start", "shipped", "--steps", 40, "--batch", 2, "-o", "=tuned"
        )
        == 0
    )
    assert (
        run_command(
            "evaluate",
            patches,
            "--weights",
            "shipped",
            "--weights",
            "=tuned/weights.safetensors",
            "-o",
            "scores",
        )
        == 0
    )
    found = scores("scores")
    assert found["'=tuned", "phase"] > found["shipped", "phase"] > found["asm", "phase"]
    assert Path("scores/table.md").read_text("utf-8") in capsys.readouterr().out
    assert min(readers.picture("scores/comparison.png").size) > 500
    assert read_metadata("=tuned").provenance["fine_tuned_from"]["file"] == "istaholo.safetensors"


@needs_font
def test_fine_tuning_without_labels_improves_them_too():
    assert run_command("dataset", "text-phase", "-o", "set") == 0
    np.save("set/train/label.npy", np.load("set/train/label.npy") * np.nan)
    assert (
        run_command(
            "train",
            "set",
            "--start",
            "shipped",
            "--no-labels",
            "--steps",
            50,
            "--batch",
            1,
            "-o",
            "tuned",
        )
        == 0
    )
    assert (
        run_command("evaluate", "set", "--weights", "shipped", "--weights", "tuned", "-o", "scores")
        == 0
    )
    found = scores("scores")
    assert found["tuned", "phase"] > found["shipped", "phase"] + 1


@pytest.mark.parametrize("optimiser", ["muon", "adam"])
def test_a_resumed_training_ends_like_an_unbroken_one(optimiser, patches):
    settings = TrainSettings(steps=6, batch=1, stages=2, seed=3, optimiser=optimiser)

    def interrupt(step):
        if step.fraction >= 0.5:  # Ctrl-C nearly always comes in the middle of a step
            patch.setattr("torch.Tensor.backward", lambda _: signal.default_int_handler(2, None))

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        TrainJob(patches, Path("broken"), settings).run(interrupt)
    assert read_metadata("broken").provenance["steps_done"] == 3
    assert run_command("train", "--resume", "-o", "broken") == 0
    TrainJob(patches, Path("whole"), settings).run()
    TrainJob(patches, Path("other"), settings.model_copy(update={"seed": 4})).run()
    broken, whole, other = (
        load_file(f"{name}/weights.safetensors") for name in ("broken", "whole", "other")
    )
    assert all(torch.allclose(broken[key], whole[key], atol=1e-6) for key in whole)
    assert not torch.allclose(other["step"], whole["step"], atol=1e-6)


def test_mixed_precision_gives_nearly_the_same_loss(patches):
    for precision in ("mixed", "full"):
        options = ["--start", "shipped", "--steps", 2, "--batch", 1, "--precision", precision]
        assert run_command("train", patches, *options, "-o", precision) == 0
    mixed, full = (
        np.loadtxt(f"{name}/loss.csv", delimiter=",", skiprows=1)[0, 1]
        for name in ("mixed", "full")
    )
    assert mixed == pytest.approx(full, rel=0.05)
    assert (mixed != full, read_metadata("mixed").provenance["mixed_precision"]) == (True, True)


@pytest.mark.parametrize("channels", [3, 6])
def test_a_prior_learns_from_a_folder_of_pictures(channels):
    Path("pictures/more").mkdir(parents=True)
    Image.fromarray(data.coffee()).save("pictures/a.JPG")
    tifffile.imwrite("pictures/more/b.tif", data.camera().astype(np.uint16) * 16)
    Path("pictures/notes.txt").write_text("no picture")
    options = ["--network", "prior", "--channels", channels, "--steps", 40, "--batch", 2]
    assert run_command("train", "pictures", *options, "-o", "prior") == 0
    trained = read_network("prior", torch.device("cpu"))
    unseen = torch.from_numpy(scene()).float().repeat(1, channels // 3, 1, 1)
    noisy = unseen + 0.1 * torch.randn(unseen.shape, generator=torch.Generator().manual_seed(0))
    before, after = (
        (network(noisy, torch.tensor([0.1])) - unseen).square().mean()
        for network in (build(trained.metadata.architecture), trained.network)
    )
    assert after < 0.85 * before
    assert json.dumps(read_metadata("prior").provenance).count("2 pictures") == 1
    assert np.isfinite(reconstruct(shoot(), "mldm-ii", weights="prior", levels=2).pixels).all()
    if channels == 6:
        with pytest.raises(ValueError, match="mldm-ii only"):
            reconstruct(shoot(), "mldm-i", weights="prior")


def test_the_second_prior_grows_from_a_plain_one():
    Path("pictures").mkdir()
    Image.fromarray(data.coffee()).save("pictures/a.png")
    options = "--network", "prior-ii", "--start", shipped("prior"), "--steps", 2, "--batch", 2
    assert run_command("train", "pictures", *options, "-o", "second") == 0
    plain, grown = load_file(shipped("prior")), load_file("second/weights.safetensors")
    assert all(abs(grown[name] - plain[name]).max() < 0.01 for name in plain)
    assert grown["recall.weight"].any()
    result = reconstruct(shoot(), "mldm-ii", weights="second", levels=2)
    assert result.report["network_calls"] == 2 * 2 + 6
    with pytest.raises(ValueError, match="mldm-ii only"):
        reconstruct(shoot(), "mldm-i", weights="second")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train .", "is not a data set"),
        ("train SET --no-labels", "only be fine-tuned"),
        ("train simulated --network hrnet", "trains only istaholo"),
        ("train SET --start shipped --stages 2", "has stages 4, not 2"),
        ("train SET --network prior", "no picture"),
        ("train --resume", "no training to resume"),
        ("dataset digits-phase --side 64", "side does not apply"),
        ("evaluate SET --weights absent", "absent"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(arguments, message, patches, capsys):
    assert (
        run_command(
            *(patches if word == "SET" else word for word in arguments.split()), "-o", "out"
        )
        == 1
    )
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())


def files_of(folder, holograms):
    Path(folder).mkdir()
    for number, frame in enumerate(holograms.frames):
        tifffile.imwrite(f"{folder}/h{number}.tif", frame)
    return sorted(Path(folder).iterdir())


BENCH = "--wavelength", "590nm", "--pitch", "1.55um", "--distance", "750um"


def test_tuning_on_ones_own_cells_keeps_their_optical_path(capsys):
    files = [*files_of("a", stack("cells")), *files_of("b", stack("touching"))]
    files += [*files_of("c", stack("stained")), *files_of("steep", stack("steep beads"))]
    sizes = "--side", 96, "--patches", 24
    assert run_command("dataset", *files, *BENCH, "--step", "10um", *sizes, "-o", "set") == 0
    assert "which is not reliable" in capsys.readouterr().out
    description = read_description(Path("set"))
    assert (description.labels, len(description.details["unreliable"])) == ("multi-height", 1)
    tuning = "--start", "shipped", "--steps", 40, "--batch", 2
    assert run_command("train", "set", *tuning, "-o", "tuned") == 0
    for kind in ("cells", "lone"):
        tuned = reconstruct(stack(kind).only(0), "istaholo", weights="tuned")
        assert path_errors(tuned, kind)[0] == pytest.approx(1, abs=0.06)

    assert run_command("evaluate", "set", "--weights", "tuned", "-o", "scores") == 0
    with Path("scores/physics.csv").open(encoding="utf-8") as file:
        asm, tuned = csv.DictReader(file)
    assert float(tuned["optical_path_share"]) == pytest.approx(1, abs=0.1)
    assert float(asm["optical_path_share"]) < 0.5
    assert float(tuned["misfit_share"]) < 0.25
    assert "misfit to another height" in capsys.readouterr().out


def test_single_frames_get_no_labels_and_are_scored_by_their_misfit(capsys):
    (file,) = files_of("one", stack("cells").only(0))
    options = *BENCH, "--side", 48, "--patches", 12
    assert run_command("dataset", file, *options, "--labels", "compressive", "-o", "flat") == 1
    assert "flattened" in capsys.readouterr().err
    assert run_command("dataset", file, *options, "-o", "set") == 0
    assert read_description(Path("set")).labels == "none"
    assert run_command("evaluate", "set", "--weights", "shipped", "-o", "scores") == 0
    assert "misfit to the test frames" in capsys.readouterr().out
    tuning = "--start", "shipped", "--steps", 40, "--batch", 2
    assert run_command("train", "set", *tuning, "-o", "tuned") == 0
    tuned = reconstruct(stack("cells").only(0), "istaholo", weights="tuned")
    assert path_errors(tuned, "cells")[0] == pytest.approx(1, abs=0.06)


def test_the_broad_network_learns(monkeypatch):
    monkeypatch.setattr(broad_simulations, "_POOLS", {2: 1})
    options = "--network", "broad", "--steps", 20, "--batch", 1, "--learning-rate", "0.02"
    assert run_command("train", "simulated", *options, "-o", "net") == 0
    losses = np.loadtxt("net/loss.csv", delimiter=",", skiprows=1)[:, 1]
    assert losses[-3:].mean() < 0.95 * losses[0]
