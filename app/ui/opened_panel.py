"""An opened run or set of image files: scrubbing through it, and replaying it."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QGroupBox

from unlensed.app.fields import to_user, user_fields
from unlensed.app.quantities import LENGTH, counted
from unlensed.app.request import Request
from unlensed.app.storage.files import in_number_order
from unlensed.app.storage.recording import Recording
from unlensed.app.ui.form import Form
from unlensed.app.ui.opened_scenes import AboutHolograms, AboutShadows, read_scene, request_from
from unlensed.app.ui.scene import HologramScene, Scene
from unlensed.app.ui.tasks import Tasks
from unlensed.app.ui.widgets import Folded, Scrubber, button, form_layout, plain_label, row
from unlensed.reconstruction.methods import Mode
from unlensed.reconstruction.optics import Optics

_KINDS: dict[str, Mode] = {"holograms": "holography", "FZA, one for each phase": "fza"}
_REPLAY_MS = 20, 500, 200  # between frames: at least, at most, and for files


class OpenedPanel(QGroupBox):
    scene_ready = Signal(object)
    opened = Signal(object, bool)
    """A scene of new frames, and whether their distance is known."""
    incomplete = Signal(str)
    """New files cannot be shown until the user has said this about them."""
    closed = Signal()

    def __init__(self, tasks: Tasks) -> None:
        super().__init__("Opened")
        self._tasks, self._reading = tasks, False
        self._wanted: bool | None = None
        """Whether a read that is waiting is of new frames. None if there is none."""
        self.recording: Recording | None = None
        self._scene: Scene | None = None
        self.about, self.kind = plain_label(wrap=True), QComboBox()
        self.kind.addItems(list(_KINDS))
        self.time_point = Scrubber("Page Up and Page Down")
        self.frame = Scrubber("A height, a phase or a colour")
        self.replay = button("Replay", "Show the frames in turn, as the camera did", self._advance)
        self.replay.setCheckable(True)
        self.replay.toggled.connect(lambda on: self.replay.setText("Pause" if on else "Replay"))
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._advance)
        keys = {field.key for field in user_fields(AboutHolograms)} - {"time_point"}
        self.geometry_form, self.fza_form = Form(AboutHolograms, only=keys), Form(AboutShadows)
        self._geometry = Folded("Geometry", self.geometry_form, self.fza_form)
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
        for signal in (
            self.geometry_form.changed,
            self.fza_form.changed,
            self.kind.currentIndexChanged,
        ):
            signal.connect(lambda: self._read(anew=True))

    @property
    def mode(self) -> Mode:
        return _KINDS[self.kind.currentText()]

    def request(self) -> Request:
        """Raises a `ValueError` that names the field."""
        form: Form[Any] = self.fza_form if self.mode == "fza" else self.geometry_form
        return request_from(form.typed(), self.mode, self.time_point.value())

    def open(self, paths: list[Path], fallback: Optics | None) -> None:
        """Files keep the optics last typed, or else start from `fallback`."""
        ordered = in_number_order(paths)

        def adopt(recording: Recording) -> None:
            self.recording, self._scene = recording, None
            self.stop_replay()
            with (
                QSignalBlocker(self.kind),
                QSignalBlocker(self.time_point),
                QSignalBlocker(self.frame),
            ):
                if recording.manifest:
                    self.kind.setCurrentIndex(bool(recording.fza))
                for scrubber, most in ((self.time_point, recording.time_points), (self.frame, 1)):
                    scrubber.setMaximum(most)
                    scrubber.setValue(1)
                self.time_point.setValue(recording.usable[0] + 1)
            self._fill_forms(recording, fallback)
            self.about.setText(_describe(recording))
            self._layout.setRowVisible(self.kind, not recording.manifest)
            self._layout.setRowVisible(self.time_point, recording.time_points > 1)
            self._geometry.set_open(not recording.manifest)
            self._read(anew=True)

        self._tasks.run(lambda: Recording(*ordered), adopt)

    def stop_replay(self) -> None:
        self.replay.setChecked(False)

    def _fill_forms(self, recording: Recording, fallback: Optics | None) -> None:
        typed = {
            key: value
            for key, value in self.geometry_form.typed().items()
            if key in ("wavelength", "pitch", "medium_index")
        }
        if optics := recording.optics or (None if "pitch" in typed else fallback):
            typed = to_user(Optics(**dict(optics)))
        if not recording.manifest and (pitch_um := recording.stack().images[0].pitch_um):
            typed["pitch"] = LENGTH.format(pitch_um)
        self.geometry_form.fill_all(typed)
        if recording.fza:
            self.fza_form.fill_all(to_user(recording.fza) | {"psf": ""})
        self.fza_form.show_only_if(not recording.fza, "pitch")

    def _read(self, *, anew: bool) -> None:
        """One read at a time, so that scrubbing skips what it has passed."""
        self.geometry_form.setVisible(self.mode != "fza")
        self.fza_form.setVisible(self.mode == "fza")
        self._wanted = anew or bool(self._wanted)
        if self._reading or not (recording := self.recording):
            return
        anew = self._wanted or not self._scene
        self._wanted = None
        mode = self.mode
        index = self.frame.value() - 1

        def settled(then: Any) -> None:
            self._reading = False
            if self._wanted is None or not anew:
                then()
            if self._wanted is not None:
                self._read(anew=anew)

        def show(scene: Scene, count: int, known: bool) -> None:
            if recording is not self.recording or (self.isHidden() and not anew):
                return
            self._scene = scene
            with QSignalBlocker(self.frame):
                self.frame.setMaximum(count)
            self._layout.setRowVisible(self.frame, count > 1)
            self.replay.setEnabled(count > 1 or recording.time_points > 1)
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
            lambda: read_scene(recording, request, mode, index),
            lambda read: settled(lambda: show(*read)),
            failed=lambda message: settled(lambda: fail(message)),
        )

    def _choose_frame(self) -> None:
        if isinstance(scene := self._scene, HologramScene) and scene.stacked and not self._reading:
            index = min(self.frame.value(), len(scene.holograms.frames)) - 1
            rest = {name: getattr(scene, name) for name in ("title", "origin", "full_scale")}
            self._scene = HologramScene.of(scene.holograms, index, **rest)
            self.scene_ready.emit(self._scene)
            self._wait_for_next()
        else:
            self._read(anew=False)

    def _wait_for_next(self) -> None:
        """As long as the camera did, within reason."""
        if self.replay.isChecked() and self.recording:
            gap_s = self.recording.gap_after_s(self.time_point.value() - 1, self.frame.value() - 1)
            least, most, usual = _REPLAY_MS
            self._timer.start(
                usual if gap_s is None else min(max(round(1000 * gap_s), least), most)
            )

    def _advance(self) -> None:
        if not (self.replay.isChecked() and (recording := self.recording)):
            return
        if self.frame.value() < self.frame.maximum():
            self.frame.setValue(self.frame.value() + 1)
            return
        with QSignalBlocker(self.frame), QSignalBlocker(self.time_point):
            self.frame.setValue(1)
            now, count = self.time_point.value(), recording.time_points
            later = ((now + step) % count for step in range(count))
            self.time_point.setValue(next(filter(recording.has_frames, later)) + 1)
        self._read(anew=False)


def _describe(recording: Recording) -> str:
    if not (manifest := recording.manifest):
        if len(recording.stack().images) > 1:
            return "Check the geometry below. Give a step to use holograms as a stack."
        return "Check the geometry below."
    kind = "Simulated run" if manifest.bench.simulated else "Run"
    lines = [
        f"{kind}, {manifest.status}, {counted(len(manifest.frames), 'frame')}",
        manifest.message,
    ]
    lines += [
        f"Its {each} frame has other settings, and is not applied."
        for each in recording.unmatched_references()
    ]
    return "\n".join(filter(None, [*lines, manifest.plan.sample, manifest.plan.notes[:500]]))
