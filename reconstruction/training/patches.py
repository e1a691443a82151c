"""A data set of patches from recorded holograms, labelled by an iterative method."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from unlensed.reconstruction.core import fft, spectral
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.alignment import corrected
from unlensed.reconstruction.holography.background import evenly_lit
from unlensed.reconstruction.holography.measurement import Measurement, Plane
from unlensed.reconstruction.holography.network_field import asm_field
from unlensed.reconstruction.methods import reconstruct
from unlensed.reconstruction.result import Monitor, portion
from unlensed.reconstruction.training.dataset import (
    Description,
    Samples,
    Split,
    write_description,
    write_samples,
)
from unlensed.reconstruction.training.settings import PatchSettings

_TEST_EVERY = 3
_MARGIN_SHARE = 0.375  # of a patch's side, each way
_LEAST_STRUCTURE, _MOST_SATURATED = 0.01, 0.002
_TRIES = 10  # for each patch wanted
_MOST_BYTES = 8_000_000_000


@dataclass(frozen=True)
class PatchSource:
    """One stack or frame. Its patches all go to training, or all to testing."""

    name: str
    read: Callable[[], Holograms]


def write_patches(
    sources: Sequence[PatchSource],
    settings: PatchSettings,
    folder: Path,
    device: torch.device,
    monitor: Monitor,
) -> Description:
    """With only one source, its left two thirds train and the rest tests."""
    if settings.patches * 2 * (_context(settings) ** 2 + 4 * settings.side**2) > _MOST_BYTES:
        raise ValueError(f"a data set has at most {_MOST_BYTES / 1e9:g} GB; ask for fewer patches")
    rng = np.random.default_rng(settings.seed)
    order = rng.permutation(len(sources))[: settings.patches].tolist()
    kept: dict[Split, list[Samples]] = {"train": [], "test": []}
    names: dict[Split, list[str]] = {"train": [], "test": []}
    dropped, methods, refused = {"blank": 0, "saturated": 0}, set(), {}
    for done, source in enumerate(sources[index] for index in order):
        frame = _Frame(source, settings, device, portion(monitor, done, len(order)))
        if frame.doubt:
            refused[source.name] = frame.doubt
            continue
        methods.add(frame.method)
        if len(methods) > 1:
            raise ValueError(
                "single frames have no labels, and stacks do; give one kind, or --labels none"
            )
        width = frame.amplitude.shape[1]
        parts: dict[Split, tuple[int, int]] = {
            "train" if (done - len(refused)) % _TEST_EVERY else "test": (0, width)
        }
        if len(order) - len(refused) == 1:
            parts = {"train": (0, cut := width * 2 // 3), "test": (cut, width)}
        for split, (left, right) in parts.items():
            count = round(settings.patches / len(order) * (right - left) / width)
            kept[split] += frame.patches(max(count, 1), (left, right), rng, dropped)
            names[split].append(source.name)
    for split, samples in kept.items():
        if not samples and refused:
            name, doubt = next(iter(refused.items()))
            raise ValueError(
                f"too few sources give reliable labels to {split} on. In {name}: {doubt} "
                "Or give --labels none"
            )
        if not samples:
            raise ValueError(
                f"no patch is left to {split} on: {dropped['blank']} were blank and "
                f"{dropped['saturated']} saturated"
            )
    description = Description(
        name=Path(sources[0].name).name,
        labels=methods.pop(),
        judged=True,
        counts={split: write_samples(folder, split, samples) for split, samples in kept.items()},
        details={
            "sources": names,
            "dropped": dropped,
            "unreliable": refused,
            "settings": settings.model_dump(),
        },
    )
    write_description(folder, description)
    return description


def _context(settings: PatchSettings) -> int:
    return settings.side + 2 * round(_MARGIN_SHARE * settings.side)


class _Frame:
    """Propagated and labelled whole, as a patch alone lacks the light that has spread from it."""

    def __init__(
        self, source: PatchSource, settings: PatchSettings, device: torch.device, monitor: Monitor
    ) -> None:
        holograms = source.read()
        self._name = source.name
        self._settings = settings
        several = len(holograms.frames) > 1
        self.method = str(settings.labels)
        if self.method == "auto":
            self.method = "multi-height" if several else "none"
        if self.method == "multi-height" and not several:
            raise ValueError(f"{source.name} has one height, so it cannot have multi-height labels")
        self.label, self.doubt = None, ""
        result = None
        if self.method != "none":
            result = reconstruct(holograms, self.method, device=str(device), monitor=monitor)
            self.doubt = "" if result.reliable else result.advice[0]
        measurement = Measurement.of(holograms, device, monitor)
        if several:
            measurement = corrected(measurement, monitor)
        measurement, light = evenly_lit(measurement)
        plane, optics = measurement.planes[0], holograms.optics
        other = max(measurement.planes, key=lambda each: abs(each.distance_um - plane.distance_um))
        self.geometry = np.array([optics.medium_wavelength_um, optics.pitch_um, plane.distance_um])
        self.amplitude = plane.amplitude
        self.saturated = plane.saturated
        self.asm = asm_field(measurement)
        self.held_out = None if other is plane else _without_drift(other, optics.pitch_um)
        self.held_out_um = None if other is plane else np.array(other.distance_um)
        if result:
            self.label = result.planes / light

    def patches(
        self,
        count: int,
        columns: tuple[int, int],
        rng: np.random.Generator,
        dropped: dict[str, int],
    ) -> Iterator[Samples]:
        """Shifted at random, and flipped or turned, which propagation does not notice."""
        side, context = self._settings.side, _context(self._settings)
        margin = (context - side) // 2
        height, width = self.amplitude.shape
        first = max(columns[0], margin)
        last = min(columns[1], width - margin) - side
        if height < context or last < first:
            edges = (columns[0] == 0) + (columns[1] == width)
            room = min(
                height / (1 + 2 * _MARGIN_SHARE),
                (columns[1] - columns[0]) / (1 + _MARGIN_SHARE * edges),
            )
            raise ValueError(
                f"{self._name} has room for patches of up to {int(room) // 16 * 16} pixels "
                f"and their margins, not {side}; give a smaller side, or larger frames"
            )
        for _ in range(_TRIES * count):
            top = rng.integers(margin, height - margin - side + 1)
            left = rng.integers(first, last + 1)
            inner = np.s_[..., top : top + side, left : left + side]
            outer = np.s_[top - margin : top + side + margin, left - margin : left + side + margin]
            if (
                self.saturated is not None
                and self.saturated[outer].float().mean() > _MOST_SATURATED
            ):
                dropped["saturated"] += 1
            elif _structure(self.asm[inner]) < _LEAST_STRUCTURE:
                dropped["blank"] += 1
            else:
                turns, step = int(rng.integers(4)), int(rng.choice((1, -1)))

                def varied(part: torch.Tensor, turns: int = turns, step: int = step) -> np.ndarray:
                    return np.rot90(part.half().cpu().numpy(), turns, (-2, -1))[..., ::step]

                label, held_out = (
                    None if each is None else varied(each[inner])
                    for each in (self.label, self.held_out)
                )
                amplitude, asm = varied(self.amplitude[outer]), varied(self.asm[inner])
                yield Samples(self.geometry, amplitude, asm, label, held_out, self.held_out_um)
                if not (count := count - 1):
                    return


def _without_drift(plane: Plane, pitch_um: float) -> torch.Tensor:
    """Its amplitude, moved to where the first frame has the sample."""
    image = plane.amplitude
    down, across = (
        torch.fft.fftfreq(n, pitch_um, device=image.device) * (2 * math.pi * shift_um)
        for n, shift_um in zip(image.shape, plane.shift_um, strict=True)
    )
    return fft.backward(fft.forward(image + 0j) * spectral.phasor(down[:, None] + across)).real


def _structure(field: torch.Tensor) -> float:
    """The spread that is left after taking out white noise, which 4 × 4 pixels average away."""
    fine, coarse = (each.var((1, 2)).sum() for each in (field, functional.avg_pool2d(field, 4)))
    return math.sqrt(max(float(coarse - fine / 16), 0))
