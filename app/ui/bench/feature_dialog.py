"""A browser for all of a camera's features."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)
from shiboken6 import isValid

from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.widgets.controls import Entry, button
from unlensed.app.ui.widgets.labels import plain_label
from unlensed.app.ui.widgets.layouts import resize_within_screen
from unlensed.drivers.camera.protocol import Feature

_ROWS_AT_ONCE = 25


class FeatureDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self.setWindowTitle("Camera features")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        resize_within_screen(self, 560, 600)
        self.search = QLineEdit(placeholderText="Search")
        self.message = plain_label(wrap=True)
        self.tree = QTreeWidget()
        self.tree.setHeaderLabels(["Feature", "Value"])
        self.tree.setColumnWidth(0, 300)
        self.editors: dict[str, QWidget] = {}
        self._filling: object = None
        layout = QVBoxLayout(self)
        for widget in (self.search, self.tree, self.message):
            layout.addWidget(widget)
        self.search.textChanged.connect(self._filter)
        self._load()

    def _load(self) -> None:
        if bench := self._session.bench:
            self._session.tasks.run(
                bench.camera.features, self._fill, failed=self.message.setText, owner=self
            )

    def _fill(self, features: list[Feature]) -> None:
        self._filling = filling = object()
        self._session.tasks.in_slices(self._rows(features, filling), lambda: None)

    def _rows(self, features: list[Feature], filling: object) -> Iterator[None]:
        """A camera may have a thousand features, so the event loop gets turns between them."""
        scrolled, editors = self.tree.verticalScrollBar().value(), {}
        self.tree.clear()
        self.editors = {}
        groups = {
            name: QTreeWidgetItem(self.tree, [name])
            for name in dict.fromkeys(f.category for f in features)
        }
        self.tree.expandAll()
        for number, feature in enumerate(features, 1):
            if number % _ROWS_AT_ONCE == 0:
                yield
                if not isValid(self) or self._filling is not filling:
                    return
            item = QTreeWidgetItem(
                groups[feature.category], [feature.name, "" if feature.writable else feature.value]
            )
            item.setToolTip(0, feature.help)
            if feature.writable:
                editors[feature.name] = self._editor(feature)
                self.tree.setItemWidget(item, 1, editors[feature.name])
        self.editors = editors
        self._filter()
        self.tree.verticalScrollBar().setValue(scrolled)

    def _editor(self, feature: Feature) -> QWidget:
        if feature.kind == "command":
            return button("Run", feature.help, lambda: self._set(feature, ""))
        if feature.kind in ("enumeration", "boolean"):
            combo = QComboBox()
            combo.addItems(feature.choices or ("False", "True"))
            combo.setCurrentText(feature.value)
            combo.textActivated.connect(lambda text: self._set(feature, text))
            return combo
        entry = Entry(feature.value, feature.help)
        entry.entered.connect(lambda text: self._set(feature, text))
        return entry

    def _set(self, feature: Feature, text: str) -> None:
        """One feature may change or lock others, so all are read again."""

        def ended() -> None:
            self._session.changed.emit()
            self._load()

        self.message.clear()
        if bench := self._session.bench:
            self._session.tasks.run(
                lambda: bench.camera.set_feature(feature.name, text),
                ended=ended,
                failed=self.message.setText,
                owner=self,
            )

    def _filter(self) -> None:
        wanted = self.search.text().strip().lower()
        for item in self.tree.findItems(
            "", Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive
        ):
            item.setHidden(bool(item.parent()) and wanted not in item.text(0).lower())
