"""The forms of the set-up, by its steps, and the profile that they state."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field
from PySide6.QtWidgets import (
    QCheckBox,
    QWidget,
)

from unlensed.app.bench.profile import Profile
from unlensed.app.bench.profile_tables import TABLES, profile_from_tables, profile_to_tables
from unlensed.app.bench.setup import setup_models
from unlensed.app.common.quantities import LENGTH
from unlensed.app.ui.dialogs.device_page import DevicePage, Drivers
from unlensed.app.ui.model.scene import PLACEHOLDER_DISTANCE_UM
from unlensed.app.ui.model.wording import OPTICS_FOLDS, SETUP_FOLDS
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import plain_label, tint
from unlensed.app.ui.widgets.layouts import Folded
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.ui.widgets.theme import AMBER
from unlensed.resources.settings import Settings

_DISTANCE = "distance_at_zero"
_BY_HAND = (
    "You will be asked to set each height by hand. The first request is a run-up, a little nearer "
    "the sensor, where no frame is taken. Coming to every height from that side takes up the "
    "screw's play."
)
_MADE_UP = "These values are still the simulated bench's. Check each against your own."


class _Name(Settings):
    name: str = Field("My bench", title="Name of the bench", description="It is stored with runs")


class _Standing(Settings):
    now_at_um: float | None = Field(
        None, title="The stage is now at z", description="Counted as the safe limits are"
    )


@dataclass(frozen=True)
class SetupStep:
    title: str
    purpose: str
    lit: tuple[str, ...]
    """The parts of the drawing that it is about."""
    contents: list[QWidget]


class BenchForms:
    def __init__(self, path: Path) -> None:
        """`path` is where the profile is to be saved."""
        self._path, self._setups = path, setup_models()
        self.pages: dict[str, DevicePage] = {}
        self.forms: dict[str, Form[Any]] = {}
        self.unchecked = set[str]()
        """The steps whose values came from a simulated bench, until the user has seen them."""

    def build(
        self,
        profile: Profile | None,
        drivers: Drivers,
        tasks: Tasks,
        search: QWidget,
        autofocus: QWidget,
    ) -> Iterator[None]:
        """Make them, with pauses for the event loop. The two buttons are put on their steps."""
        tables = profile_to_tables(profile) if profile else {}
        for kind, names in drivers.items():
            yield
            self.pages[kind] = DevicePage(kind, names, tables.get(kind, {}), tasks)
        yield from self._make_forms(tables)
        self._was_simulated = self._is_simulated
        self._made_up = {key: _warning(_MADE_UP) for key in ("optics", "distance", *self._setups)}
        self.by_hand = _warning(_BY_HAND)
        self.is_of = {name: QCheckBox(setup.offer) for name, setup in self._setups.items()}
        """For each modality with a table, whether this is a bench of it."""
        for name, box in self.is_of.items():
            box.setChecked(name in tables)
        self.steps = self._make_steps(search, autofocus)
        self.pages["stage"].driver_changed.connect(self._stage_changed)
        self.pages["camera"].driver_changed.connect(self._camera_changed)

    @property
    def steps_to_take(self) -> list[str]:
        return list(filter(self.applies, self.steps))

    @property
    def _is_simulated(self) -> bool:
        return (self.pages["camera"].name or "").startswith("simulated")

    def profile(self) -> Profile:
        return profile_from_tables(self._tables(), self._path.parent)

    def take_distance(self, at_zero_um: float) -> None:
        self.forms["distance"].fill(_DISTANCE, LENGTH.format(at_zero_um))
        self._made_up["distance"].hide()

    def show_fields(self) -> None:
        """Only those that the chosen stage and modality have a use for."""
        unused = set[str]()
        for name, box in self.is_of.items():
            self.forms[name].setVisible(box.isChecked())
            unused.update(self._setups[name].unused_optics if box.isChecked() else ())
        for form in (self.forms["optics"], self.forms["distance"]):
            for key in form.editors:
                form.show_only_if(key not in unused, key)
        stage = self.pages["stage"].name
        self.by_hand.setVisible(stage == "manual")
        self.forms["limits"].show_only_if(stage != "manual", "tolerance", "top_speed")
        self.standing.setVisible(bool(stage))

    def _make_forms(self, tables: dict[str, Any]) -> Iterator[None]:
        optics = dict(tables.get("optics", {}))
        at_zero = {_DISTANCE: optics.pop(_DISTANCE, None)}
        models = {key: model for key, model in (TABLES | self._setups).items() if key != "optics"}
        for key, model in models.items():
            self.forms[key] = Form(model, tables.get(key), folds=SETUP_FOLDS, in_slices=True)
        self.forms["optics"] = Form(
            TABLES["optics"], optics, without=[_DISTANCE], folds=OPTICS_FOLDS, in_slices=True
        )
        for form in self.forms.values():
            yield from form.building
        self.forms["distance"] = Form(TABLES["optics"], at_zero, only=[_DISTANCE])
        self.name = Form(_Name, {"name": tables.get("name")} if self._path.exists() else {})
        self.standing = Form(_Standing)

    def _make_steps(self, search: QWidget, autofocus: QWidget) -> dict[str, SetupStep]:
        forms, pages, made_up = self.forms, self.pages, self._made_up
        capture = Folded("Exposure and region to start with", forms["capture"])
        return {
            "camera": SetupStep(
                "Camera",
                "Choose the camera, or let the program find it. Test takes one frame.",
                ("camera",),
                [self.name, pages["camera"], search, capture],
            ),
            "stage": SetupStep(
                "Stage",
                "A stage changes the gap between sample and sensor. With frames at several "
                "heights, phase comes without its twin image.",
                ("stage",),
                [pages["stage"], self.by_hand],
            ),
            "limits": SetupStep(
                "Safe limits",
                "The stage makes no move until both limits are set. Leave a clear gap between "
                "sample and sensor at the nearer one.",
                ("limits",),
                [forms["limits"]],
            ),
            "light": SetupStep(
                "Light",
                "Only for a source that the program should switch, as for dark frames or colour.",
                ("light",),
                [pages["light"]],
            ),
            **{
                name: SetupStep(
                    setup.title or name,
                    "For holograms, leave this unticked and go on.",
                    ("sample",),
                    [self.is_of[name], made_up[name], forms[name]],
                )
                for name, setup in self._setups.items()
            },
            "optics": SetupStep(
                "Optics",
                "Every length in a result rests on these. The pixel size is in the sensor's data "
                "sheet.",
                ("light", "camera"),
                [made_up["optics"], forms["optics"]],
            ),
            "distance": SetupStep(
                "Distance",
                "Put in a thin sample with fine detail, such as beads or a chart, and let "
                "autofocus find the distance. A rough value will do, as you can refocus later.",
                ("distance",),
                [made_up["distance"], forms["distance"], self.standing, autofocus],
            ),
        }

    def _tables(self) -> dict[str, Any]:
        tables: dict[str, Any] = {key: form.typed() for key, form in self.forms.items()}
        tables["optics"] |= tables.pop("distance")
        tables["name"] = self.name.value().name
        tables |= {kind: table for kind, page in self.pages.items() if (table := page.table())}
        if "stage" not in tables:
            del tables["limits"]
        for name, box in self.is_of.items():
            if not box.isChecked():
                del tables[name]
        return tables

    def trial_profile(self, *, with_optics: bool) -> Profile:
        """Enough to connect. With no limits it cannot move, and the distance does not matter."""
        tables = self._tables()
        distance = {_DISTANCE: LENGTH.format(PLACEHOLDER_DISTANCE_UM)}
        for_now = {} if with_optics else {"wavelength": "532nm", "pitch": "1um"}
        if "wavelengths" in tables["optics"]:
            for_now.pop("wavelength", None)
        tables["optics"] = distance | for_now | tables["optics"]
        if "limits" in tables:
            limits = {key: x for key, x in tables["limits"].items() if key not in ("min", "max")}
            tables["limits"] = limits if with_optics else {"away": "+z"} | limits
        return profile_from_tables(tables, self._path.parent)

    def applies(self, step: str) -> bool:
        if step == "distance":
            return bool(self.forms["distance"].keys_on_show)
        return step != "limits" or bool(self.pages["stage"].name)

    def _forms_of(self, step: str) -> list[Form[Any]]:
        if step in self.is_of and not self.is_of[step].isChecked():
            return []
        own = self.pages[step].form if step in self.pages else self.forms[step]
        more = {"camera": [self.forms["capture"]], "distance": [self.standing]}.get(step, [])
        return [*filter(None, [own]), *more]

    def _stage_changed(self) -> None:
        """What was right for one stage is not for another, and a wrong limit is dangerous."""
        self.forms["limits"].fill_all({})

    def _camera_changed(self) -> None:
        self.forms["capture"].fill_all({})
        if self._was_simulated and not self._is_simulated:
            # The optics stay, but must not pass unseen for those of a real bench.
            self._was_simulated = False
            for step, label in self._made_up.items():
                if any(form.typed() for form in self._forms_of(step)):
                    self.unchecked.add(step)
                    label.show()
            if self.name.value().name.startswith("Simulated"):
                self.name.fill_all({})
            for page in (self.pages["stage"], self.pages["light"]):
                if page.name == "simulated":
                    page.choose(None)

    def point_at(self, message: str, steps: list[str]) -> tuple[str | None, str]:
        """Show a fault at its fields, if it is about one of these steps. Returns which."""
        table, text = "", message
        if named := re.match(r"\[(\w+)\] (.*)", message):
            table, text = named.groups()
        about = {"capture": ["camera"], "optics": ["optics", "distance"]}.get(table, [table])
        steps = [step for step in steps if step in about or not table]
        for step in steps:
            for form in self._forms_of(step):
                if worded := form.point_at(text, by_words=bool(table) or step == "limits"):
                    return step, worded
        return (about[0], text) if about[0] in steps and "missing" not in text else (None, message)


def _warning(text: str) -> QWidget:
    label = plain_label(text, wrap=True)
    tint(label, AMBER)
    label.hide()
    return label
