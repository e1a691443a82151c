"""An FZA bench's plates: their geometry, their regions on the live image, and finding them."""

from threading import Event

import pyqtgraph as pg
from PySide6.QtWidgets import QCheckBox, QGroupBox

from unlensed.app.bench.bench import Bench
from unlensed.app.common.fields import from_user, to_user, user_fields
from unlensed.app.modalities.fza.calibration import calibrate, saved_calibration
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import ACCENT, Folded, button, form_layout, row, with_tip
from unlensed.app.ui.widgets.form import Form

_USUAL = ("phases", "object_size")


class PlatesPanel(QGroupBox):
    def __init__(self, session: Session, viewer: Viewer) -> None:
        super().__init__("Zone plates")
        self._session, self._viewer = session, viewer
        self._shown: object = None
        self.regions: list[pg.ROI] = []
        self.usual = Form(FzaBench, only=_USUAL)
        self.more = Form(
            FzaBench, only={field.key for field in user_fields(FzaBench)} - set(_USUAL)
        )
        self.find_plates = button(
            "Find", "From a point on the axis: centres, phases and r1. They are saved", self._find
        )
        self.keep_psf = with_tip(
            QCheckBox("Keep PSF"), "Reconstruct with the measured shadows, not the model"
        )
        self.save = button("Save", "Keep these values in the bench's profile", self._save)
        layout = form_layout(self)
        layout.addRow(self.usual)
        layout.addRow(row(self.find_plates, self.keep_psf, self.save))
        layout.addRow(Folded("Geometry and regions", self.more))
        for form in (self.usual, self.more):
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
        typed = self.usual.typed() | self.more.typed()
        try:
            places = {key: typed.pop(key, "") for key in ("centres_x", "centres_y")}
            fza = from_user(FzaBench, typed)
            # With another count of phases, the old centres mean nothing.
            if self._fza and len(fza.phases_deg) == len(self._fza.phases_deg):
                fza = from_user(FzaBench, typed | places)
            if self._fza and fza.phases_deg != self._fza.phases_deg:
                fza = fza.model_copy(update={"psf": None})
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

    def _find(self) -> None:
        self._take_focus()
        keep = self.keep_psf.isChecked()
        name = self._session.bench_name
        session = self._session

        def find(bench: Bench, cancel: Event) -> None:
            found = calibrate(bench, cancel)
            profile, saved = saved_calibration(
                bench.profile, found.fza, found.psfs if keep else None, name
            )
            session.tasks.post(lambda: session.set_profile(profile))
            session.tasks.post(lambda: session.told.emit(f"{found.summary()} {saved}"))

        session.take("Finding the plates", find)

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
            for form in (self.usual, self.more):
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
            self._change(
                fza.model_copy(update={"centres_x_px": xs, "centres_y_px": ys, "psf": None})
            )
