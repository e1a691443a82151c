"""The manual's examples, run as they stand."""

import re
import shlex
import tomllib

import pytest

from tests.helpers import ROOT, run_command
from unlensed.app.bench.profile_tables import profile_from_tables


def blocks(page, language):
    found = re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL
    )
    assert found
    return found


@pytest.mark.parametrize(
    "page",
    [
        "recording.md",
        "holography.md",
        "fza.md",
        "training.md",
        "commands.md",
        "figures.md",
        "tutorial-simulated.md",
    ],
)
def test_commands(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        assert run_command(*shlex.split(line)[1:]) == 0, line


def test_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("commands.md", "python")), names := {})
    assert names["values_nm"].max() == pytest.approx(532 / 6.283, rel=0.1)


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for file, heading in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if heading:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert heading in [each.replace(" ", "-") for each in headings], (page, heading)


def test_profiles(tmp_path):
    whole, own_stage = map(tomllib.loads, blocks("hardware.md", "toml"))
    assert profile_from_tables(whole, tmp_path).stage.driver == "grbl"
    assert profile_from_tables(whole | own_stage, tmp_path).stage.settings("stage").unit_um == 0.5
    (fza,) = map(tomllib.loads, blocks("fza.md", "toml"))
    assert (
        profile_from_tables(whole | fza | {"optics": {"pitch": "3.8um"}}, tmp_path).setup.bin == 3
    )
