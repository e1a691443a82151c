"""Scoring weights on data sets, as a table and a figure."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from unlensed.app.learning.figures import draw_comparison
from unlensed.app.storage.files import checked_new, new_folder
from unlensed.app.storage.tables import write_csv
from unlensed.reconstruction.networks.card import WEIGHTS_FILE, named_weights
from unlensed.reconstruction.result import Monitor, portion, unwatched

if TYPE_CHECKING:
    from unlensed.reconstruction.training.evaluation import Scores


@dataclass(frozen=True)
class EvaluateJob:
    sets: tuple[Path, ...]
    weights: tuple[Path, ...]
    """Files, training folders, or `shipped`."""
    folder: Path
    device: str = "auto"

    def run(self, monitor: Monitor = unwatched) -> str:
        """Returns the table, in Markdown."""
        from unlensed.reconstruction.compute import choose_device
        from unlensed.reconstruction.training.evaluation import evaluate

        checked_new(self.folder)
        weights = [(_name(path), named_weights(path, "istaholo")) for path in self.weights]
        rows: dict[str, list[Scores]] = {}
        for done, folder in enumerate(self.sets):
            share = portion(monitor, done, len(self.sets))
            name = folder.resolve().name
            if any(key.startswith(f"{name}, ") for key in rows):
                name = f"{name} ({done + 1})"
            for scores in evaluate(folder, weights, choose_device(self.device), share):
                rows.setdefault(f"{name}, {scores.part}", []).append(scores)
        table = _markdown(rows)
        with new_folder(self.folder) as scratch:
            (scratch / "table.md").write_text(f"{table}\n", "utf-8")
            write_csv(
                scratch / "table.csv",
                ("set", "method", "psnr_db", "ssim"),
                ((name, s.method, s.psnr_db, s.ssim) for name, row in rows.items() for s in row),
            )
            draw_comparison(rows, scratch / "comparison.png")
        return table


def _name(path: Path) -> str:
    return path.resolve().parent.name if path.name == WEIGHTS_FILE else path.resolve().name


def _markdown(rows: dict[str, list[Scores]]) -> str:
    methods = [scores.method for scores in next(iter(rows.values()))]
    lines = [["PSNR dB / SSIM", *methods], ["---"] * (len(methods) + 1)]
    lines += [
        [name, *(f"{s.psnr_db:.2f} / {s.ssim:.3f}" for s in row)] for name, row in rows.items()
    ]
    escaped = [[cell.replace("|", "\\|") for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*escaped, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in escaped)
