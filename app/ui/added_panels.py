"""Puts the panels for measuring, and for zone plates, on their pages."""

from unlensed.app.ui.analysis.objects_panel import add_measuring
from unlensed.app.ui.analysis.tracks_panel import add_tracking
from unlensed.app.ui.fza.panels import add_fza_panels
from unlensed.app.ui.workspace import Workspace


def add_panels(workspace: Workspace) -> None:
    """Called once, when the window's own panels are in place."""
    add_measuring(workspace)
    add_tracking(workspace)
    add_fza_panels(workspace)
