"""Record proposes the heights for a size of feature."""

import numpy as np
import pytest

from tests.helpers import profile, run_command
from tests.optics_reference import OPTICS
from unlensed.app import api
from unlensed.app.acquisition.spacing import proposed_offsets_um
from unlensed.app.bench.bench import Bench


@pytest.mark.parametrize("heights", [2, 3, 6, 12])
@pytest.mark.parametrize("size_um", [1, 12, 30, 100])
def test_they_are_whole_steps_that_reach_far_enough(heights, size_um):
    offsets_um = np.array(proposed_offsets_um(api.Plan(heights=heights), OPTICS, size_um))
    assert (len(offsets_um), offsets_um[0], (offsets_um % 10).max()) == (heights, 0, 0)
    assert np.diff(offsets_um).min() >= 10
    # A feature is half a period, whose phase must turn by 0.15 rad from the first to the last.
    needed_um = 0.15 * (2 * size_um) ** 2 / (np.pi * 0.532)
    assert needed_um <= offsets_um[-1] <= max(needed_um + 10, 10 * (heights - 1))


def test_they_lead_away_from_the_sensor_and_move_nothing():
    with Bench(profile(limits={"away": "-z", "min": "-2mm", "max": "100um"})) as bench:
        plan = api.spread_for(api.Plan(heights=3, start_um=-20, sample="a"), bench, 30)
        assert (plan.z_um, plan.sample, bench.stage.state.z_um) == ((-20, -30, -350), "a", 0)


def test_the_command_records_them_within_the_limits(capsys):
    record = "record", "--bench", "simulated", "--roi", "64x64", "--feature-size"
    assert run_command(*record, "30um", "-o", "run") == 0
    assert "z = 0, 10, 20, 60, 140, 330 µm" in capsys.readouterr().out
    assert api.open_run("run").holograms().distances_um == [800, 810, 820, 860, 940, 1130]
    assert run_command(*record, "200um", "-o", "far") == 1
    assert "beyond the limits" in capsys.readouterr().err
