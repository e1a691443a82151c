"""The object's distance, from how much the plate's shadow has grown: by gap / distance."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction import fft
from unlensed.reconstruction.compute import choose_device
from unlensed.reconstruction.fza import admm
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.frames import binned_frames
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Focus, Monitor, Step, unwatched

_RANGE_GAPS = 10, 3000
_BINS_A_RING, _TRIALS_A_PEAK, _TRIALS = 16, 128, (50, 4000)
_BAND = 1.1  # of the outermost zone's frequency
_LEAST_SCORE, _SURE_SCORE = 3.5, 25.0
_FIT_EFFORT = 250  # iterations times the score, as a faint peak starts further off


def autofocus(
    shadows: Shadows,
    range_um: tuple[float, float] | None = None,
    *,
    device: str = "auto",
    monitor: Monitor = unwatched,
) -> Focus:
    plate, chosen = shadows.plate, choose_device(device)
    if not plate or shadows.psfs is not None:
        raise ValueError("a measured PSF holds for one distance, so it cannot be focused")
    near_um, far_um = range_um or (plate.gap_um * _RANGE_GAPS[0], plate.gap_um * _RANGE_GAPS[1])
    if not 0 < near_um < far_um:
        raise ValueError("a range to focus in runs from one positive distance to a larger one")
    monitor(Step(0))
    frames = binned_frames(shadows, chosen)[0].mean(1)
    least, most = plate.gap_um / far_um, plate.gap_um / near_um
    growths, scores, best_anywhere = _scores(_rings(shadows, frames), most, least)
    curve = ((plate.gap_um / growths).tolist(), scores.tolist())
    growth, score = float(growths[scores.argmax()]), float(scores.max())
    if score < max(_LEAST_SCORE, best_anywhere / 2):  # noise, or another peak's ripple
        return Focus(None, "the frames match this plate at no distance in the range", *curve)
    # A few zones make a broad peak, which the picture's own spectrum pulls aside.
    if score < _SURE_SCORE or not least < growth < most:
        iterations = round(_FIT_EFFORT / min(score, _SURE_SCORE))
        growth = _fitted(shadows.focused_at(plate.gap_um / growth), frames, iterations, monitor)
    if not least <= growth <= most:
        end = "near" if growth > most else "far"
        return Focus(
            None, f"the object lies beyond the {end} end of the range, or r1 is off", *curve
        )
    return Focus(plate.gap_um / growth, "", *curve)


def _rings(shadows: Shadows, frames: Tensor) -> np.ndarray:
    """How the frames' spectra turn with u = r1² f², in even steps of u, scaled by their noise.

    A shadow that has grown m times multiplies the picture's spectrum by sin(π m² u − φ). Summed
    over the phases with exp(∓iφ), the spectra's product then goes as exp(−2πi m² u), whatever the
    picture is. So one transform of each frame serves every distance.
    """
    plate = shadows.plate
    assert plate
    r1_px = plate.r1_um / shadows.binned_pitch_um
    width_px = min((plate.aperture_um or math.inf) / shadows.binned_pitch_um, max(shadows.shape))
    count = math.ceil(_BINS_A_RING * min(_BAND * width_px / r1_px / 2, r1_px / 2) ** 2)
    # Without a Laplacian first, the plate's pedestal would leak all over the spectrum.
    fine = frames.diff(2, 1)[:, :, 1:-1] + frames.diff(2, 2)[:, 1:-1]
    fine /= fine.abs().max().clamp(min=1e-30)
    fy, fx = (torch.fft.fftfreq(n, device=frames.device) for n in fine.shape[1:])
    sums = fine.new_zeros((2, *fine.shape[1:]), dtype=torch.complex64)
    centres_px = shadows.binned_centres_px().tolist()
    for image, phase_deg, (down, right) in zip(fine, plate.phases_deg, centres_px, strict=True):
        spectrum = fft.tapered_spectrum(image).mul_(torch.exp(2j * math.pi * right * fx))
        spectrum *= torch.exp(2j * math.pi * down * fy)[:, None]
        turn = complex(np.exp(1j * math.radians(phase_deg)))
        sums[0].add_(spectrum, alpha=1 / turn)
        sums[1].add_(spectrum, alpha=turn)
    index = ((fy[:, None] ** 2 + fx**2) * (_BINS_A_RING * r1_px**2)).long().clamp_(max=count)

    def binned(values: Tensor) -> Tensor:
        return torch.bincount(index.flatten(), values.flatten(), count + 1)

    power = torch.view_as_real(sums).square().sum((0, 3)) / 2
    totals = torch.stack([binned(power), binned(torch.ones_like(power))])
    totals[:, -1] = 0
    near = functional.avg_pool1d(totals, _BINS_A_RING + 1, 1, _BINS_A_RING // 2)
    # Each ring counts alike, and no single frequency can outweigh its ring.
    product = -sums[0] * sums[1].conj() / (power + (near[0] / (near[1] + 1e-9))[index] + 1e-30)
    parts = torch.stack([binned(each) for each in (product.real, product.imag, product.abs() ** 2)])
    real, imaginary, variance = parts[:, :-1].double().cpu().numpy()
    u = (np.arange(count) + 0.5) / _BINS_A_RING
    # The picture's own spectrum swamps the first ring, and the crop fades the last ones.
    weight = np.minimum(u / 1.5, 1) ** 2 * (1 - np.sqrt(u * _BINS_A_RING / count))
    return np.asarray(weight * (real + 1j * imaginary) / math.sqrt(weight**2 @ variance + 1e-30))


def _scores(rings: np.ndarray, most: float, least: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Growths from `most` to `least`, their scores, and the best score in or out of that range.

    Scores are in units of their spread on noise.
    """
    length = fft.fast_size(_TRIALS_A_PEAK * len(rings))
    trials = np.clip(2 * (most - least) * length / _BINS_A_RING, *_TRIALS)
    growths = np.linspace(most, least, int(trials))
    turns = (1 + growths) ** 2 / _BINS_A_RING  # from one bin to the next
    whole = np.fft.ifft(rings, length, norm="forward")
    sums = np.interp(turns * length, np.arange(length), whole, right=0)
    plausible = whole[length // (2 * _BINS_A_RING) : length // 2]
    return growths, (sums * np.exp(1j * math.pi * turns)).real, float(np.abs(plausible).max())


def _fitted(shadows: Shadows, frames: Tensor, iterations: int, monitor: Monitor) -> float:
    """The growth that a short reconstruction in grey settles on."""
    assert shadows.plate
    # What the object covers depends on its distance, so it is left open.
    plate = shadows.plate.model_copy(update={"object_size_um": None})
    centres_px = [(down, right) for down, right in shadows.binned_centres_px().tolist()]
    grey = Shadows(
        list(frames.cpu().numpy()), shadows.binned_pitch_um, plate, centres_px=centres_px
    )
    fit = Fit(grey, frames.device)
    admm.solve(fit, 1, iterations, lambda _, done: monitor(Step(done)))
    return plate.magnification * (1 + fit.r1_error) - 1
