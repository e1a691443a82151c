"""Which bench is in use, and the choice of another."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGroupBox, QWidget

from unlensed.app.bench.profile import Profile
from unlensed.app.bench.profile_files import BUILT_IN, own_profile_path
from unlensed.app.common.quantities import LENGTH
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.widgets.bench_drawing import BenchDrawing
from unlensed.app.ui.widgets.controls import Choice
from unlensed.app.ui.widgets.layouts import form_layout

_SIMULATED = {
    "": "USAF chart",
    "cells": "clear cells",
    "fine": "bars finer than a pixel",
    "pinhole": "cells under a pinhole",
    "led": "cells under an LED",
    "colour": "stained slide, in three colours",
    "bayer": "stained slide, on a colour sensor",
    "culture": "growing cells",
    "fza": "zone plates",
    "fza-flawed": "zone plates, with a real rig's flaws",
}


class BenchPanel(QGroupBox):
    chosen = Signal(object)
    """A profile's file or a built-in name. None is the user's own."""

    def __init__(self, session: Session) -> None:
        super().__init__("Bench")
        self._session = session
        self._shown: object = ()
        self.benches = Choice("Your own bench, or a simulated one to try things on")
        self.benches.setMaxVisibleItems(20)
        self.drawing = BenchDrawing()
        self._layout = form_layout(self)
        self._layout.addRow(self.benches)
        self._layout.addRow(self.drawing)
        self.benches.activated.connect(lambda: self.chosen.emit(self.benches.currentData()))
        session.changed.connect(self._show_state)
        self._show_state()

    def add_buttons(self, buttons: QWidget) -> None:
        self._layout.addRow(buttons)

    def _show_state(self) -> None:
        session = self._session
        self.benches.setEnabled(not session.activity)
        if self._shown == (shown := (session.profile, session.bench_name)):
            return
        self._shown, own, name = shown, own_profile_path(), session.bench_name
        name = str(name or (own if own.exists() else BUILT_IN[0]))
        self.benches.clear()
        if own.exists():
            self.benches.addItem("My bench", str(own))
        for each in BUILT_IN:
            what = each.removeprefix("simulated").strip("-")
            self.benches.addItem(f"Simulated: {_SIMULATED.get(what, what.replace('-', ' '))}", each)
        if self.benches.findData(name) < 0:
            self.benches.addItem(session.profile.name if session.profile else name, name)
        self.benches.setCurrentIndex(self.benches.findData(name))
        self.drawing.show_parts(_labels(session.profile) if session.profile else {})


def _labels(profile: Profile) -> dict[str, str]:
    optics, limits, length = profile.optics, profile.limits, LENGTH.format
    labels = {"camera": f"Camera: {length(optics.pitch_um)} pixels"}
    if profile.setup.has_heights:
        at_zero = " at z = 0" if profile.stage else ""
        labels["light"], labels["sample"] = f"Light: {length(optics.wavelength_um)}", "Sample"
        labels["distance"] = f"{length(optics.distance_at_zero_um)}{at_zero}"
    else:
        away_um = profile.setup.object_distance_um()
        labels["light"] = f"Object, {length(away_um, 4)} away" if away_um else "Object"
        labels["sample"] = "Mask"
    if profile.stage and limits:
        labels["stage"] = f"Stage: {profile.stage.driver}"
        labels["limits"] = "No limits yet, so no moves"
        if limits.min_um is not None and limits.max_um is not None:
            labels["limits"] = f"z from {length(limits.min_um)} to {length(limits.max_um)}"
    return labels
