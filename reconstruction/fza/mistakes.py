"""Mistakes in what is said of the frames, as their spectra show them whatever the picture is."""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core.binning import binned
from unlensed.reconstruction.fza import psf
from unlensed.reconstruction.fza.frames import white_noise
from unlensed.reconstruction.fza.rings import LEAST_DETAIL, ZoneRings
from unlensed.reconstruction.fza.shadows import MIN_SIDE_PX, Shadows

_R1_GROWTHS, _R1_NEAR = (-0.5, 1.0), 0.005
_CLEARLY = 1.5  # times the score of what was said
_PSF_ZOOMS = 2, 1 / 2, 3, 1 / 3, 4, 1 / 4, 8, 1 / 8
_MOST_PSF_PIXELS = 70e6
_FINE_CELLS, _LOWEST, _BAND_TOPS = 9, 0.01, (0.08, 0.15, 0.3)  # the last two in cycles a pixel
_WINDOW_SPREAD, _LEAST_LIKENESS, _SURE_LIKENESS = 2.0, 4.0, 10.0
_CUT_SHARE, _REACH_SHARE = 0.3, 0.9
CUT_PSF = (
    "The PSF is cut off: its pattern is still bright at its edge, and the object's shadows reach "
    "further. Measure it on more of the sensor, use a smaller region, or give the plate's geometry."
)
OTHER_PSF = "The frames do not bear this PSF's pattern. Check its binning, distance and order."


@dataclass(frozen=True)
class Remedy:
    shadows: Shadows
    findings: dict[str, Any]
    sentence: str


def remedy_for(shadows: Shadows, frames: Tensor, *, reorder: bool = True) -> Remedy | None:
    """Another r1, order or binning that these binned frames clearly match better."""
    grey, given = frames.mean(1), tuple(range(len(frames)))
    orders = permutations(given) if reorder else [given]
    if shadows.psfs is None:
        return _other_plate(shadows, grey, list(orders))
    return _other_psfs(shadows, grey, list(orders))


def regrown(shadows: Shadows, factor: float) -> Remedy:
    """With the r1 at which a fit has stopped, from which another can go on."""
    assert shadows.plate
    plate = shadows.plate.grown(factor)
    sentence = f"The frames show an r1 near {plate.r1_um:.0f} µm"
    return Remedy(replace(shadows, plate=plate), {"r1_um": round(plate.r1_um, 1)}, sentence)


def at_best_depth(shadows: Shadows, frames: Tensor) -> Remedy:
    """With the set of PSFs, out of a depth stack, that the frames match best."""
    assert shadows.psfs is not None
    count, patterns = len(frames), _patterns(frames.mean(1))
    sets = [shadows.psfs[at : at + count] for at in range(0, len(shadows.psfs), count)]
    scores = [_likeness(patterns, replace(shadows, psfs=each)) for each in sets]
    best = int(np.argmax(scores))
    sentence = f"Of the PSF's {len(sets)} depths, number {best + 1} matches best and was used."
    return Remedy(replace(shadows, psfs=sets[best]), {"psf_depth": best + 1}, sentence)


def psf_doubts(shadows: Shadows, frames: Tensor) -> list[str]:
    """For frames so few that any PSF would fit them."""
    if _likeness(_patterns(grey := frames.mean(1)), shadows) > _LEAST_LIKENESS:
        return []
    # Small or dim frames may show too little even of the right one.
    return [OTHER_PSF] * (_likeness(_patterns(_made_up(shadows, grey)), shadows) > _SURE_LIKENESS)


def is_cut_off(shadows: Shadows) -> bool:
    """Whether a PSF's light runs off its edge, where the frames still need it."""
    for image in psf.measured_images(shadows):
        for axis, (n, lit) in enumerate(zip(shadows.shape, shadows.support, strict=True)):
            profile = image.mean((0, 2 - axis))
            edge = max(len(profile) // 32, 1)
            bright = max(profile[:edge].mean(), profile[-edge:].mean()) / profile.mean()
            if len(profile) < _REACH_SHARE * (n + lit) and bright > _CUT_SHARE:
                return True
    return False


def _other_plate(shadows: Shadows, grey: Tensor, orders: list[tuple[int, ...]]) -> Remedy | None:
    plate = shadows.plate
    assert plate
    if plate.other_r1_um:  # their rings differ
        return None
    said, trials = plate.magnification, []
    for order in orders:
        rings = ZoneRings(replace(shadows, plate=plate.picked(order)), grey)
        growths, scores = rings.scan(*_R1_GROWTHS)
        near = scores[np.abs((1 + growths) / said - 1) < _R1_NEAR]
        trials.append((scores.max(), near.max(), growths[scores.argmax()], order, rings))
    # Some orders, such as half a turn of four phases, have the same rings. Take the first.
    top = max(trial[0] for trial in trials)
    score, near, growth, order, rings = next(each for each in trials if each[0] >= 0.98 * top)
    if (
        score < max(rings.noise_score, _CLEARLY * trials[0][1])
        or rings.detail(growth) < LEAST_DETAIL
    ):
        return None
    found, findings, words = plate.picked(order), dict[str, Any](), []
    if found.phases_deg != plate.phases_deg:
        findings["phases_deg"] = list(found.phases_deg)
        words.append(f"the phases {','.join(f'{each:g}' for each in found.phases_deg)}")
    if near < 0.9 * score:
        found = found.grown(float(1 + growth) / said)
        findings["r1_um"] = round(found.r1_um, 1)
        words.append(f"an r1 near {found.r1_um:.0f} µm")
    try:
        uncalibrated = shadows.corrections.changed(calibrated_at_um=None)
        mended = replace(shadows, plate=found, corrections=uncalibrated)
    except ValueError:  # the pixels could not resolve such a plate
        return None
    return Remedy(mended, findings, f"The frames show {' and '.join(words)}") if words else None


def _other_psfs(shadows: Shadows, grey: Tensor, orders: list[tuple[int, ...]]) -> Remedy | None:
    assert shadows.psfs is not None
    psfs, patterns = shadows.psfs, _patterns(grey)
    remedies = [
        Remedy(
            replace(shadows, psfs=[psfs[index] for index in order]),
            {"psf_order": [index + 1 for index in order]},
            f"The frames show the PSFs in the order {','.join(str(index + 1) for index in order)}",
        )
        for order in orders
    ]
    remedies += [
        Remedy(
            replace(shadows, psfs=[_zoomed(each, zoom) for each in psfs]),
            {"psf_zoom": round(zoom, 4)},
            f"The frames show a PSF whose pixels are {zoom:.3g} times the size of theirs",
        )
        for zoom in _PSF_ZOOMS
        if min(psfs[0].shape[:2]) * zoom >= MIN_SIDE_PX * shadows.bin
        and psfs[0].size * zoom**2 < _MOST_PSF_PIXELS
        and psfs[0].shape[0] * zoom <= 4 * shadows.frames[0].shape[0]
    ]
    scores = [_likeness(patterns, each.shadows) for each in remedies]
    clear = max(scores) > max(_LEAST_LIKENESS, _CLEARLY * scores[0])
    return remedies[int(np.argmax(scores))] if clear else None


def _zoomed(image: np.ndarray, zoom: float) -> np.ndarray:
    image = image.astype(np.float32)
    if zoom < 1:
        return binned(image, round(1 / zoom))
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)


def _likeness(patterns: Tensor, shadows: Shadows) -> float:
    """How far the PSFs' spectra agree with these, in standard deviations of chance.

    Noise hides the finer frequencies of some masks, so the best of a few bands counts.
    """
    products = patterns * _patterns(_framed_psfs(shadows, shadows.shape, patterns.device))
    radii = torch.fft.fftshift(torch.hypot(*psf.frequencies(shadows.shape, patterns.device)), 0)
    products /= radii.clamp(min=_LOWEST)
    bands = torch.stack([products * ((radii > _LOWEST) & (radii < top)) for top in _BAND_TOPS])
    spreads = _WINDOW_SPREAD * bands.square().sum((1, 2, 3)).sqrt() + 1e-30
    return float((bands.sum((1, 2, 3)) / spreads).max())


def _framed_psfs(shadows: Shadows, shape: tuple[int, int], device: torch.device) -> Tensor:
    """Grey, and cut or padded to this shape."""
    images = []
    for image in psf.measured_images(shadows):
        down, across = np.subtract(shape, image.shape[1:]).tolist()
        margins = across // 2, across - across // 2, down // 2, down - down // 2
        images.append(functional.pad(torch.from_numpy(image.mean(0)), margins))
    return torch.stack(images).to(device)


def _made_up(shadows: Shadows, grey: Tensor) -> Tensor:
    """Frames of a random scene through the PSFs, with the contrast and the noise of these."""
    (height, width), device = shadows.shape, grey.device
    grid, generator = (2 * height, 2 * width), torch.Generator().manual_seed(0)
    scene, noise = torch.randn((2, *grey.shape), generator=generator).to(device)
    radii = torch.hypot(*psf.frequencies(grid, device)).clamp(min=_LOWEST)
    spectra = torch.fft.rfft2(scene[:, : height // 2, : width // 2], grid) / radii
    whole = torch.fft.irfft2(spectra * torch.fft.rfft2(_framed_psfs(shadows, grid, device)), grid)
    frames: Tensor = whole[:, 3 * height // 4 :, 3 * width // 4 :][:, :height, :width]
    return frames.mul(grey.std() / frames.std()).addcmul_(noise, white_noise(grey))


def _patterns(images: Tensor) -> Tensor:
    """The fine structure of each image's spectrum, which a picture passes on from its PSF."""
    down, across = (torch.hann_window(n, device=images.device).sqrt() for n in images.shape[1:])
    tapered = (images - images.mean((1, 2), keepdim=True)) * down[:, None] * across
    sizes: Tensor = torch.fft.fftshift(torch.fft.rfft2(tapered).abs(), 1)
    smooth = functional.avg_pool2d(sizes, _FINE_CELLS, 1, _FINE_CELLS // 2, count_include_pad=False)
    return sizes / (smooth + 1e-30) - 1
