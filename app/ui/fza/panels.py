"""Puts the FZA experiment into the window."""

from unlensed.app.ui.fza.mask_dialog import MaskDialog
from unlensed.app.ui.fza.methods_panel import MethodsPanel
from unlensed.app.ui.fza.targets_panel import TargetsPanel
from unlensed.app.ui.widgets.steps import Step
from unlensed.app.ui.workspace import Workspace


def add_fza_panels(workspace: Workspace) -> None:
    workspace.steps.add(Step.RECORD, targets := TargetsPanel(workspace))
    workspace.steps.add(Step.PUBLISH, methods := MethodsPanel(workspace))
    targets.recorded.connect(methods.take_runs)
    workspace.add_tool(
        "Design a mask…", "bullseye", lambda: workspace.tasks.show(MaskDialog(workspace))
    )
