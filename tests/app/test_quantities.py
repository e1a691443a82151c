import pytest
from hypothesis import given
from hypothesis import strategies as st

from unlensed.app.common.quantities import DURATION, LENGTH


@pytest.mark.parametrize(
    "typed",
    [
        "1.3um",
        "1.30µm",
        "1.3 μm",
        " 1300 nm ",
        "1,30um",
        "0.0013mm",
        "1.3e-6m",
        "1.3\u00a0UM",
        "１.３ｕｍ",
        "+1.3 microns",
    ],
)
def test_spellings_of_one_length(typed):
    assert LENGTH.parse(typed) == 1.3


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("532", "no unit"),
        (532, "no unit"),
        ("1,300um", "ambiguous"),
        ("5 ms", "cannot read"),
        ("nan um", "cannot read"),
        ("1e999um", "too large"),
        ("1.2.3um", "cannot read"),
        ("", "type a value"),
    ],
)
def test_what_is_no_length(typed, message):
    with pytest.raises(ValueError, match=message):
        LENGTH.parse(typed)


@pytest.mark.parametrize(
    "typed", ["300um,375um", "300 µm, 0.375 mm", "300um;375um;", "300um 0,375mm"]
)
def test_spellings_of_one_list(typed):
    assert LENGTH.parse_list(typed) == (300, 375)


@pytest.mark.parametrize("typed", ["300,375um", "30,40um", "300, 375um"])
def test_a_list_with_one_unit_is_not_read_as_a_decimal(typed):
    with pytest.raises(ValueError, match="ambiguous"):
        LENGTH.parse_list(typed)


@given(st.floats(-1e9, 1e9), st.sampled_from([LENGTH, DURATION]))
def test_what_is_shown_reads_back(value, quantity):
    assert quantity.parse(quantity.format(value)) == pytest.approx(value, rel=1e-9, abs=1e-300)
