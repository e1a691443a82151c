"""Every form's labels are for people."""

import re
from typing import get_args

import pytest

from unlensed.app.bench.profile_tables import TABLES
from unlensed.app.bench.setup import setup_models
from unlensed.app.common.fields import user_fields
from unlensed.app.common.numbers import plain_levels, plain_number
from unlensed.app.export.settings import ExportSettings
from unlensed.app.modalities.modality import modalities
from unlensed.app.runs.plan import Plan
from unlensed.app.ui.model.wording import wording_of
from unlensed.drivers.registry import Kind, driver_class, driver_names
from unlensed.reconstruction.methods import methods

TERSE = {"Quiet", "Away", "Distance", "Min", "Max", "Weight", "Bin", "Pad", "Gap", "R1", "Psf"}


def test_no_label_is_a_bare_key_or_stands_twice_and_every_unit_can_be_read():
    models = [
        *TABLES.values(),
        *setup_models().values(),
        Plan,
        ExportSettings,
        *(method.settings for method in methods().values()),
        *(modality.display.form for modality in modalities()),
        *(driver_class(kind, x).Settings for kind in get_args(Kind) for x in driver_names(kind)),
    ]
    for model in models:
        wordings = [(field, wording_of(model, field)) for field in user_fields(model)]
        labels = [wording.label for _, wording in wordings]
        assert len(set(labels)) == len(labels), model
        assert not TERSE.intersection(labels), model
        assert not [x for x in labels if re.search(r"_| (hz|um|px|db|deg)$", x)], model
        for field, wording in wordings:
            assert "--" not in wording.help, field
            if field.quantity and wording.unit:
                assert field.quantity.parse(f"2 {wording.unit}") > 0


@pytest.mark.parametrize(
    ("value", "text"),
    [(39570.2, "39570"), (9999.7, "10000"), (0.00001234, "0.00001234"), (-0.0, "0"), (1.5, "1.5")],
)
def test_numbers_have_no_exponent(value, text):
    assert plain_number(value) == text


def test_levels_are_as_precise_as_their_span_needs():
    assert plain_levels((-0.006672, 1.2573)) == ("-0.007", "1.257")
    assert plain_levels((39570.4, 65535)) == ("39570", "65535")
    assert plain_levels((0.99981, 1.00042)) == ("0.99981", "1.00042")
