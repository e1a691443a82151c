"""An opened run or set of image files."""

import math
from dataclasses import replace
from pathlib import Path

from pydantic import Field
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGroupBox, QSpinBox

from unlensed.app.fields import from_user, to_user
from unlensed.app.geometry import Geometry, load
from unlensed.app.quantities import LENGTH
from unlensed.app.storage.recording import Recording, Stack, in_number_order
from unlensed.app.ui.form import Form
from unlensed.app.ui.scene import Scene
from unlensed.app.ui.tasks import Tasks
from unlensed.app.ui.widgets import form_layout, plain_label
from unlensed.reconstruction.holograms import fits_one_stack
from unlensed.reconstruction.optics import Optics

_PLACEHOLDER_DISTANCE_UM = 1000.0  # until autofocus or the user gives one


class _Description(Geometry):
    dark: Path | None = Field(None, description="A frame without light")
    background: Path | None = Field(None, description="A frame without the sample")


class OpenedPanel(QGroupBox):
    scene_ready = Signal(object)
    opened = Signal(object, bool)
    """A scene of new frames, and whether their distance is known."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__("Opened")
        self._tasks, self._requests = tasks, 0
        self.recording: Recording | None = None
        self._scene: Scene | None = None
        self.about = plain_label(wrap=True)
        self.time_point, self.frame = QSpinBox(minimum=1), QSpinBox(minimum=1)
        keys = ("wavelength", "pitch", "medium_index", "distance", "step", "dark", "background")
        self.geometry_form = Form(_Description, only=keys)
        self._layout = layout = form_layout(self)
        layout.addRow(self.about)
        layout.addRow("Time point", self.time_point)
        layout.addRow("Frame", self.frame)
        layout.addRow(self.geometry_form)
        self.time_point.valueChanged.connect(lambda: self._read(anew=False))
        self.frame.valueChanged.connect(self._choose_frame)
        self.geometry_form.changed.connect(lambda: self._read(anew=True))

    def open(self, paths: list[Path], fallback: Optics | None) -> None:
        """Files keep the optics last typed, or else start from `fallback`."""
        ordered = in_number_order(paths)

        def adopt(recording: Recording) -> None:
            self.recording, form = recording, self.geometry_form
            optics = recording.optics or (None if "pitch" in form.typed() else fallback)
            for key in ("distance", "step", "dark", "background"):
                form.fill(key, "")
            for key, value in (to_user(Optics(**dict(optics))) if optics else {}).items():
                form.fill(key, value)
            if not recording.optics and (pitch_um := recording.stack().images[0].pitch_um):
                form.fill("pitch", LENGTH.format(pitch_um))
            self.about.setText(_describe(recording))
            for box, most in ((self.time_point, recording.time_points), (self.frame, 1)):
                box.blockSignals(True)
                box.setRange(1, most)
                box.setValue(1)
                box.blockSignals(False)
            self._layout.setRowVisible(self.time_point, recording.time_points > 1)
            self._read(anew=True)

        self._tasks.run(lambda: Recording(*ordered), adopt)

    def _read(self, *, anew: bool) -> None:
        if not (recording := self.recording):
            return
        typed, index = (
            self.geometry_form.typed() | {"time_point": self.time_point.value()},
            self.frame.value() - 1,
        )
        self._requests += 1
        request = self._requests

        def done(read: tuple[Scene, int, bool]) -> None:
            if request == self._requests:
                self._scene, count, known = read
                self.frame.setMaximum(count)
                self._layout.setRowVisible(self.frame, count > 1)
                if anew:
                    self.opened.emit(self._scene, known)
                else:
                    self.scene_ready.emit(self._scene)

        self._tasks.run(lambda: _read_scene(recording, from_user(_Description, typed), index), done)

    def _choose_frame(self) -> None:
        if self._scene and self._scene.stacked:
            index = min(self.frame.value(), len(self._scene.holograms.frames)) - 1
            self._scene = replace(self._scene, index=index)
            self.scene_ready.emit(self._scene)
        else:
            self._read(anew=False)


def _read_scene(recording: Recording, given: _Description, index: int) -> tuple[Scene, int, bool]:
    stack = recording.stack(given.time_point - 1)
    count, manifest = len(stack.images), recording.manifest
    index = min(index, count - 1)
    stacked = bool(stack.distances_um) or given.step_um is not None or len(given.distance_um) > 1
    stacked = stacked and fits_one_stack(count, stack.images[0].shape)
    if not stacked:  # only the frame on show is read
        stack = Stack([stack.images[index]], stack.distances_um and [stack.distances_um[index]])
    references = {
        kind: (path,) for kind in ("dark", "background") if (path := getattr(given, kind))
    }
    loaded = load(recording, given, whole_stack=True, stack=stack, **references)
    known = loaded.located != "unknown"
    holograms = loaded.holograms
    if not known:
        holograms = holograms.focused_at(_PLACEHOLDER_DISTANCE_UM - min(holograms.distances_um))
    origin = recording.origin(given.time_point - 1) | {
        k: [str(paths[0])] for k, paths in references.items()
    }
    full_scale = (manifest.layout.full_scale if manifest and manifest.layout else None) or math.inf
    title = recording.paths[0].name if stacked else Path(stack.images[0].name).name
    return (
        Scene(holograms, index * stacked, title, origin, (0, 0), full_scale, stacked),
        count,
        known,
    )


def _describe(recording: Recording) -> str:
    if not (manifest := recording.manifest):
        several = len(recording.stack().images) > 1
        return "Check the optics below." + " Give a step to use the frames as a stack." * several
    kind = "Simulated run" if manifest.bench.simulated else "Run"
    lines = [f"{kind}, {manifest.status}, {len(manifest.frames)} frames", manifest.message]
    lines += [
        f"Its {each} frame has other settings, and is not applied."
        for each in recording.unmatched_references()
    ]
    return "\n".join(filter(None, [*lines, manifest.plan.sample, manifest.plan.notes[:500]]))
