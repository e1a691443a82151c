"""The shadow of a point, as a transfer function on the binned pixels."""

import math

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.binning import binned
from unlensed.reconstruction.core.pixels import checksums
from unlensed.reconstruction.fza.frames import binned_phase
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import Shadows

_PROFILE_STEPS = 16  # in a pixel
_OVERSAMPLING = 2
_FADE = 1.5  # how far light spills past the rim, in units of √(λ gap); there it is under 1 %
_FLOOR_PATCHES, _DARK_SHARE = 24, 0.15
_PROFILE_BAND = 1.2  # cycles a pixel; what is left cannot alias into the pixels' band
_latest: dict[object, list[np.ndarray]] = {}


def grid_for(shadows: Shadows, canvas: tuple[int, int]) -> tuple[int, int]:
    """An FFT size on which no light from the object wraps around onto the sensor."""
    plate, radii_px = shadows.plate, [math.inf] * 2
    if shadows.psfs is not None:
        radii_px = [
            max(psf.shape[axis] for psf in shadows.psfs) / shadows.bin / 2 + 1 for axis in (0, 1)
        ]
    elif plate and plate.aperture_um:
        fade_um = _FADE * math.sqrt(max(plate.wavelengths_um) * plate.gap_um)
        radius_um = _rim_um(plate) + fade_um
        radii_px = [radius_um / shadows.binned_pitch_um] * 2
    height, width = (
        fft.fast_size(max(math.ceil(reach + min(reach, max(radius - 1, reach / 2))), n, lit))
        for n, lit, radius in zip(shadows.shape, canvas, radii_px, strict=True)
        for reach in [(n + lit) / 2]
    )
    return height, width


def transfer(shadows: Shadows, grid: tuple[int, int], device: torch.device) -> Tensor:
    """(phase, colour, fy, fx ≥ 0)."""
    if shadows.psfs is not None:
        return _measured(shadows, grid, device)
    return _modelled(shadows, grid, device)


def _modelled(shadows: Shadows, grid: tuple[int, int], device: torch.device) -> Tensor:
    """Scaled by 2p² / ρ², so that a grey plate passes up to 1."""
    plate, pitch_um, colours = shadows.plate, shadows.binned_pitch_um, shadows.colours
    assert plate
    fine = 1 if plate.plate == "ideal" else _OVERSAMPLING
    y, x = (
        torch.arange(fine * n // 2 + 1, dtype=torch.float64, device=device) / fine for n in grid
    )
    radii_px = torch.hypot(y[:, None], x)
    if plate.plate == "ideal":
        cosines = _cosines(shadows, radii_px * pitch_um)
        quadrant = ((1 + cosines) / 2 * (radii_px * pitch_um <= _rim_um(plate))).float()[:, None]
    else:
        profiles = _profiles(shadows, math.hypot(*grid) / 2 + 1, device)
        places = radii_px.mul_(_PROFILE_STEPS).flatten()
        before, share = places.int(), places.frac().float()
        quadrant = torch.stack(
            [
                each.index_select(0, before).addcmul_(each.diff().index_select(0, before), share)
                for each in profiles.flatten(0, 1)
            ]
        ).view(*profiles.shape[:2], len(y), len(x))
    for n in reversed(grid):  # it is even along both axes; keep the frequencies that pixels hold
        whole = torch.cat([quadrant, quadrant[..., 1:-1].flip(-1)], -1)
        quadrant = torch.fft.rfft(whole).real[..., : n // 2 + 1].mT
    quadrant = quadrant * (2 * (pitch_um / fine / plate.shadow_r1_um) ** 2)
    return torch.cat([quadrant, quadrant[..., 1:-1, :].flip(-2)], -2).expand(-1, colours, -1, -1)


def _measured(shadows: Shadows, grid: tuple[int, int], device: torch.device) -> Tensor:
    """Each PSF sums to 1, less its dark floor."""
    assert shadows.psfs is not None
    spectra = []
    for index, (raw, psf) in enumerate(zip(shadows.psfs, measured_images(shadows), strict=True)):
        cut = [max(n - most + 1, 0) // 2 for n, most in zip(psf.shape[1:], grid, strict=True)]
        part = psf[:, cut[0] : psf.shape[1] - cut[0], cut[1] : psf.shape[2] - cut[1]]
        spectrum = torch.fft.rfft2(
            torch.from_numpy(part / psf.sum((1, 2), keepdims=True)).to(device), grid
        )
        odd_rest = [n % shadows.bin % 2 / 2 / shadows.bin for n in raw.shape[:2]]
        middle = [-(n - 1) / 2 - rest for n, rest in zip(part.shape[1:], odd_rest, strict=True)]
        # The calibrated centre is in the PSF already, and will be added to it as to any model.
        given = np.array(shadows.centres_px[index] if shadows.centres_px else (0, 0)) / shadows.bin
        spectra.append(
            (spectrum * ramp(middle - given, grid, device)).expand(shadows.colours, -1, -1)
        )
    return torch.stack(spectra)


def measured_images(shadows: Shadows) -> list[np.ndarray]:
    """Each PSF as binned (colour, y, x), less its dark floor."""
    key = shadows.bin, shadows.colours, shadows.black_level, *(shadows.bayers or ())
    key += tuple(each.shape for each in shadows.psfs or ()), *checksums(shadows.psfs or ())
    if key not in _latest:  # every frame of a live view is checked against them
        images = [_measured_image(shadows, *each) for each in enumerate(shadows.psfs or ())]
        _latest.clear()
        _latest[key] = images
    return _latest[key]


def _measured_image(shadows: Shadows, index: int, raw: np.ndarray) -> np.ndarray:
    psf = binned_phase(shadows, raw, index, torch.device("cpu")).numpy()
    psf = psf.mean(0, keepdims=True) if len(psf) > shadows.colours else psf
    psf -= _dark_floor(psf, shadows.black_level)
    if not (psf.sum((1, 2)) > 0).all():
        raise ValueError(f"PSF {index + 1} holds no light")
    return np.asarray(psf)


def _dark_floor(psf: np.ndarray, black_level: float) -> np.ndarray:
    """What each colour of a PSF reads where no light falls.

    Its dark parts say that best, as it may have been normalised and so lack the black level.
    """
    floors = []
    for plane in psf:
        patches = binned(plane, max(min(plane.shape) // _FLOOR_PATCHES, 1))
        darkest, brightest = np.percentile(plane, (5, 99.9))
        floor = np.percentile(patches, 5)
        if floor - darkest > _DARK_SHARE * (brightest - darkest):  # the pattern fills it
            floor = black_level if 0.8 * black_level <= darkest and black_level else darkest
        floors.append(floor)
    return np.array(floors, np.float32)[:, None, None]


def frequencies(grid: tuple[int, int], device: torch.device) -> tuple[Tensor, Tensor]:
    """fy as a column and fx ≥ 0 as a row, in cycles a pixel."""
    return torch.fft.fftfreq(grid[0], device=device)[:, None], torch.fft.rfftfreq(
        grid[1], device=device
    )


def ramp(
    shifts_px: np.ndarray, grid: tuple[int, int], device: torch.device, gain: float = 1
) -> Tensor:
    """The spectrum of each shift, whose last axis is down and right."""
    down, right = (
        torch.stack([f * (-2j * math.pi * shift) for shift in shifts]).exp_()
        for shifts, f in zip(
            shifts_px.reshape(-1, 2).T.tolist(), frequencies(grid, device), strict=True
        )
    )
    return (down.mul_(gain) * right[:, None]).view(*shifts_px.shape[:-1], grid[0], -1)


def _shadow_r1s_um(shadows: Shadows) -> list[float]:
    plate = shadows.plate
    assert plate
    scales = shadows.corrections.scales or [1.0] * len(plate.phases_deg)
    growth = plate.magnification - 1
    return [r1_um * (1 + growth * x) for r1_um, x in zip(plate.each_r1_um, scales, strict=True)]


def _cosines(shadows: Shadows, radii_um: Tensor) -> Tensor:
    assert shadows.plate
    squared = math.pi * radii_um**2
    plates = zip(_shadow_r1s_um(shadows), shadows.plate.phases_deg, strict=True)
    return torch.stack([(squared / r1**2 + math.radians(phase)).cos() for r1, phase in plates])


def _rim_um(plate: Plate) -> float:
    return (plate.aperture_um or math.inf) * plate.magnification / 2


def _profiles(shadows: Shadows, reach_px: float, device: torch.device) -> Tensor:
    """The intensity behind a binary plate along a radius, (phase, colour, step).

    Away from the axis √r U obeys the one-dimensional Fresnel integral, which makes this a thousand
    times cheaper than diffracting the whole plate. Dividing by the same for a clear plate mends the
    few pixels near the axis.
    """
    plate, corrections, colours = shadows.plate, shadows.corrections, shadows.colours
    assert plate
    step_um = shadows.binned_pitch_um / _PROFILE_STEPS
    count = fft.fast_size(math.ceil(2.2 * reach_px * _PROFILE_STEPS))
    place = torch.fft.fftfreq(count, 1 / count, dtype=torch.float64, device=device).abs_()
    radii_um = place * step_um
    # The share of each step that is clear, so that edges move smoothly with r1.
    slope = torch.stack(
        [2 * math.pi * step_um / r1**2 * radii_um for r1 in _shadow_r1s_um(shadows)]
    )
    inside = _cosines(shadows, radii_um).asin() / slope.clamp(min=1e-9)
    clear = (inside + (0.5 + corrections.etch_um / step_um)).clamp(0, 1)
    clear = torch.where(slope < 2, clear, 0.5)  # zones too fine to draw are grey
    clear *= ((_rim_um(plate) - radii_um) / step_um + 0.5).clamp(0, 1)
    clear += math.sqrt(corrections.leak) * (1 - clear)
    waves = torch.cat([clear, torch.ones_like(clear[:1])]).mul_((place + 0.5).sqrt()).float()
    lengths = [
        each * plate.gap_um * plate.magnification for each in plate.colour_wavelengths_um(colours)
    ]
    frequency = place / (count * step_um)
    delays = torch.stack([(frequency**2 * (length / 2)).frac_() for length in lengths]).float()
    spectra = torch.fft.fft(waves)[:, None] * torch.polar(
        torch.ones_like(delays), -2 * math.pi * delays
    )
    intensity = torch.view_as_real(torch.fft.ifft(spectra)).square_().sum(-1)
    # What leaks everywhere is only an offset, and leaving it out lets the shadow end at the rim.
    spectrum = torch.fft.rfft(intensity[:-1] / intensity[-1] - corrections.leak)
    profiles: Tensor = torch.fft.irfft(
        spectrum[..., : int(_PROFILE_BAND * count / _PROFILE_STEPS)], count
    )
    return profiles
