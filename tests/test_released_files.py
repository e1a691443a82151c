"""What each release wrote still opens."""

import numpy as np
import pytest
import tifffile

from tests.helpers import ROOT, run_command
from unlensed.app.storage.profiles import load_profile
from unlensed.app.storage.recording import Recording


@pytest.fixture(params=sorted((ROOT / "tests" / "released").iterdir()), ids=lambda path: path.name)
def release(request):
    return request.param


def test_the_profile_and_the_run(release):
    assert load_profile(release / "bench.toml") == load_profile("simulated")
    run = Recording(release / "run")
    holograms = run.holograms()
    assert (holograms.distances_um, holograms.shape) == ([800, 850], (48, 64))
    assert (run.manifest.plan.sample, holograms.dark.shape) == ("cells", (48, 64))


def test_the_result_is_exported_and_computed_again(release, tmp_path):
    old = tifffile.imread(release / "result" / "phase.ome.tif")
    assert run_command("export", release / "result", "-o", tmp_path / "a.npz") == 0
    assert np.array_equal(np.load(tmp_path / "a.npz")["phase"], old)
    assert run_command("reconstruct", release / "result", "-o", tmp_path / "again") == 0
    assert tifffile.imread(tmp_path / "again" / "phase.ome.tif") == pytest.approx(old, abs=0.02)
