"""The plan, where to save it, and its progress."""

from pathlib import Path

import platformdirs
from pydantic import BaseModel, Field
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QGroupBox, QProgressBar

from unlensed.app.acquisition.engine import Progress
from unlensed.app.acquisition.spacing import Features, proposed_offsets_um, spread_for
from unlensed.app.common.fields import from_user, user_fields
from unlensed.app.runs.plan import Plan
from unlensed.app.storage.files import unused_folder
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.file_dialogs import FOLDER, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import plain_label
from unlensed.app.ui.widgets.layouts import Folded, form_layout, keeping_room, row

_USUAL = ("heights", "step", "colour", "sample")


class _Place(BaseModel):
    folder: Path = Field(title="Save in", description="Each run gets a new folder in here")


class RecordPanel(QGroupBox):
    def __init__(self, session: Session, remembered: QSettings) -> None:
        super().__init__("Record")
        self._session, self._remembered = session, remembered
        self.usual = Form(Plan, only=_USUAL)
        self.more = Form(Plan, only={field.key for field in user_fields(Plan)} - set(_USUAL))
        self.features = Form(Features)
        self.proposal = plain_label(wrap=True)
        default = platformdirs.user_documents_path() / "Unlensed"
        self.place = Form(_Place, {"folder": remembered.value("runs", str(default))})
        self.start = button(
            "Record",
            "Record the plan into a new run (Ctrl+R)",
            self._record,
            icon_name="record-circle-outline",
            primary=True,
        )
        self.cancel = button("Cancel", "Halt, and keep the frames so far", session.stop)
        self.resume = button(
            "Resume an interrupted run…", "Record the stacks that it lacks", self._resume
        )
        self.progress = QProgressBar()
        keeping_room(self.progress)
        self._layout = layout = form_layout(self)
        layout.addRow(self.usual)
        layout.addRow(self.features)
        layout.addRow(self.place)
        layout.addRow(row(self.start, self.cancel))
        layout.addRow(row(self.progress))
        layout.addRow(self.proposal)
        layout.addRow(Folded("Time-lapse, burst and more", self.more, self.resume))
        for form in (self.usual, self.more, self.features):
            form.changed.connect(self._propose)
        session.changed.connect(self._show_state)
        session.progressed.connect(self._show_progress)
        self._show_state()

    @property
    def runs_folder(self) -> Path:
        return self.place.value().folder

    def typed_folder(self) -> Path:
        """Unchecked, for dialogs to start in."""
        return Path(self.place.typed().get("folder", "")).expanduser()

    def _show_state(self) -> None:
        recording, bench = self._session.is_recording, self._session.bench
        staged = bool(bench and bench.stage and bench.profile.setup.has_heights)
        self.usual.show_only_if(staged, "heights", "step")
        self.more.show_only_if(staged, "start", "z")
        self.features.show_only_if(staged, "feature_size")
        self._propose()
        in_turn = bench and bench.profile.has_colours and not bench.profile.optics.at_once
        self.usual.show_only_if(bool(in_turn), "colour")
        for widget in (self.start, self.resume):
            widget.setEnabled(bool(self._session.bench) and not self._session.activity)
        self.cancel.setEnabled(recording)
        self.progress.setVisible(recording)
        if not recording:
            self.progress.reset()

    def _show_progress(self, progress: Progress) -> None:
        self.progress.setRange(0, progress.total)
        self.progress.setValue(progress.done)
        self.progress.setFormat(f"%v of %m, {progress.state}")

    def _typed_plan(self) -> Plan:
        bench = self._session.bench
        typed = self.usual.typed() | self.more.typed()
        if not (bench and bench.stage and bench.profile.setup.has_heights):
            typed["heights"] = 1
        try:
            return from_user(Plan, typed)
        except ValueError as error:
            worded = self.usual.point_at(str(error)) or self.more.point_at(str(error))
            raise ValueError(worded or str(error)) from None

    def _propose(self) -> None:
        text = ""
        try:
            if (bench := self._session.bench) and (
                size_um := self.features.value().feature_size_um
            ):
                offsets_um = proposed_offsets_um(self._typed_plan(), bench.profile.optics, size_um)
                listed = ", ".join(f"{each:g}" for each in offsets_um)
                text = f"Record will take heights of {listed} µm from the start."
        except ValueError as error:
            text = f"No heights: {error}."
        self.proposal.setText(text)
        self._layout.setRowVisible(self.proposal, bool(text))

    def _record(self) -> None:
        try:
            plan = self._typed_plan()
            if (bench := self._session.bench) and (
                size_um := self.features.value().feature_size_um
            ):
                plan = spread_for(plan, bench, size_um)
            folder = unused_folder(self.runs_folder, plan.sample)
        except (ValueError, OSError) as error:
            self._session.tasks.failed.emit(str(error))
            return
        if self._remembered.value("runs") != str(self.runs_folder):  # storing it waits for the disk
            self._remembered.setValue("runs", str(self.runs_folder))
        self._session.record(plan, folder)

    def _resume(self) -> None:
        start = str(self.typed_folder())
        choose(
            self,
            "The interrupted run",
            FOLDER,
            lambda paths: self._session.record(None, paths[0]),
            start,
        )
