"""An opened run or set of image files: scrubbing through it, and replaying it."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel
from PySide6.QtCore import QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QGroupBox

from unlensed.app.common.fields import user_fields
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.opening import open_frames
from unlensed.app.modalities.modality import Modality, modalities, modality_named
from unlensed.app.processing.request import Request
from unlensed.app.runs.shots import TIME
from unlensed.app.ui.model.opened import describe, read_scene, request_from
from unlensed.app.ui.model.scene import Scene
from unlensed.app.ui.model.view_model import ViewModel
from unlensed.app.ui.widgets.controls import Folded, Scrubber, button, form_layout, plain_label, row
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.drivers.image_files.names import in_value_order
from unlensed.reconstruction.optics import Optics

_CHOSEN_BY_SCRUBBERS = {"time_point", "position", "channel"}
_REPLAY_MS = 20, 500, 200  # between frames: at least, at most, and for files


class OpenedPanel(QGroupBox):
    scene_ready = Signal(object)
    opened = Signal(object, bool)
    """A scene of new frames, and whether their distance is known."""
    incomplete = Signal(str)
    """New files cannot be shown until the user has said this about them."""
    closed = Signal()

    def __init__(self, model: ViewModel, tasks: Tasks) -> None:
        super().__init__("Opened")
        self._model, self._tasks, self._reading = model, tasks, False
        self._wanted: bool | None = None
        """Whether a read that is waiting is of new frames. None if there is none."""
        self.frames: Frames | None = None
        self._scene: Scene | None = None
        self.about, self.kind = plain_label(wrap=True), QComboBox()
        for modality in modalities():
            self.kind.addItem(modality.display.files_are or modality.data.noun, modality.name)
        self.axes: dict[str, Scrubber] = {}
        """For the frames' other axes, such as their positions."""
        self.time_point = Scrubber("Page Up and Page Down")
        self.frame = Scrubber("A height, a phase or a colour")
        self.replay = button("Replay", "Show the frames in turn, as the camera did", self._advance)
        self.replay.setCheckable(True)
        self.replay.toggled.connect(lambda on: self.replay.setText("Pause" if on else "Replay"))
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._advance)
        self.forms = {each.name: _form(each.display.form) for each in modalities()}
        self._geometry = Folded("Geometry", *self.forms.values())
        self._layout = layout = form_layout(self)
        layout.addRow(self.about)
        layout.addRow("They are", self.kind)
        layout.addRow("Time point", self.time_point)
        layout.addRow("Frame", self.frame)
        layout.addRow(
            row(self.replay, button("Back to the camera", "Go live (Ctrl+L)", self.closed.emit))
        )
        layout.addRow(self._geometry)
        self.time_point.valueChanged.connect(lambda: self._read(anew=False))
        self.frame.valueChanged.connect(self._choose_frame)
        for signal in (*(x.changed for x in self.forms.values()), self.kind.currentIndexChanged):
            signal.connect(lambda: self._read(anew=True))

    @property
    def modality(self) -> Modality[Any]:
        return modality_named(self.kind.currentData())

    def request(self) -> Request:
        """Raises a `ValueError` that names the field."""
        scrubbers = {TIME: self.time_point, **self.axes}
        index = {axis: scrubber.value() - 1 for axis, scrubber in scrubbers.items()}
        return request_from(self.forms[self.modality.name].typed(), index)

    def open(self, paths: list[Path], fallback: Optics | None) -> None:
        """Open a run or files. Files keep the optics last typed, or else start from `fallback`."""
        ordered = in_value_order(paths)

        def adopt(frames: Frames) -> None:
            self.frames, self._scene = frames, None
            self.stop_replay()
            with (
                QSignalBlocker(self.kind),
                QSignalBlocker(self.time_point),
                QSignalBlocker(self.frame),
            ):
                if frames.profile:
                    self.kind.setCurrentIndex(self.kind.findData(frames.profile.setup.modality))
                for scrubber, most in ((self.time_point, frames.time_points), (self.frame, 1)):
                    scrubber.setMaximum(most)
                    scrubber.setValue(1)
                self.time_point.setValue(frames.usable[0] + 1)
            self._offer_axes(frames)
            self._fill_forms(frames, fallback)
            self.about.setText(describe(frames))
            self._layout.setRowVisible(self.kind, not frames.profile)
            self._layout.setRowVisible(self.time_point, frames.time_points > 1)
            self._geometry.set_open(not frames.profile)
            self._read(anew=True)

        self._tasks.run(lambda: open_frames(*ordered), adopt)

    def stop_replay(self) -> None:
        self.replay.setChecked(False)

    def _offer_axes(self, frames: Frames) -> None:
        while self.axes:
            self._layout.removeRow(self.axes.popitem()[1])
        for axis in frames.locate({}, self.modality.together):
            if axis != TIME and frames.sizes[axis] > 1:
                self.axes[axis] = scrubber = Scrubber(", ".join(frames.labels.get(axis, ())))
                scrubber.setMaximum(frames.sizes[axis])
                scrubber.valueChanged.connect(lambda: self._read(anew=False))
                self._layout.insertRow(self._layout.rowCount() - 3, axis.capitalize(), scrubber)

    def _fill_forms(self, frames: Frames, fallback: Optics | None) -> None:
        stack = frames.stack({TIME: frames.usable[0]})
        for name, form in self.forms.items():
            if (
                typed := modality_named(name).display.prefill(stack, form.typed(), fallback)
            ) is not None:
                form.fill_all(typed)
            hidden = modality_named(name).display.fixed_by_a_run
            form.show_only_if(not (stack.profile and name == self.modality.name), *hidden)

    def _read(self, *, anew: bool) -> None:
        """One read at a time, so that scrubbing skips what it has passed."""
        modality = self.modality
        for name, form in self.forms.items():
            form.setVisible(name == modality.name)
        self._wanted = anew or bool(self._wanted)
        if self._reading or not (frames := self.frames):
            return
        anew = self._wanted or not self._scene
        self._wanted = None
        index = self.frame.value() - 1

        def settled(then: Any) -> None:
            self._reading = False
            if self._wanted is None or not anew:
                then()
            if self._wanted is not None:
                self._read(anew=anew)

        def show(scene: Scene, count: int, known: bool) -> None:
            if frames is not self.frames or (self._model.shows_bench and not anew):
                return
            self._scene = scene
            with QSignalBlocker(self.frame):
                self.frame.setMaximum(count)
            self._layout.setRowVisible(self.frame, count > 1)
            self.replay.setEnabled(count > 1 or frames.time_points > 1)
            if anew:
                self.opened.emit(scene, known)
            else:
                self.scene_ready.emit(scene)
            self._wait_for_next()

        def fail(message: str) -> None:
            self.stop_replay()
            self.incomplete.emit(message.replace("--", ""))

        try:
            request = self.request()
        except ValueError as error:
            fail(str(error))
            return
        self._reading = True
        self._tasks.run(
            lambda: read_scene(frames, request, modality, index),
            lambda read: settled(lambda: show(*read)),
            failed=lambda message: settled(lambda: fail(message)),
        )

    def _choose_frame(self) -> None:
        if self._scene and self._scene.stacked and not self._reading:
            self._scene = self._scene.at_frame(self.frame.value() - 1)
            self.scene_ready.emit(self._scene)
            self._wait_for_next()
        else:
            self._read(anew=False)

    def _wait_for_next(self) -> None:
        """As long as the camera did, within reason."""
        if self.replay.isChecked() and self.frames:
            gap_s = self.frames.gap_after_s(self.time_point.value() - 1, self.frame.value() - 1)
            least, most, usual = _REPLAY_MS
            self._timer.start(
                usual if gap_s is None else min(max(round(1000 * gap_s), least), most)
            )

    def _advance(self) -> None:
        if not (self.replay.isChecked() and (frames := self.frames)):
            return
        if self.frame.value() < self.frame.maximum():
            self.frame.setValue(self.frame.value() + 1)
            return
        with QSignalBlocker(self.frame), QSignalBlocker(self.time_point):
            self.frame.setValue(1)
            now, count = self.time_point.value(), frames.time_points
            later = ((now + step) % count for step in range(count))
            self.time_point.setValue(next(filter(frames.has_frames, later)) + 1)
        self._read(anew=False)


def _form(model: type[BaseModel]) -> Form[Any]:
    return Form(model, only={field.key for field in user_fields(model)} - _CHOSEN_BY_SCRUBBERS)
