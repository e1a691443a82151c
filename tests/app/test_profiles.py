import pytest

from unlensed.app.bench.profile_files import load_profile, own_profile_path, save_profile

TEXT = """\
format_version = 1
name = "Lab 2"

[optics]
wavelength = "532nm"  # measured in March
pitch = "1.34um"
distance_at_zero = "800um"

[camera]
driver = "genicam"
serial_number = "4711"

[capture]
exposure = "10ms"
region = "1024x1024"

[stage]
driver = "grbl"
port = "COM3"

[limits]
away = "+z"
min = "-500um"
max = "2mm"
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "bench.toml").write_bytes(text.encode(encoding))
        return load_profile(tmp_path / "bench.toml")

    return load


def test_a_profile_is_read(load):
    profile = load(TEXT)
    assert (profile.optics.wavelength_um, profile.capture.exposure_s, profile.limits.max_um) == (
        0.532,
        0.01,
        2000,
    )
    assert (profile.stage.settings("stage").baud, profile.distance_at(100), profile.simulated) == (
        115200,
        900,
        False,
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("format_version", "\ufeffformat_version"),
        ("format_version = 1\n", ""),
        ('"1.34um"', '" 1,34 µm "'),
        ('pitch = "1.34um"', "pitch_um = 1.34"),
        ("distance_at_zero", "Distance-At-Zero"),
        ("[stage]", "[Stage]"),
        ('"grbl"', '"GRBL"'),
        ('"4711"', "4711"),
        ('"+z"', '"+Z"'),
        ("1024x1024", "1024 × 1024"),
    ],
)
def test_as_people_save_it(load, old, new):
    assert load(TEXT.replace(old, new)) == load(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "wavelength",
            "wavelenght",
            r"\[optics\] unknown key 'wavelenght'; did you mean 'wavelength'",
        ),
        ("[limits]", "[limit]", "did you mean 'limits'"),
        ("port", "prot", r"\[stage\] unknown key 'prot'"),
        ('"532nm"', "532", "wavelength: 532 has no unit"),
        ('"532nm"', "532nm", "line 5.*wavelength = 532nm.*quotes"),
        ('"grbl"', '"gbrl"', "unknown stage driver 'gbrl'"),
        ('away = "+z"\n', "", r"\[limits\] away is missing"),
        ('"-500um"', '"-900um"', "would touch the sensor"),
        ('"+z"', '"-z"', "would touch the sensor"),
        ('"2mm"', '"-2mm"', "min must be below max"),
        ("format_version = 1", "format_version = 2", "newer Unlensed"),
        ('serial_number = "4711"', r'producer = "C:\tools\new.cti"', "single quotes"),
    ],
)
def test_a_mistake_is_named(load, old, new, message):
    with pytest.raises(ValueError, match=message):
        load(TEXT.replace(old, new))


def test_another_encoding_is_named(load):
    with pytest.raises(ValueError, match="save it as UTF-8"):
        load(TEXT, "utf-16")


def test_saving_keeps_comments_and_a_copy(load, tmp_path):
    profile = load(TEXT).model_copy(update={"name": 'The "new" \\ 台'})
    save_profile(profile, tmp_path / "bench.toml")
    assert load_profile(tmp_path / "bench.toml") == profile
    assert "# measured in March" in (tmp_path / "bench.toml").read_text("utf-8")
    assert (tmp_path / "bench.bak").read_text("utf-8") == TEXT


def test_the_simulated_bench_is_the_default_until_one_is_saved(load):
    assert load_profile().simulated
    save_profile(load(TEXT), own_profile_path())
    assert load_profile().name == "Lab 2"
    assert load_profile("simulated").simulated
