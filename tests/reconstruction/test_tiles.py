"""What a tiled result says of itself, and the limits that call for tiles."""

import json
from itertools import count

import psutil
import pytest
import torch

from tests.optics_reference import record
from unlensed.reconstruction import reconstruct
from unlensed.reconstruction.core import memory_limit
from unlensed.reconstruction.core.memory_limit import limited_to, memory_limit_bytes
from unlensed.reconstruction.holography.tiles import in_tiles
from unlensed.reconstruction.result import Reconstruction, unwatched


def joined(*facts):
    """Of four tiles, each of which says what it is given."""
    turn = count()

    def method(tile, monitor):
        planes = torch.ones(2, *tile.shape)
        return Reconstruction(planes, **facts[next(turn)])

    return in_tiles(method, record("cells", [100], 256)[0], 4, unwatched)


def test_the_last_tile_counts_as_much_as_the_first():
    good = {"converged": True, "iterations": 10, "residual": 0.1, "weight": 1, "network": "a"}
    bad = good | {"converged": False, "iterations": 200, "residual": 0.7, "weight": 9, "new": "x"}
    result = joined(
        *({"report": good, "advice": ("Everywhere.", f"Up to {n} µm.")} for n in (5, 6, 7)),
        {"report": bad, "advice": ("Everywhere.", "Too thick."), "reliable": False},
    )
    report = json.loads(json.dumps(result.report))
    assert (report["converged"], report["iterations"], report["weight"]) == (False, 200, 1)
    assert report["residual"] == pytest.approx(0.13**0.5, abs=1e-5)
    assert [tile["weight"] for tile in report["each_tile"]] == [1, 1, 1, 9]
    assert (report["network"], report["each_tile"][3]["new"]) == ("a", "x")
    assert not result.reliable
    assert result.advice == (
        "Everywhere.",
        "Too thick. (In 1 of 4 tiles, at x 128–255, y 128–255.)",
        "Up to 5 µm. (In 3 of 4 tiles, here the one at x 0–127, y 0–127.)",
    )


@pytest.mark.parametrize(("last_um", "reliable"), [([100, 141], True), ([140, 100], False)])
def test_tiles_must_agree_on_the_order_of_heights(last_um, reliable):
    stacks_um = [[100, 140]] * 3 + [last_um]
    result = joined(*({"report": {"distances_um": each}} for each in stacks_um))
    assert (result.reliable, result.report["distances_um"]) == (reliable, [100, 140])


def test_each_bad_pixel_is_counted_once():
    holograms, _ = record("cells", [100], 320)
    for place in [(20, 20), (150, 155), (165, 163), (300, 30), (290, 280)]:  # two in the margins
        holograms.frames[0][place] = 0
    with limited_to(10**8):
        tiled = reconstruct(holograms, "compressive", iterations=2, device="cpu")
    assert (tiled.report["tiles"], tiled.report["stuck_pixels"]) == (4, 5)
    assert "0.1 GB that this process may take" in tiled.advice[-1]


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/", {"memory.max": "2000000"}, 2_000_000),  # Docker
        ("0::/job/step", {"job/memory.max": "3000000", "job/step/memory.max": "max"}, 3_000_000),
        ("0::/a", {"a/memory.max": "5000000", "a/memory.high": "4000000"}, 4_000_000),
        ("5:cpu:/\n4:memory:/docker/1f", {"memory/memory.limit_in_bytes": "6000000"}, 6_000_000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712"}, None),
        ("0::/", {"memory.max": "max", "other/memory.max": "1"}, None),
        (None, {}, None),
    ],
)
def test_a_container_or_a_job_sets_the_limit(membership, files, limit, tmp_path, monkeypatch):
    for name, text in (files | ({"cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory_limit, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory_limit, "_GROUPS", tmp_path)
    assert memory_limit_bytes() == (limit or psutil.virtual_memory().total)
