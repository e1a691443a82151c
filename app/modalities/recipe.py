"""How to reconstruct, and what to make of the result."""

from typing import Any

import numpy as np
from pydantic import Field

from unlensed.app.common.line import Line
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.methods import reconstruct
from unlensed.reconstruction.result import Image, Monitor, Reconstruction
from unlensed.resources.settings import Settings


class Extras(Settings):
    unwrap: bool = Field(False, description="Unwrap the phase")
    flatten: bool = Field(False, description="Unwrap the phase and remove the background's tilt")
    optical_path: bool = Field(False, description="Also write the optical path in nm")
    line: Line | None = Field(None, description="Also write a profile from X,Y:X,Y, in pixels")
    depth_span_um: float | None = Field(
        None,
        gt=0,
        le=1e7,
        description="Also write a depth stack this deep, and an all-in-focus image",
    )
    depth_planes: int = Field(21, ge=2, le=1000, description="Planes in the depth stack")

    @property
    def depth_offsets_um(self) -> list[float]:
        half_um = (self.depth_span_um or 0) / 2
        offsets_um: list[float] = np.linspace(-half_um, half_um, self.depth_planes).tolist()
        return offsets_um if half_um else []


class Recipe(Settings):
    method: str
    settings: dict[str, Any] = Field(default_factory=dict)
    device: str = "auto"
    extras: Extras = Extras()

    def apply(self, frames: MethodInput, monitor: Monitor) -> Reconstruction | Image:
        solved: Reconstruction | Image = reconstruct(
            frames, self.method, device=self.device, monitor=monitor, **self.settings
        )
        return solved


def summary(report: dict[str, Any]) -> list[str]:
    """What an iterative method did and corrected, in words."""
    lines = []
    if "iterations" in report:
        ended = "Converged" if report["converged"] else "Not yet converged"
        residual = f", residual {report['residual']:.4f}" if "residual" in report else ""
        lines.append(f"{ended} after {report['iterations']} iterations{residual}.")
    if "noise" in report:
        lines.append(f"The noise is {report['noise']:.1%} of white.")
    sizes = {
        "{:.2f} px of drift": np.hypot(
            *np.transpose(report.get("drift_down_right_px", [[0, 0]]))
        ).max(),
        "{:.1f} µm of height error": np.abs(report.get("height_errors_um", [0])).max(),
        "{:.1%} of brightness": np.ptp(report.get("brightness", [1])).round(3),
        "{:.1%} of gain": np.ptp(report.get("gains", [1])).round(3),
        "{:.1f} px of centre": np.abs(report.get("centre_errors_down_right_px", 0)).max().round(1),
        "{:+.2%} of r1": round(report.get("r1_error", 0), 4),
        "{:.2f}° of the mask's tilt": np.hypot(*report.get("mask_tilt_deg", (0, 0))),
        "{:.1f} µm of over-etch": round(report.get("etch_um", 0), 1),
        "{} dead or hot pixels": report.get("stuck_pixels"),
        "{} saturated pixels": sum(report.get("saturated_pixels", [])),
    }
    if corrected := [text.format(size) for text, size in sizes.items() if size]:
        lines.append(f"Corrected {', '.join(corrected)}.")
    return lines
