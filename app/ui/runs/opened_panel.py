"""An opened run, result or set of files: scrubbing through it, and replaying it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from PySide6.QtCore import QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QGroupBox, QLineEdit

from unlensed.app.common.fields import user_fields
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.opening import open_frames
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.display import Typed
from unlensed.app.modalities.modality import Modality, modalities, modality_named
from unlensed.app.processing.request import Request
from unlensed.app.processing.results import SavedResult
from unlensed.app.runs.shots import TIME
from unlensed.app.ui.model.opened import describe, in_words, read_scene, request_from
from unlensed.app.ui.model.saved import about_result, read_saved, result_folders
from unlensed.app.ui.model.scene import Scene
from unlensed.app.ui.model.view_model import ViewModel
from unlensed.app.ui.model.wording import OPTICS_FOLDS
from unlensed.app.ui.widgets.controls import Choice, Scrubber, button
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import field_label, plain_label
from unlensed.app.ui.widgets.layouts import Folded, form_layout, row
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.names import in_value_order
from unlensed.drivers.image_files.planes import NeedsOption
from unlensed.drivers.image_files.reading import AS_STATED, Reading

_CHOSEN_BY_SCRUBBERS = {"time_point", "position"}
_READING_KEYS = Reading.model_fields.keys() - _CHOSEN_BY_SCRUBBERS
_REPLAY_MS = 20, 500, 200  # between frames: at least, at most, and for files


class OpenedPanel(QGroupBox):
    scene_ready = Signal(object)
    opened = Signal(object, bool)
    """A scene of new frames, and whether their distance is known."""
    incomplete = Signal(str)
    """New files cannot be shown until the user has said this about them."""
    opening = Signal()
    """Other files have been found, and are being read."""

    def __init__(self, model: ViewModel, tasks: Tasks) -> None:
        super().__init__("Opened")
        self._model, self._tasks, self._reading = model, tasks, False
        self._wanted: bool | None = None
        """Whether a read that is waiting is of new frames. None if there is none."""
        self.frames: Frames | None = None
        self.paths: list[Path] = []
        self.results: list[Path] = []
        """The folder of each time point, if it is saved results that are open."""
        self._inputs: list[Path] = []
        """Those of the result on show."""
        self._how: tuple[Reading, Intent] | None = None
        """How `frames` were opened."""
        self._sizes: Mapping[str, int] = {}
        self._shape: tuple[int, int] | None = None
        self._stated: dict[str, Typed] = {}
        """What the frames put into each form."""
        self._scene: Scene | None = None
        self.about, self.kind = plain_label(wrap=True), Choice()
        for modality in modalities():
            self.kind.addItem(modality.display.files_are or modality.data.noun, modality.name)
        self.axes: dict[str, Scrubber] = {}
        """For the frames' other axes, such as their positions."""
        self.time_point = Scrubber("Page Up and Page Down")
        self.frame = Scrubber("A height, a phase or a colour")
        self.replay = button(
            "Replay", "Show the frames in turn, as the camera did", self._advance, icon_name="play"
        )
        self.replay.setFixedWidth(self.replay.sizeHint().width() + 8)
        self.replay.setCheckable(True)
        self.replay.toggled.connect(lambda on: self.replay.setText("Pause" if on else "Replay"))
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._advance)
        self.forms = {each.name: _form(each.display.form) for each in modalities()}
        self._geometry = Folded("Geometry", *self.forms.values())
        self.reading = Form(Reading, only=_READING_KEYS)
        self._reading_fold = Folded("Reading the files", self.reading)
        tip = "To reconstruct them anew"
        self.open_frames = button("Open its frames", tip, lambda: self.open(self._inputs))
        self._layout = layout = form_layout(self)
        layout.addRow(self.about)
        layout.addRow(field_label("Kind of frames"), self.kind)
        self._time_row = row(plain_label("Time"), self.time_point)
        self._frame_row = row(plain_label("Frame"), self.frame)
        self.timeline = row(self._time_row, self._frame_row, self.replay)
        """For the window to place under the pictures."""
        for widget in (self.open_frames, self._geometry, self._reading_fold):
            layout.addRow(widget)
        self.time_point.valueChanged.connect(lambda: self._read(anew=False))
        self.frame.valueChanged.connect(self._choose_frame)
        forms = *self.forms.values(), self.reading
        for signal in (*(form.changed for form in forms), self.kind.currentIndexChanged):
            signal.connect(lambda: self._read(anew=True))

    @property
    def modality(self) -> Modality[Any]:
        return modality_named(self.kind.currentData())

    @property
    def has_scene(self) -> bool:
        return self._scene is not None

    @property
    def name(self) -> str:
        return self.paths[0].name

    def request(self) -> Request:
        """Raises a `ValueError` that names the field."""
        scrubbers = {TIME: self.time_point, **self.axes}
        index = {axis: scrubber.value() - 1 for axis, scrubber in scrubbers.items()}
        return request_from(self.forms[self.modality.name].typed() | self.reading.typed(), index)

    def open(self, paths: list[Path]) -> None:
        """Open a run, a result or files. No optics are lent to files: the user is asked."""
        paths = in_value_order(paths)
        intent = Request().intent_for(self.modality.together)

        def look() -> list[Path] | tuple[Frames, Stack] | NeedsOption:
            try:
                return result_folders(paths) or _opened(paths, AS_STATED, intent)
            except NeedsOption as error:
                return error

        def adopt(found: list[Path] | tuple[Frames, Stack] | NeedsOption) -> None:
            self.stop_replay()
            self.paths, self.frames, self._scene, self._how = paths, None, None, None
            self.results = found if isinstance(found, list) else []
            self.reading.fill_all({})
            self._reading_fold.set_open(isinstance(found, NeedsOption))
            if isinstance(found, tuple):
                self._take(*found, (AS_STATED, intent))
            else:
                self._offer(len(self.results) or 1, None)
            self.opening.emit()
            self._read(anew=True)

        if paths:
            self._tasks.run(look, adopt)

    def stop_replay(self) -> None:
        self.replay.setChecked(False)

    def _take(self, frames: Frames, stack: Stack, how: tuple[Reading, Intent]) -> None:
        """Frames that are new, or that the forms have given other axes."""
        is_new, self.frames, self._how = self.frames is None, frames, how
        if frames.profile:
            with QSignalBlocker(self.kind):
                self.kind.setCurrentIndex(self.kind.findData(frames.profile.setup.modality))
        if is_new:
            self._fill_forms(stack)
        if is_new or frames.sizes != self._sizes:
            self._offer(frames.time_points, frames)
        self._sizes = frames.sizes
        self.about.setText(describe(frames, stack))

    def _offer(self, time_points: int, frames: Frames | None) -> None:
        """Show the controls that apply, each at its start."""
        with QSignalBlocker(self.time_point), QSignalBlocker(self.frame):
            self.time_point.setMaximum(time_points)
            self.time_point.setValue(frames.usable[0] + 1 if frames else 1)
            self.frame.setMaximum(1)
        while self.axes:
            self._layout.removeRow(self.axes.popitem()[1])
        for axis in frames.locate({}, self.modality.together) if frames else ():
            if frames and axis != TIME and frames.sizes[axis] > 1:
                self.axes[axis] = scrubber = Scrubber(", ".join(frames.labels.get(axis, ())))
                scrubber.setMaximum(frames.sizes[axis])
                scrubber.valueChanged.connect(lambda: self._read(anew=False))
                self._layout.insertRow(1 + len(self.axes), field_label(axis.capitalize()), scrubber)
        is_run = bool(frames and frames.profile)
        shown = {
            self.kind: not (is_run or self.results),
            self._geometry: bool(frames),
            self._reading_fold: not self.results,
            self.open_frames: bool(self.results),
        }
        for widget, is_shown in shown.items():
            self._layout.setRowVisible(widget, is_shown)
        self._time_row.setVisible(time_points > 1)
        self._frame_row.hide()
        self.replay.setVisible(time_points > 1)
        self.about.setText("")
        self._geometry.set_open(bool(frames) and not is_run)
        self.reading.show_only_if(not is_run, *(self.reading.editors.keys() - {"channel", "bayer"}))

    def _fill_forms(self, stack: Stack) -> None:
        """With what the frames state, and what the user typed for the last ones.

        A typed pitch stays only for frames of the same size, which suggests the same camera.
        """
        last_shape, self._shape = self._shape, stack.images[0].shape
        for name, form in self.forms.items():
            display = modality_named(name).display
            typed = {
                key: text
                for key, text in form.typed().items()
                if key in display.kept and text != str(self._stated.get(name, {}).get(key))
                if key != "pitch" or last_shape in (self._shape, None)
            }
            self._stated[name] = stated = display.prefill(stack)
            form.fill_all(stated if stack.profile and stated else typed | stated)
            is_its_run = stack.profile and name == self.modality.name
            form.show_only_if(not is_its_run, *display.fixed_by_a_run)

    def _read(self, *, anew: bool) -> None:
        """One read at a time, so that scrubbing skips what it has passed."""
        modality, paths, frames = self.modality, self.paths, self.frames
        for name, form in self.forms.items():
            form.setVisible(name == modality.name)
        self._wanted = anew or bool(self._wanted)
        if self._reading or not paths:
            return
        anew = self._wanted or not self._scene
        self._wanted = None
        index = self.frame.value() - 1

        def run(work: Callable[[], Any], then: Callable[..., None]) -> None:
            self._reading = True
            self._tasks.run(
                work,
                lambda read: settled(lambda: then(*read)),
                failed=lambda message: settled(lambda: fail(message)),
            )

        def settled(then: Callable[[], None]) -> None:
            self._reading = False
            if paths is self.paths and (self._wanted is None or not anew):
                then()
            if self._wanted is not None:
                self._read(anew=anew)

        def show(scene: Scene, count: int, known: bool) -> None:
            if self._model.shows_bench and not anew:
                return
            self._scene = scene
            with QSignalBlocker(self.frame):
                self.frame.setMaximum(count)
            self._frame_row.setVisible(count > 1)
            for form in (self.forms[modality.name], self.reading):
                form.clear_errors()
            self.replay.setVisible(count > 1 or self.time_point.maximum() > 1)
            if anew:
                self.opened.emit(scene, known)
            else:
                self.scene_ready.emit(scene)
            self._wait_for_next()

        def show_saved(scene: Scene, saved: SavedResult) -> None:
            self.about.setText(about_result(saved))
            self._inputs = [saved.folder / name for name in saved.record.get("inputs", ())]
            show(scene, 1, known=True)

        def reopened(new: Frames, stack: Stack) -> None:
            self._take(new, stack, how)
            self._wanted = True

        def fail(message: str) -> None:
            self.stop_replay()
            forms = {self.forms[modality.name]: self._geometry, self.reading: self._reading_fold}
            for form, fold in forms.items():
                if worded := form.point_at(message):
                    message = worded
                    fold.set_open(True)
            self.incomplete.emit(in_words(message))

        if self.results:
            run(partial(read_saved, self.results[self.time_point.value() - 1]), show_saved)
            return
        try:
            request = self.request()
        except ValueError as error:
            fail(str(error))
            return
        how = self.reading.value(), request.intent_for(modality.together)
        if frames and how == self._how:
            run(lambda: read_scene(frames, request, modality, index), show)
        else:
            run(lambda: _opened(paths, *how), reopened)

    def _choose_frame(self) -> None:
        if self._scene and self._scene.stacked and not self._reading:
            self._scene = self._scene.at_frame(self.frame.value() - 1)
            self.scene_ready.emit(self._scene)
            self._wait_for_next()
        else:
            self._read(anew=False)

    def _wait_for_next(self) -> None:
        """As long as the camera did, within reason."""
        if self.replay.isChecked():
            place = self.time_point.value() - 1, self.frame.value() - 1
            gap_s = self.frames.gap_after_s(*place) if self.frames else None
            least, most, usual = _REPLAY_MS
            self._timer.start(
                usual if gap_s is None else min(max(round(1000 * gap_s), least), most)
            )

    def _advance(self) -> None:
        if not (self.replay.isChecked() and self._scene):
            return
        if self.frame.value() < self.frame.maximum():
            self.frame.setValue(self.frame.value() + 1)
            return
        with QSignalBlocker(self.frame), QSignalBlocker(self.time_point):
            self.frame.setValue(1)
            now, count = self.time_point.value(), self.time_point.maximum()
            later = ((now + step) % count for step in range(count))
            shown = filter(self.frames.has_frames, later) if self.frames else later
            self.time_point.setValue(next(shown) + 1)
        self._read(anew=False)


def _opened(paths: list[Path], reading: Reading, intent: Intent) -> tuple[Frames, Stack]:
    """With the first stack, for which one frame of files is read."""
    frames = open_frames(*paths, reading=reading, intent=intent)
    return frames, frames.stack({TIME: frames.usable[0]})


def _form(model: type[BaseModel]) -> Form[Any]:
    keys = {field.key for field in user_fields(model)}
    form = Form(model, only=keys - _CHOSEN_BY_SCRUBBERS - _READING_KEYS, folds=OPTICS_FOLDS)
    for key in keys & {"wavelength", "pitch"}:  # the model leaves them open, as a run states them
        if isinstance(editor := form.editors[key], QLineEdit):
            editor.setPlaceholderText("")
    return form
