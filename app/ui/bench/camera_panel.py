"""Exposure, gain, region, histogram, light and references."""

import math
import time
from threading import Event

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QCheckBox, QComboBox, QGroupBox

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.exposure import expose_for
from unlensed.app.bench.references import ReferenceKind, matching_part
from unlensed.app.common.quantities import DURATION, GAIN, NUMBER
from unlensed.app.ui.bench.feature_dialog import FeatureDialog
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import Entry, QuantityEntry, button
from unlensed.app.ui.widgets.labels import OneLine, plain_label, short_label, tint, with_tip
from unlensed.app.ui.widgets.layouts import form_layout, row
from unlensed.app.ui.widgets.theme import AMBER, FIELD, MUTED, RED
from unlensed.drivers.camera.protocol import Region
from unlensed.reconstruction.core.pixels import sample_pixels
from unlensed.reconstruction.core.saturation import saturated_share

_HISTOGRAM_BINS, _HISTOGRAM_PERIOD_S = 64, 0.25
_WAITING_POLL_MS = 250


class CameraPanel(QGroupBox):
    def __init__(self, session: Session, viewer: Viewer) -> None:
        super().__init__("Camera")
        self._session, self._viewer, self._histogram_due = session, viewer, 0.0
        self.exposure = QuantityEntry(DURATION, "Exposure time", unit="ms")
        self.gain = QuantityEntry(GAIN, "Gain")
        self.level = QuantityEntry(NUMBER, "The light's level in the source's own unit")
        self.region = Entry(tip="WIDTHxHEIGHT in the centre, or WIDTHxHEIGHT+X+Y; empty for all")
        self.binning = with_tip(QComboBox(), "Binning")
        self.pixel_format = with_tip(QComboBox(), "Pixel format")
        self.light = QCheckBox("On")
        self.auto = button(
            "Auto", "Bring the brightest fringes to 80 % of full scale", self._auto_expose
        )
        self.features = button(
            "More…", "All of the camera's features", lambda: FeatureDialog(session, self).show()
        )
        self.dark = button("Dark", "Average frames without light", lambda: self._take("dark"))
        self.background = button(
            "Background", "Average frames without the sample", lambda: self._take("background")
        )
        self.warning, self.references = OneLine(), OneLine()
        self.waiting = plain_label(wrap=True)
        tint(self.waiting, AMBER)
        self._told: set[str] = set()
        tint(self.warning, RED)
        tint(self.references, MUTED)
        plot = pg.PlotWidget(enableMenu=False, background=FIELD)
        plot.setFixedHeight(44)
        plot.setToolTip("Pixel values from zero to full scale, with their counts on a log scale")
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        for axis in ("left", "bottom"):
            plot.hideAxis(axis)
        self._histogram = plot.plot(stepMode="center", fillLevel=0, brush="#5a9bd5", pen=None)

        self._layout = layout = form_layout(self)
        self._light_row = row(self.light, self.level)
        self.level.setPlaceholderText("level")
        self.region.setPlaceholderText("the whole sensor")
        layout.addRow(plot)
        layout.addRow(self.warning)
        layout.addRow(short_label("Exposure"), row(self.exposure, self.auto))
        layout.addRow(short_label("Gain"), row(self.gain, self.binning))
        layout.addRow(short_label("Region"), self.region)
        zoomed = button("Visible part", "Read only what is on show", self._take_visible_region)
        layout.addRow(
            "",
            row(
                zoomed,
                button("Whole sensor", "Read the whole sensor", lambda: self._adjust(region=None)),
            ),
        )
        self._format_row = row(self.pixel_format, self.features)
        layout.addRow(short_label("Format"), self._format_row)
        layout.addRow(short_label("Light"), self._light_row)
        clear = button("Clear", "Forget both", self._clear)
        layout.addRow(short_label("References"), row(self.dark, self.background, clear))
        layout.addRow(self.references)
        layout.addRow(self.waiting)
        layout.setRowVisible(self.waiting, False)

        self.exposure.chosen.connect(lambda value: self._adjust(exposure_s=value))
        self.gain.chosen.connect(lambda value: self._adjust(gain_db=value))
        self.region.entered.connect(lambda text: self._adjust(region=text.strip() or None))
        self.binning.activated.connect(lambda: self._adjust(binning=self.binning.currentData()))
        self.pixel_format.textActivated.connect(lambda name: self._adjust(pixel_format=name))
        self.light.clicked.connect(session.switch_light)
        self.level.chosen.connect(
            lambda level: session.use(lambda bench: bench.set_light_level(level))
        )
        for entry in (self.exposure, self.gain, self.level):
            entry.refused.connect(session.tasks.failed)
        session.changed.connect(self._show_state)
        viewer.scene_shown.connect(self._show_histogram)
        timer = QTimer(self, interval=_WAITING_POLL_MS)
        timer.timeout.connect(self._show_waiting)
        timer.start()
        self._show_state()

    def _show_state(self) -> None:
        bench = self._session.bench
        self.setEnabled(bool(bench) and not self._session.activity)
        self._layout.setRowVisible(self._light_row, bool(bench and bench.light))
        self._layout.setRowVisible(
            self._format_row, bool(bench and bench.camera.info.pixel_formats)
        )
        if not bench:
            return
        info, capture = bench.camera.info, bench.camera.capture
        self.background.setVisible("background" in bench.profile.setup.references)
        self.exposure.show_value(capture.exposure_s)
        self.gain.show_value(capture.gain_db)
        self.region.show_text(str(capture.region or ""))
        for control in (self.exposure, self.auto):
            control.setEnabled(bool(info.exposure_range_s))
        self.gain.setEnabled(bool(info.gain_range_db))
        self.features.setVisible(bench.camera.has_features)
        self.light.setChecked(self._session.light_on)
        self.binning.clear()
        for factor in info.binnings:
            self.binning.addItem(f"Bin {factor}", factor)
        self.binning.setCurrentIndex(self.binning.findData(capture.binning))
        self.pixel_format.clear()
        self.pixel_format.addItems(info.pixel_formats)
        self.pixel_format.setCurrentText(capture.pixel_format or "")
        states = (
            f"{kind.capitalize()}: "
            + ("applied" if matching_part(frame.capture, capture) else "off, settings differ")
            for kind, frame in dict(bench.references).items()
        )
        self.references.setText(". ".join(states) or "No dark or background frame is applied")

    def _show_waiting(self) -> None:
        bench = self._session.bench
        reason = (bench.camera.waiting if bench else None) or ""
        if reason != self.waiting.text():
            self.waiting.setText(reason)
            self._layout.setRowVisible(self.waiting, bool(reason))
            if reason and reason not in self._told:  # this panel may be on another page
                self._told.add(reason)
                self._session.told.emit(reason)

    def _show_histogram(self) -> None:
        if (
            not (scene := self._viewer.scene)
            or not self.isVisible()
            or time.monotonic() < self._histogram_due
        ):
            return
        self._histogram_due = time.monotonic() + _HISTOGRAM_PERIOD_S
        share = saturated_share(scene.pixels, scene.full_scale)
        self.warning.setText(f"Saturated: {share:.2%} of the pixels" if share else "")
        if self._session.is_streaming:  # a plot is slow to draw among a burst's busy threads
            return
        values = sample_pixels(scene.pixels, 20_000)
        top = (
            scene.full_scale if math.isfinite(scene.full_scale) else max(float(values.max()), 1e-9)
        )
        counts, edges = np.histogram(values, _HISTOGRAM_BINS, (0, top))
        self._histogram.setData(edges, np.log1p(counts))

    def _adjust(self, **changes: object) -> None:
        self._session.use(lambda bench: bench.camera.adjust(**changes))

    def _take_visible_region(self) -> None:
        if not ((bench := self._session.bench) and self._viewer.scene):
            return
        pitch_um, info = self._viewer.scene.pitch_um, bench.camera.info
        left, top, right, bottom = (
            min(max(round(at_um / pitch_um), 0), size)
            for at_um, size in zip(
                self._viewer.panes.camera.visible_um, (info.width, info.height) * 2, strict=True
            )
        )
        if right > left and bottom > top:
            self._adjust(region=Region(x=left, y=top, width=right - left, height=bottom - top))

    def _auto_expose(self) -> None:
        self._session.take("Choosing the exposure", expose_for)

    def _take(self, kind: ReferenceKind) -> None:
        def take(bench: Bench, cancel: Event) -> None:
            bench.take_reference(kind, cancel)

        self._session.take(f"Taking the {kind}", take)

    def _clear(self) -> None:
        self._session.use(lambda bench: bench.references.clear())
