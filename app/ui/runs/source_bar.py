"""The line under the pictures that says where the frames come from, and scrubs through them."""

from PySide6.QtWidgets import QHBoxLayout, QWidget

from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.runs.opened_panel import OpenedPanel
from unlensed.app.ui.runs.source_switch import SourceSwitch
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.labels import OneLine, tint
from unlensed.app.ui.widgets.theme import AMBER, GREEN, MUTED, RED


class SourceBar(QWidget):
    def __init__(self, session: Session, source: SourceSwitch, opened: OpenedPanel) -> None:
        super().__init__()
        self._session, self._source, self._timeline = session, source, opened.timeline
        self.state = OneLine()
        self.back = button("Go live", "Back to the camera (Ctrl+L)", source.go_live)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.state, self._timeline, self.back):
            layout.addWidget(widget, widget is not self.back)
        self.setFixedHeight(self.sizeHint().height())
        for signal in (session.changed, source.switched):
            signal.connect(self._show_state)
        self._show_state()

    def _show_state(self) -> None:
        session, on_bench = self._session, self._source.is_bench
        self.state.setVisible(on_bench)
        self._timeline.setVisible(not on_bench)
        self.back.setEnabled(bool(session.bench) and not (session.live or session.activity))
        if session.is_recording:
            text, colour = "● Recording", RED
        elif session.live:
            text, colour = "● Live", GREEN
        elif self._source.held_run:
            text, colour = "Paused on the frames that were just recorded", AMBER
        else:
            text, colour = ("Paused", AMBER) if session.bench else ("Not connected", MUTED)
        self.state.setText(text)
        tint(self.state, colour)
