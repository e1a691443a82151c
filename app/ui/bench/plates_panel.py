"""An FZA bench's plates: their geometry, their regions on the live image, and calibrating them."""

from collections.abc import Callable
from pathlib import Path
from threading import Event

import pyqtgraph as pg
from PySide6.QtWidgets import QCheckBox, QGroupBox

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile import Profile
from unlensed.app.bench.screen import has_screen
from unlensed.app.common.fields import from_user, to_user, user_fields
from unlensed.app.modalities.fza.calibration import (
    Calibration,
    calibrate,
    calibrate_display,
    calibrate_from_images,
    saved_calibration,
    saved_flat,
    take_flat,
)
from unlensed.app.modalities.fza.patterns import write_patterns
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.app.storage.files import unused
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.file_dialogs import FOLDER, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import with_tip
from unlensed.app.ui.widgets.layouts import Folded, form_layout, row
from unlensed.app.ui.widgets.theme import ACCENT
from unlensed.reconstruction.fza.corrections import Corrections
from unlensed.reconstruction.result import Step

_USUAL = ("phases", "object_size")
_FOUND = "r1_um", "other_r1_um", "phases_deg", "centres_x_px", "centres_y_px"  # by a calibration


class PlatesPanel(QGroupBox):
    def __init__(self, session: Session, viewer: Viewer) -> None:
        super().__init__("Zone plates")
        self._session, self._viewer = session, viewer
        self._shown: object = None
        self.regions: list[pg.ROI] = []
        self.usual = Form(FzaBench, only=_USUAL)
        measured = {"psf", "flat", *(field.key for field in user_fields(Corrections))} - {"flip"}
        self.measured = Form(FzaBench, only=measured)
        self.more = Form(
            FzaBench, only={field.key for field in user_fields(FzaBench)} - {*_USUAL, *measured}
        )
        self._forms = self.usual, self.more, self.measured
        self.calibrate = button(
            "Calibrate",
            "Show points, greys and colours on the display, measure the bench, and save it. "
            "Without a display, this finds the plates from a point",
            self._calibrate,
            icon_name="crosshairs-gps",
            primary=True,
        )
        self.from_images = button(
            "From images…",
            "Calibrate from saved frames of the patterns",
            self._calibrate_from_images,
        )
        self.patterns = button(
            "Patterns…", "Save the pictures to show for that", self._write_patterns
        )
        self.flat = button(
            "Flat field",
            "With the mask off, measure each pixel's gain and the dust",
            self._take_flat,
        )
        self.find_plates = button(
            "Find",
            "From a point on the axis: centres, phases and r1. They are saved",
            lambda: self._measure("Finding the plates", calibrate),
        )
        self.keep_psf = with_tip(
            QCheckBox("Keep PSF"), "Reconstruct with the measured shadows, not the model"
        )
        self.save = button("Save", "Keep these values in the bench's profile", self._save)
        layout = form_layout(self)
        layout.addRow(self.usual)
        layout.addRow(row(self.calibrate, self.save))
        parts = (
            row(self.find_plates, self.keep_psf, self.flat),
            row(self.patterns, self.from_images),
        )
        layout.addRow(Folded("Other ways to calibrate", *parts))
        layout.addRow(Folded("Geometry and regions", self.more))
        layout.addRow(Folded("What calibration measured", self.measured))
        for form in self._forms:
            form.changed.connect(self._take_forms)
        session.changed.connect(self._show_state)
        session.recording.connect(self._take_focus)
        viewer.scene_shown.connect(self._show_regions)

    @property
    def _fza(self) -> FzaBench | None:
        setup = self._session.bench.profile.setup if self._session.bench else None
        return setup if isinstance(setup, FzaBench) else None

    @property
    def applies(self) -> bool:
        """Whether the frames on show are those of a bench with zone plates."""
        return bool(self._fza) and self._viewer.model.shows_bench

    def _change(self, fza: FzaBench) -> None:
        if self._session.bench:
            self._session.set_profile(self._session.bench.profile.model_copy(update={"setup": fza}))
            self._viewer.refresh()

    def _take_forms(self) -> None:
        typed = self.usual.typed() | self.more.typed() | self.measured.typed()
        try:
            places = {key: typed.pop(key, "") for key in ("centres_x", "centres_y")}
            fza = from_user(FzaBench, typed)
            # With another count of phases, the old centres mean nothing.
            if self._fza and len(fza.phases_deg) == len(self._fza.phases_deg):
                fza = from_user(FzaBench, typed | places)
            if self._fza and fza.phases_deg != self._fza.phases_deg:
                fza = fza.model_copy(update={"psf": None})
            if self._fza and any(getattr(fza, x) != getattr(self._fza, x) for x in _FOUND):
                fza = fza.model_copy(update={"calibrated_at_um": None})
        except ValueError as error:
            self._session.tasks.failed.emit(str(error))
            return
        if self._fza and fza.distance_um != self._fza.distance_um:
            self._viewer.model.offset_um = 0
        self._change(fza)

    def _take_focus(self) -> None:
        """So that runs and the profile hold the distance that is in focus."""
        if (fza := self._fza) and self.applies and self._viewer.model.offset_um:
            distance_um, self._viewer.model.offset_um = (
                fza.distance_um + self._viewer.model.offset_um,
                0,
            )
            self._change(fza.model_copy(update={"distance_um": distance_um}))

    def _calibrate(self) -> None:
        def measure(bench: Bench, cancel: Event) -> Calibration:
            if not has_screen(bench):
                return calibrate(bench, cancel)
            return calibrate_display(bench, cancel, self._show_progress)

        self._measure("Calibrating", measure)

    def _show_progress(self, step: Step) -> None:
        self._session.activity = f"Calibrating, {step.fraction:.0%}"
        self._session.tasks.post(self._session.changed.emit)

    def _calibrate_from_images(self) -> None:
        def read(paths: list[Path]) -> None:
            self._measure(
                "Calibrating", lambda bench, _: calibrate_from_images(bench.profile, paths[0])
            )

        choose(self, "Frames that are named after their patterns", FOLDER, read)

    def _write_patterns(self) -> None:
        def write(paths: list[Path]) -> None:
            folder, told = unused(paths[0] / "patterns"), self._session.told
            self._session.tasks.run(
                lambda: write_patterns(folder), lambda _: told.emit(f"The patterns are in {folder}")
            )

        choose(self, "Where to put the patterns", FOLDER, write)

    def _measure(self, activity: str, measure: Callable[[Bench, Event], Calibration]) -> None:
        self._take_focus()
        keep, name = self.keep_psf.isChecked(), self._session.bench_name

        def work(bench: Bench, cancel: Event) -> None:
            found = measure(bench, cancel)
            psfs = found.psfs if keep else None
            profile, saved = saved_calibration(bench.profile, found.fza, psfs, name)
            self._adopt(profile, f"{found.summary()} {saved}")

        self._session.take(activity, work)

    def _take_flat(self) -> None:
        name = self._session.bench_name
        self._session.take(
            "Taking a flat field",
            lambda bench, cancel: self._adopt(
                *saved_flat(bench.profile, take_flat(bench, cancel), name)
            ),
        )

    def _adopt(self, profile: Profile, news: str) -> None:
        """From any thread."""
        session = self._session
        session.tasks.post(lambda: session.set_profile(profile))
        session.tasks.post(lambda: session.told.emit(news))

    def _save(self) -> None:
        self._take_focus()
        if (bench := self._session.bench) and (fza := self._fza):
            name = self._session.bench_name
            self._session.tasks.run(
                lambda: saved_calibration(bench.profile, fza, None, name)[1],
                self._session.told.emit,
            )

    def _show_state(self) -> None:
        self.setEnabled(not self._session.activity)
        if (fza := self._fza) is not self._shown:
            self._shown = fza
            self._draw_regions(fza)
            for form in self._forms:
                form.fill_all(to_user(fza) if fza else {})
        self._show_regions()

    def _show_regions(self) -> None:
        for region in self.regions:
            region.setVisible(self.applies and self._viewer.model.beside is None)
            region.translatable = not self._session.activity

    def _draw_regions(self, fza: FzaBench | None) -> None:
        view, bench = self._viewer.panes.camera.canvas.box, self._session.bench
        while self.regions:
            view.removeItem(self.regions.pop())
        if not (fza and bench):
            return
        pitch_um = bench.profile.optics.pitch_um
        side = fza.region_size_px
        count = len(fza.phases_deg)
        width, height = (
            n * bench.camera.capture.binning
            for n in (bench.camera.info.width, bench.camera.info.height)
        )
        spread = 1 if fza.changes_mask else count  # until they are placed, they stand two to a row
        columns, rows = min(spread, 2), (spread + 1) // 2
        centres = list(zip(fza.centres_x_px, fza.centres_y_px, strict=True)) or [
            (width * (k % 2 + 0.5) / columns - 0.5, height * (k // 2 + 0.5) / rows - 0.5)
            for k in range(spread)
        ]
        for (x, y), phase_deg in zip(centres, fza.phases_deg, strict=False):
            corner = [(at + 0.5 - side / 2) * pitch_um for at in (x, y)]
            region = pg.ROI(corner, (side * pitch_um,) * 2, pen=pg.mkPen(ACCENT, width=2))
            region.setToolTip("Drag it onto the plate of this phase")
            pg.TextItem(
                "plate" if fza.changes_mask else f"{phase_deg:g}°", ACCENT, fill="#000000a0"
            ).setParentItem(region)
            # Not at once, as the region is replaced while its own event is still being handled.
            region.sigRegionChangeFinished.connect(
                lambda: self._session.tasks.post(self._take_regions)
            )
            view.addItem(region)
            self.regions.append(region)

    def _take_regions(self) -> None:
        if (fza := self._fza) and (bench := self._session.bench):
            middles = [
                (each.pos() + each.size() / 2) / bench.profile.optics.pitch_um
                for each in self.regions
            ]
            xs, ys = (tuple(round(middle[axis] - 0.5, 2) for middle in middles) for axis in (0, 1))
            moved = {"centres_x_px": xs, "centres_y_px": ys, "psf": None, "calibrated_at_um": None}
            self._change(fza.model_copy(update=moved))
