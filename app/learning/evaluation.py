"""Scoring weights on data sets, as a table and a figure."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from unlensed.app.learning.figures import draw_comparison
from unlensed.app.storage.files import checked_new, new_folder
from unlensed.app.storage.tables import write_csv
from unlensed.reconstruction.networks.metadata import WEIGHTS_FILE, named_weights
from unlensed.reconstruction.result import Monitor, portion, unwatched

if TYPE_CHECKING:
    from unlensed.reconstruction.training.evaluation import Evaluation


@dataclass(frozen=True)
class EvaluateJob:
    sets: tuple[Path, ...]
    weights: tuple[Path, ...]
    """Files, training folders, or `shipped`."""
    folder: Path
    device: str = "auto"

    def run(self, monitor: Monitor = unwatched) -> str:
        """Returns the table, in Markdown."""
        from unlensed.reconstruction.core.compute import choose_device
        from unlensed.reconstruction.training.evaluation import evaluate

        checked_new(self.folder)
        weights = [(_name(path), named_weights(path, "istaholo")) for path in self.weights]
        found: dict[str, Evaluation] = {}
        for done, folder in enumerate(self.sets):
            name = folder.resolve().name
            name = f"{name} ({done + 1})" if name in found else name
            share = portion(monitor, done, len(self.sets))
            found[name] = evaluate(folder, weights, choose_device(self.device), share)
        rows = {
            f"{name}, {part}": row
            for name, each in found.items()
            for part, row in each.parts.items()
        }
        table = _markdown(found)
        with new_folder(self.folder) as scratch:
            (scratch / "table.md").write_text(f"{table}\n", "utf-8")
            write_csv(
                scratch / "table.csv",
                ("set", "method", "psnr_db", "ssim"),
                ((name, s.method, s.psnr_db, s.ssim) for name, row in rows.items() for s in row),
            )
            write_csv(
                scratch / "physics.csv",
                ("set", "method", "misfit_share", "optical_path_share"),
                (
                    (name, *values)
                    for name, each in found.items()
                    for values in zip_longest(
                        each.methods, each.misfits, each.path_shares, fillvalue=""
                    )
                ),
            )
            if rows:
                draw_comparison(rows, scratch / "comparison.png")
        return table


def _name(path: Path) -> str:
    return path.resolve().parent.name if path.name == WEIGHTS_FILE else path.resolve().name


def _markdown(found: dict[str, Evaluation]) -> str:
    methods = next(iter(found.values())).methods
    lines = [["Score", *methods], ["---"] * (len(methods) + 1)]
    for name, each in found.items():
        lines += (
            [f"{name}, {part}: PSNR dB / SSIM", *(f"{s.psnr_db:.2f} / {s.ssim:.3f}" for s in row)]
            for part, row in each.parts.items()
        )
        held_out = "another height" if each.other_height else "the test frames"
        shares = {"optical path": each.path_shares, f"misfit to {held_out}": each.misfits}
        lines += (
            [f"{name}, {what}", *(f"{100 * share:.1f} %" for share in values)]
            for what, values in shares.items()
            if values
        )
    escaped = [[cell.replace("|", "\\|") for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*escaped, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in escaped)
