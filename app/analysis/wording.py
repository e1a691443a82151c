"""A measurement's summary in sentences, for the command line and the window."""

from unlensed.app.analysis.curves import doubling_text
from unlensed.app.analysis.files import Summary
from unlensed.app.common.numbers import plain_number
from unlensed.app.common.quantities import counted


def count_text(summary: Summary) -> str:
    marks = {"at the edge": summary["at_edge"], "unreliable": summary["unreliable"]}
    left_out = " and ".join(f"{count:,} {why}" for why, count in marks.items() if count)
    return f"{counted(summary['count'], 'object')} counted" + (
        f", besides {left_out}." if left_out else "."
    )


def summary_lines(summary: Summary) -> list[str]:
    """Of one picture."""
    density, confluence = plain_number(summary["density_per_mm2"], 3), summary["confluence"]
    lines = [
        count_text(summary),
        f"Density {density} per mm², confluence {100 * confluence:.1f} %.",
    ]
    medians = [
        f"{name} {plain_number(summary[key]['median'], 3)} {unit}"
        for name, key, unit in (
            ("diameter", "diameter_um", "µm"),
            ("dry mass", "dry_mass_pg", "pg"),
        )
        if summary[key]
    ]
    return [*lines, f"Median {', '.join(medians)}."] if medians else lines


def report_lines(summary: Summary) -> list[str]:
    """Of a measurement's folder."""
    lines = summary_lines(summary)
    if not summary["reliable"]:
        lines += ["The result is NOT reliable, so every object is marked. Each has its numbers."]
    lines += summary["advice"]
    if "time_points" not in summary:
        return lines
    x, y, z = (f"{each:+z.1f}" for each in summary["drift_um"].values())
    return [
        f"{counted(summary['time_points'], 'time point')}, "
        f"{counted(summary['divisions'], 'division')}.",
        doubling_text(summary),
        f"Drift taken out: {x} µm in x, {y} µm in y and {z} µm in focus.",
        f"At time point {summary['time_point']}:",
        *(f"  {line}" for line in lines),
        *summary["left_out"],
    ]
