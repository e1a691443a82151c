"""A modality and an axis that the engine, storage and exports have never heard of."""

import csv
from pathlib import Path

import numpy as np
import ome_types
import pytest
import tifffile

from tests.app.benches import edit, frame, interrupted, stored
from tests.toy_modalities import ContactSetup, DimmedSetup, installed, toy_profile  # noqa: F401
from unlensed.app import api
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile_files import load_profile, save_profile

pytestmark = pytest.mark.usefixtures("installed")
ASM = api.Request(method="asm", geometry=api.Geometry(distance_um=(800,)))


def test_a_third_modality_goes_from_the_profile_to_an_export():
    save_profile(toy_profile(ContactSetup(white=4000)), Path("bench.toml"))
    assert load_profile("bench.toml").setup == ContactSetup(white=4000)
    with api.open_bench("bench.toml") as bench:
        run = api.record(bench, api.Plan(time_points=2), "run")
    assert stored("run/run.json")["bench"]["contact"] == {"white": 4000}
    expected = [-np.log10(tifffile.imread(frame(n))[::2, ::2] / 4000) for n in (0, 1)]

    record = api.save_result(run, None, "one")
    assert (record["modality"], record["method"]) == ("contact", "absorbance")
    assert tifffile.imread("one/absorbance.ome.tif") == pytest.approx(expected[0], abs=1e-6)
    with Path("one/totals.csv").open(encoding="utf-8") as file:
        (row,) = csv.DictReader(file)
    assert float(row["mean_od"]) == pytest.approx(expected[0].mean())
    assert api.recompute(Path("one"), Path("again"))["frames_crc32"] == record["frames_crc32"]

    for state in ("done", "skipped"):
        outcomes = api.batch([Path("run")], api.Request(), Path("all"))
        assert [outcome.state for outcome in outcomes] == [state] * 2
    api.export("all/run", "all.npz")
    exported = np.load("all.npz")
    assert exported["absorbance"] == pytest.approx(np.array(expected), abs=1e-6)
    assert exported["pitch_um"] == pytest.approx(2 * 1.34)
    api.export("one", "profile.csv")
    assert Path("profile.csv").read_text("utf-8").startswith("position_um,absorbance_OD")
    with pytest.raises(ValueError, match="asm is not for silhouettes; choose from absorbance"):
        api.reconstruct(run, "asm")


def test_a_run_of_a_modality_that_is_not_installed_is_named():
    with Bench(toy_profile(ContactSetup())) as bench:
        api.record(bench, api.Plan(), "run")
    edit("run/run.json", lambda run: run["bench"].update(prism=run["bench"].pop("contact")))
    with pytest.raises(ValueError, match=r"\[prism\] is not the table of a modality"):
        api.open_run("run")


def test_an_extra_axis_is_recorded_resumed_chosen_batched_and_exported():
    with Bench(toy_profile(DimmedSetup())) as bench:
        bench.stage.confirm_position(0)
        interrupted(bench, 5, heights=2, time_points=2)
        manifest = api.Acquisition.resuming(bench, "run").run()
        with pytest.raises(ValueError, match="no time to change the level"):
            api.record(bench, api.Plan(burst=2), "burst")
    assert [len(stack) for stack in manifest.stacks()] == [4, 1, 4]
    places = [(each.z_commanded_um, each.index["level"]) for each in manifest.frames[:4]]
    assert places == [(0, 0), (0, 1), (10, 0), (10, 1)]

    run, second = api.open_run("run"), ASM.model_copy(update={"at": {"level": 2}})
    assert run.frames.sizes == {"time": 3, "height": 2, "level": 2, "channel": 1}
    dim = run.holograms(run.frames.stack({"time": 0, "level": 1}))
    assert dim.distances_um == run.holograms().distances_um == [800, 810]
    assert dim.frames[1].mean() == pytest.approx(run.holograms().frames[1].mean() / 2, rel=0.1)
    record = api.save_result(run, second, "dim")
    assert record["at"] == {"level": 2}
    assert record["frames_crc32"] != api.save_result(run, ASM, "bright")["frames_crc32"]
    assert api.recompute(Path("dim"), Path("again"))["frames_crc32"] == record["frames_crc32"]
    with pytest.raises(ValueError, match="there are 2 levels, so none numbered 3"):
        api.reconstruct(run, ASM.model_copy(update={"at": {"level": 3}}))

    api.batch([Path("run")], ASM, Path("all"))
    made = sorted(path.parent.as_posix() for path in Path("all").rglob("result.json"))
    assert made == [f"all/run/level{n}/t0000{t}" for n in (1, 2) for t in (1, 3)]
    assert stored("all/run/level2/t00001/result.json")["frames_crc32"] == record["frames_crc32"]

    api.export("run", "run.npz")
    assert np.array_equal(np.load("run.npz")["level_0_5"][0], dim.frames)
    pixels = (
        ome_types.from_xml(Path("run/run.companion.ome").read_bytes(), validate=True)
        .images[0]
        .pixels
    )
    assert (pixels.size_t, pixels.size_z, pixels.physical_size_z) == (2, 2, 10)
    assert [channel.name for channel in pixels.channels] == ["level 1", "level 0.5"]
