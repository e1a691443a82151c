"""A method's report, in words."""

from typing import Any

import numpy as np


def report_lines(report: dict[str, Any]) -> list[str]:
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
