"""Count, confluence and mass against time, and the doubling time that they give."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import numpy as np

from unlensed.app.analysis.files import Summary
from unlensed.app.common.numbers import plain_number
from unlensed.reconstruction.analysis.growth import Doubling, doubling
from unlensed.reconstruction.analysis.objects import Columns

CURVES = {"count": "Count", "confluence": "Confluence (%)", "dry_mass_pg": "Dry mass (pg)"}
_FITTED = "dry_mass_pg", "count"
_UNITS = ("h", 3600), ("min", 60), ("s", 1)


def curves_of(summaries: Sequence[Summary], interval_s: float | None) -> Columns:
    """A row for each time point. It has `time_s` if the times are known."""
    numbers = np.array([each["time_point"] for each in summaries])
    times: Columns = {}
    if interval_s:
        times["time_s"] = (numbers - 1) * interval_s
    elif all(each.get("time_s") is not None for each in summaries):
        times["time_s"] = np.array([each["time_s"] for each in summaries], float)
    elif all(each.get("time") for each in summaries):
        dates = [datetime.fromisoformat(each["time"]) for each in summaries]
        times["time_s"] = np.array([(date - dates[0]).total_seconds() for date in dates])
    keys = {key: key for key in ("count", "found", "confluence", "density_per_mm2")}
    keys |= {"dry_mass_pg": "total_dry_mass_pg", "focus_um": "focus_um", "reliable": "reliable"}
    columns = {name: np.array([each[key] for each in summaries]) for name, key in keys.items()}
    return {"time_point": numbers, **times, **columns}


def growth_of(curves: Columns) -> Summary:
    """The doubling time by mass or, if that gives none, by count; and each of those fits."""
    times = curves.get("time_s", curves["time_point"])
    fits = {name: doubling(times.tolist(), curves[name].tolist()) for name in _FITTED}
    unit = "s" if "time_s" in curves else "time_points"
    name = next((name for name in fits if fits[name]), None)
    best = fits[name] if name else None
    return {
        f"doubling_time_{unit}": best and best.time,
        f"doubling_uncertainty_{unit}": best and best.uncertainty,
        "doubling_of": name,
        "fits": {name: fit and asdict(fit) for name, fit in fits.items()},
    }


def doubling_text(growth: Summary) -> str:
    if not (name := growth["doubling_of"]):
        return "No growth can be told from the scatter."
    fit = Doubling(**growth["fits"][name])
    unit, size = _unit(fit.time) if "doubling_time_s" in growth else ("time points", 1)
    time, doubt = plain_number(fit.time / size), plain_number(fit.uncertainty / size, 2)
    by = "count" if name == "count" else "dry mass"
    return f"Doubling time {time} ± {doubt} {unit} (95 % confidence), by {by}."


def to_plot(
    curves: Columns, growth: Summary, name: str
) -> tuple[str, np.ndarray, np.ndarray, np.ndarray | None]:
    """The time axis's label, the times, one curve's values, and its fit if it has one."""
    times = curves.get("time_s", curves["time_point"])
    unit, size = _unit(times[-1])
    label, size = (f"Time ({unit})", size) if "time_s" in curves else ("Time point", 1)
    values = curves[name] * (100.0 if name == "confluence" else 1.0)
    if name != "confluence":  # nothing is counted in a result that is not reliable
        values[~curves["reliable"]] = np.nan
    fit = growth["fits"].get(name)
    return label, times / size, values, Doubling(**fit).at(times) if fit else None


def draw_curves(path: Path, curves: Columns, growth: Summary) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.5, 7), layout="constrained")
    panels = figure.subplots(len(CURVES), sharex=True)
    for panel, (name, title) in zip(panels, CURVES.items(), strict=True):
        label, times, values, fit = to_plot(curves, growth, name)
        panel.plot(times, values, "o", color="#1f5f9e", markersize=4, label="Measured")
        if fit is not None:
            panel.plot(times, fit, color="#e07b00", label="Exponential fit")
            panel.legend(frameon=False)
        panel.set_ylabel(title)
        panel.update_datalim([(times[0], 0)])
        panel.autoscale_view()
    panels[-1].set_xlabel(label)
    figure.suptitle(doubling_text(growth), fontsize=11)
    figure.savefig(path, format="png", dpi=150)


def _unit(time_s: float) -> tuple[str, int]:
    return next((each for each in _UNITS if time_s >= 3 * each[1]), _UNITS[-1])
