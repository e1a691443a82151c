"""Finding objects in the picture on show, with their table, histogram and growth curves."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QCheckBox, QGroupBox, QLabel, QTabWidget

from unlensed.app.analysis.images import TWIN_FREE, WITH_A_TWIN, is_measurable
from unlensed.app.analysis.jobs import FindInView, MeasureResult, Seen
from unlensed.app.analysis.wording import summary_lines
from unlensed.app.common.fields import user_fields
from unlensed.app.common.quantities import LENGTH, counted
from unlensed.app.common.viewport import Box
from unlensed.app.storage.files import unused_folder
from unlensed.app.ui.analysis.growth_view import GrowthView
from unlensed.app.ui.analysis.number_table import NumberTable
from unlensed.app.ui.analysis.object_table import HEADINGS, Histogram, why_marked
from unlensed.app.ui.analysis.outlines import Outlines
from unlensed.app.ui.analysis.region_panel import RegionPanel
from unlensed.app.ui.model import jobs
from unlensed.app.ui.model.saved import new_result_folder
from unlensed.app.ui.model.view_model import PictureState
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.file_dialogs import FOLDER, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import plain_label, sentence, with_tip
from unlensed.app.ui.widgets.layouts import Folded, form_layout, row
from unlensed.app.ui.widgets.steps import Step
from unlensed.app.ui.workspace import Workspace
from unlensed.reconstruction.analysis.settings import MeasureSettings

_HINT = "Outlines, counts and weighs the cells or particles in view."
_SAVED_COLOUR = "A saved result in colour is measured by Save table."
_SPAN_DIAMETERS, _CLOSE_UP_PX = 6, 72


def add_measuring(workspace: Workspace) -> None:
    panel = ObjectsPanel(workspace)
    workspace.steps.add(Step.MEASURE, panel, panel.region)


class ObjectsPanel(QGroupBox):
    """It follows the view. While a row is chosen, the table stands still."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Objects")
        self._workspace, self._viewer = workspace, workspace.viewer
        self.seen: Seen | None = None
        self._before: tuple[Box, float] | None = None
        """The view and the focus from before a row was chosen."""
        self._chosen_in: object = None
        self._lent_method = False
        self.finding = with_tip(QCheckBox("Find objects"), _HINT)
        self.save = button(
            "Save table…",
            "Measure the whole frame, and save the table, the labels and the overlay",
            self._choose_folder,
            icon_name="content-save-outline",
        )
        self.reading = plain_label(_HINT, wrap=True, selectable=True)
        self.reading.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.reading.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 2)  # so nothing jumps
        keys = {field.key for field in user_fields(MeasureSettings)} - {"region"}
        self.form = Form(MeasureSettings, only=keys)
        self.region = RegionPanel(self._viewer, self._increment)
        self.outlines = Outlines(self._viewer.panes.result)
        self.table, self.histogram = NumberTable(HEADINGS, why_marked), Histogram()
        self.growth = GrowthView(workspace, self.settings)
        self.close_up, self._about = QLabel(), plain_label(wrap=True)
        self.close_up.setFixedSize(_CLOSE_UP_PX, _CLOSE_UP_PX)
        self.back = button("Show all", "Return to the view and the focus of before", self._show_all)
        self._chosen = row(self.close_up, self._about, self.back)
        self._chosen.hide()
        self.tabs = QTabWidget(documentMode=True)
        for page, title in (
            (self.table, "Table"),
            (self.histogram, "Histogram"),
            (self.growth, "Growth"),
        ):
            self.tabs.addTab(page, title)
        self.tabs.setFixedHeight(16 * self.fontMetrics().lineSpacing())
        layout = form_layout(self)
        for widget in (row(self.finding, self.save), self.reading, self.tabs, self._chosen):
            layout.addRow(widget)
        layout.addRow(Folded("Limits and settings", self.form))
        self.finding.toggled.connect(self._switch)
        self.form.changed.connect(self._ask)
        self.region.limit_changed.connect(self._ask)
        self.table.chosen.connect(self._show_object)
        self.growth.began.connect(lambda: self.tabs.setCurrentWidget(self.growth))
        self._viewer.picture_shown.connect(self._take_picture)
        self._viewer.picture_gone.connect(self._forget)
        self._viewer.modality_changed.connect(self._follow_modality)
        workspace.session.time_point_recorded.connect(self._follow_recording)

    def settings(self) -> MeasureSettings:
        """Raises a `ValueError` if one is wrong."""
        return self.form.value().model_copy(update={"region": self.region.limit()})

    def save_into(self, parent: Path) -> None:
        """A new folder there gets the result and its measurements, or only those of a saved one."""
        model, workspace = self._viewer.model, self._workspace
        if not (scene := model.scene):
            return
        try:
            settings, recipe = self.settings(), model.recipe
        except ValueError as error:
            workspace.tasks.failed.emit(str(error))
            return
        if scene.saved:
            folder = unused_folder(parent, f"measured {scene.saved.folder.name}")
            job = MeasureResult(scene.saved.folder, settings, recipe.device, folder)
            workspace.work.write(lambda: job, f"Saved the measurements in {folder}")
            return
        if recipe.method == WITH_A_TWIN:
            recipe = recipe.model_copy(update={"method": TWIN_FREE, "settings": {}})
        folder = new_result_folder(parent, scene.origin, recipe.method)
        saving = jobs.save_job(model, folder, recipe)
        workspace.work.write(
            lambda: MeasureResult(saving(), settings, recipe.device),
            f"Saved the result and its measurements in {folder}",
        )

    def _choose_folder(self) -> None:
        title, start = "Where to make the measurements' folder", str(self._workspace.runs_folder())
        choose(self, title, FOLDER, lambda paths: self.save_into(paths[0]), start)

    def _increment(self) -> float:
        try:
            return self.form.value().refraction_increment
        except ValueError:
            return MeasureSettings().refraction_increment

    def _switch(self, on: bool) -> None:
        viewer = self._viewer
        if on:
            self._ask()
            return
        self._show_all()
        self._forget()
        if isinstance(viewer.model.analyse, FindInView):
            viewer.analyse_with(None)
        if self._lent_method and viewer.model.choices.method == TWIN_FREE:
            viewer.use_method(None)
        self._lent_method = False

    def _ask(self) -> None:
        viewer, model = self._viewer, self._viewer.model
        if not self.finding.isChecked():
            return
        try:
            viewer.analyse_with(FindInView(self.settings(), model.recipe.device))
        except ValueError as error:
            self._workspace.tasks.failed.emit(str(error))

    def _take_picture(self) -> None:
        viewer, model = self._viewer, self._viewer.model
        picture, scene = viewer.picture, viewer.scene
        if not (self.finding.isChecked() and picture and scene):
            return
        if self._before and not scene.passing and scene.load is not self._chosen_in:
            self._forget()  # these are other frames
        if self._before:
            return
        if model.state is PictureState.PARTIAL:
            return
        if not isinstance(model.analyse, FindInView):  # another panel has taken it over
            self.finding.setChecked(False)
        elif model.recipe.method == WITH_A_TWIN and not (scene.saved or model.choices.method):
            self._lent_method = True
            viewer.use_method(TWIN_FREE)
        elif isinstance(seen := picture.analysis, Seen):
            self._show(
                seen if picture.reliable else replace(seen, objects=seen.objects.all_marked())
            )
        else:
            self._forget()
            self.reading.setText(sentence(seen or (_SAVED_COLOUR if scene.saved else "Working…")))

    def _show(self, seen: Seen) -> None:
        self.seen, objects = seen, seen.objects
        summary, picture = objects.summary(), self._viewer.picture
        if picture and picture.reliable:
            lines, count = summary_lines(summary), f"{summary['count']:,} counted"
        else:
            count = f"{len(objects):,} found"
            why = "None is counted, as the result is not reliable. See the note under the picture."
            lines = [f"{counted(len(objects), 'object')} found.", why]
        self.reading.setText("\n".join(lines))
        self.outlines.show(objects, count)
        self.table.show_table(objects.table)
        self.histogram.show_table(objects.table)

    def _forget(self) -> None:
        self.seen = self._before = None
        self._chosen.hide()
        self.outlines.clear()
        self.table.show_table({})
        self.histogram.show_table({})
        self.reading.setText("Working…" if self.finding.isChecked() else _HINT)

    def _show_object(self, index: int) -> None:
        viewer, seen = self._viewer, self.seen
        if not seen or (distance_um := viewer.model.distance_um) is None:
            return
        self._before = self._before or (viewer.panes.visible_um, distance_um)
        self._chosen_in = viewer.scene and viewer.scene.load
        own = {name: values[index] for name, values in seen.objects.table.items()}
        x_um, y_um = own["x_um"] + seen.to_corner_um, own["y_um"] + seen.to_corner_um
        at_um = self._before[1] + seen.refocus_um[index]
        viewer.go_to(x_um, y_um, float(at_um), _SPAN_DIAMETERS * own["diameter_um"])
        self.outlines.show(seen.objects, f"Object {own['id']}", index)
        self.close_up.setPixmap(_close_up(seen, x_um, y_um, own["length_um"]))
        about = f"Object {own['id']}, in focus at {LENGTH.format(own['z_um'], 4)}."
        self._about.setText(f"{about} {why_marked(seen.objects.table, index)}")
        self._chosen.show()

    def _show_all(self) -> None:
        if before := self._before:
            self._before = None
            self._chosen.hide()
            self.table.clearSelection()
            self._viewer.panes.result.look_at(before[0])
            self._viewer.focus_at(before[1])

    def _follow_modality(self) -> None:
        measurable = bool(self._viewer.scene and is_measurable(self._viewer.scene.modality))
        self.setVisible(measurable)
        self.region.limits.setVisible(measurable)
        if not measurable:
            self.finding.setChecked(False)

    def _follow_recording(self, run: Path, number: int) -> None:
        acquisition = self._workspace.session.acquisition
        is_time_lapse = number > 1 or (acquisition and acquisition.plan.time_points > 1)
        if self.finding.isChecked() and is_time_lapse:
            self.growth.follow(run, number)


def _close_up(seen: Seen, x_um: float, y_um: float, length_um: float) -> QPixmap:
    """From the picture in which every object is in focus."""
    column, row = (
        int((at - of) / seen.pitch_um) for at, of in zip((x_um, y_um), seen.corner_um, strict=True)
    )
    reach = round(0.8 * length_um / seen.pitch_um) + 2
    part = seen.objects.picture[max(row - reach, 0) : row + reach + 1]
    part = np.ascontiguousarray(part[:, max(column - reach, 0) : column + reach + 1])
    height, width = part.shape
    image = QImage(part.data, width, height, width, QImage.Format.Format_Grayscale8)
    ways = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
    return QPixmap.fromImage(image.scaled(_CLOSE_UP_PX, _CLOSE_UP_PX, *ways).copy())
