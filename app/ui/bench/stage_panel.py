"""Position, jog, go-to and home."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QGroupBox

from unlensed.app.common.quantities import LENGTH
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.widgets.controls import QuantityEntry, button, confirm
from unlensed.app.ui.widgets.labels import plain_label, short_label, tint
from unlensed.app.ui.widgets.layouts import form_layout, row
from unlensed.app.ui.widgets.theme import ACCENT
from unlensed.drivers.stage.guard import GuardedStage

_HOME_QUESTION = (
    "No limit guards the stage while it homes. Go on only if homing moves the sample away from "
    "the sensor."
)


class StagePanel(QGroupBox):
    def __init__(self, session: Session) -> None:
        super().__init__("Stage")
        self._session = session
        self.position, self.doubt = plain_label(), plain_label(wrap=True)
        tint(self.doubt, ACCENT)
        self.step = QuantityEntry(LENGTH, "The length of a jog", 10, "µm")
        self.target = QuantityEntry(LENGTH, "The z to go to", unit="µm")
        self.actual = QuantityEntry(LENGTH, "Where it really is, as the limits count z", unit="µm")
        self.nearer = button("Nearer", "Jog towards the sensor", lambda: self._jog(-1))
        self.further = button("Further", "Jog away from the sensor", lambda: self._jog(1))
        self.go = button(
            "Go", "Move to this z", lambda: self._with(self.target, GuardedStage.move_to)
        )
        self.home = button("Home…", "Find the stage's zero", self._home)
        self.vouch = button(
            "Confirm",
            "Vouch for this position",
            lambda: self._with(self.actual, GuardedStage.confirm_position),
        )
        self._layout = layout = form_layout(self)
        self._confirmation = row(self.actual, self.vouch)
        layout.addRow(self.position)
        layout.addRow(self.doubt)
        layout.addRow(short_label("It is at"), self._confirmation)
        layout.addRow(short_label("Jog"), row(self.step, self.nearer, self.further))
        layout.addRow(short_label("Go to"), row(self.target, self.go, self.home))
        for narrow in (buttons := (self.nearer, self.further, self.go, self.home)):
            narrow.setFixedWidth(max(each.sizeHint().width() for each in buttons))
        timer = QTimer(self, interval=100)
        timer.timeout.connect(self._show_state)
        timer.start()
        session.changed.connect(self._show_state)
        self._show_state()

    def _show_state(self) -> None:
        bench = self._session.bench
        state = bench.stage.state if bench and bench.stage else None
        self.setEnabled(bool(state) and not self._session.activity)
        for widget in (self.doubt, self._confirmation):
            self._layout.setRowVisible(widget, bool(state and state.doubt))
        by_hand = bool(bench and bench.stage and bench.stage.info.by_hand)
        self.home.setVisible(not by_hand)
        if not (bench and state):
            self.position.setText("No stage")
        elif state.doubt and by_hand:
            self.position.setText("The stage is turned by hand")
            self.doubt.setText("Read its scale, and confirm where it is.")
        elif state.doubt:
            self.position.setText(f"The controller reads z = {state.z_um:.1f} µm")
            self.doubt.setText(f"Locked, as {state.doubt}. Home it, or confirm where it is.")
        else:
            doing = (
                "moving"
                if state.moving
                else f"{bench.profile.distance_at(state.z_um):.0f} µm from the sensor"
            )
            self.position.setText(f"z = {state.z_um:.1f} µm, {doing}")

    def _with(self, entry: QuantityEntry, action: Callable[[GuardedStage, float], object]) -> None:
        try:
            value = entry.value()
        except ValueError as error:
            self._session.tasks.failed.emit(str(error))
        else:
            self._session.move(lambda stage: action(stage, value))
            self.actual.clear()  # true only until the next move

    def _jog(self, away: int) -> None:
        self._with(
            self.step, lambda stage, step_um: stage.jog(away * stage.limits.sign * abs(step_um))
        )

    def _home(self) -> None:
        def answered(yes: bool) -> None:
            if yes:
                self._session.move(lambda stage: stage.home(goes_away_from_sensor=True))

        confirm(self, _HOME_QUESTION, answered)
