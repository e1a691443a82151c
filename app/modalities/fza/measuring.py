"""From the frames of a calibration, live or saved, to an FZA bench's values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unlensed.app.common.fields import validated
from unlensed.app.modalities.fza.patterns import GREYS
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.drivers.camera.protocol import Capture, Frame
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.core.binning import binned
from unlensed.reconstruction.core.pixels import demosaiced, one_channel
from unlensed.reconstruction.core.saturation import saturated_share
from unlensed.reconstruction.fza.calibration import FoundPlate, find_plates
from unlensed.reconstruction.fza.dots import survey
from unlensed.reconstruction.fza.tones import colour_matrix_from, tone_curve_from

_MOST_SATURATED = 0.001  # some may be hot
_OWN_R1_SPREAD = 1.12
_MOST_PSF_NOISE = 0.15  # over the shadow's own spread


@dataclass(frozen=True)
class Calibration:
    fza: FzaBench
    shadows: list[np.ndarray]
    """Of the point. Twice as wide as the regions, as that of the object's edge lies so far out."""
    psf_fault: str = ""
    """Why they would make poor PSFs."""
    notes: tuple[str, ...] = ()

    @property
    def psfs(self) -> list[np.ndarray]:
        if self.psf_fault:
            raise ValueError(f"the PSF cannot be kept, as {self.psf_fault}; or use the model")
        return self.shadows

    def summary(self) -> str:
        fza = self.fza
        places = zip(fza.phases_deg, fza.centres_x_px, fza.centres_y_px, strict=True)
        plates = ", ".join(f"{phase:g}° at ({x:.1f}, {y:.1f})" for phase, x, y in places)
        r1 = ", ".join(f"{each:.1f}" for each in (fza.r1_um, *fza.other_r1_um))
        return " ".join([f"Found {plates}, with r1 = {r1} µm.", *self.notes])


def above_black(name: str, frame: Frame, black: Frame | None, black_level: float) -> Frame:
    """The light of a pattern alone."""
    if (share := saturated_share(frame.pixels, frame.full_scale)) > _MOST_SATURATED:
        raise ValueError(f"{share:.1%} of the frame of the {name} is saturated; use less light")
    if black and black.pixels.shape != frame.pixels.shape:
        raise ValueError(f"the frame of the {name} and its black frame differ in size")
    floor = black.pixels if black else black_level
    return replace(frame, pixels=np.subtract(frame.pixels, floor, dtype=np.float32))


def from_points(frames: Sequence[Frame], fza: FzaBench, pitch_um: float) -> Calibration:
    """Centres, phases and r1, from the light of a point: one frame, or one for each mask."""
    capture, images = frames[0].capture, [one_channel(x.pixels, x.bayer) for x in frames]
    pitch_um, side = pitch_um * capture.binning, fza.side_in(capture)
    plates = _plates(images, fza, pitch_um, side)
    r1s_um = [each.shadow_r1_px * pitch_um / fza.magnification for each in plates]
    changes = {
        "phases_deg": tuple(each.phase_deg for each in plates),
        **_centres([complex(each.x_px, each.y_px) for each in plates], capture),
        **_r1s(r1s_um if fza.other_r1_um else [float(np.mean(r1s_um))]),
        "calibrated_at_um": fza.distance_um,
        "psf": None,
    }
    fza, psfs, margin = fza.model_copy(update=changes), [], side // (2 * fza.bin) * fza.bin
    for index, (top, left, _) in enumerate(fza.regions(capture, images[0].shape)):
        wide = np.pad(images[index % len(images)], margin)
        psfs.append(wide[top : top + side + 2 * margin, left : left + side + 2 * margin])
    fault = _psf_fault(fza, plates, images[0].shape, pitch_um, side) or _psf_noise(fza, psfs)
    return Calibration(fza, [each + np.float32(fza.black_level) for each in psfs], fault)


def with_dots(found: Calibration, dots: Frame, pitch_um: float) -> Calibration:
    """Also the gap, each plate's scale, tilt, distortion, the display's pose and the fall-off."""
    fza, capture = found.fza, dots.capture
    image, half = one_channel(dots.pixels, dots.bayer), (fza.side_in(capture) - 1) / 2
    centres = [
        complex(left + half + right, top + half + down)
        for top, left, (down, right) in fza.regions(capture, image.shape)
    ]
    plate = fza.plain
    if fza.changes_mask:  # the last is in place
        plate, centres = plate.picked([-1]), centres[-1:]
    surveyed = survey(image, plate, pitch_um * capture.binning, centres)
    scales = np.resize(surveyed.corrections.scales, len(fza.phases_deg))
    gap_um = round(fza.gap_um * float(scales.mean()), 1)
    shrunk = fza.magnification / (1 + gap_um / fza.distance_um)
    # The picture has a whole count of pixels, which the display's square is to fill exactly.
    assert fza.object_size_um
    side = fza.object_size_um * gap_um / fza.distance_um / (pitch_um * fza.bin)
    odd = fza.region_size_px // fza.bin % 2
    scales *= side / (2 * round((side - odd) / 2) + odd) / scales.mean()
    changes = surveyed.corrections.model_dump(exclude_unset=True) | {
        "gap_um": gap_um,
        "scales": tuple(scales.round(5).tolist()),
        **_r1s([shrunk * each for each in (fza.r1_um, *fza.other_r1_um)]),
        **({} if fza.changes_mask else _centres(surveyed.centres_px.tolist(), capture)),
    }
    corner = (fza.object_size_um / fza.distance_um) ** 2 / 2
    fza = fza.model_copy(update=changes)
    note = (
        f"The gap is {gap_um / 1000:.3f} mm and the tilt {math.hypot(*fza.tilt_deg):.2f}°. The "
        f"corners get {math.exp(fza.fall_off[0] * corner + fza.fall_off[1] * corner**2):.0%} of "
        f"the light. The dots fit to {surveyed.residual_px:.2f} px."
    )
    return replace(found, fza=fza, notes=(*found.notes, note))


def level_of(frame: Frame, fza: FzaBench) -> np.ndarray:
    """The mean of each of the sensor's colours, behind the plates."""
    pixels, side = frame.pixels, fza.side_in(frame.capture)
    pixels = np.atleast_3d(demosaiced(pixels, frame.bayer) if frame.bayer else pixels)
    parts = (
        pixels[y : y + side, x : x + side] for y, x, _ in fza.regions(frame.capture, pixels.shape)
    )
    return np.asarray(np.mean([part.mean((0, 1), np.float64) for part in parts], 0))


def with_tones(found: Calibration, levels: Mapping[str, np.ndarray]) -> Calibration:
    """Also the tone curve if there are greys, and the colour matrix if there are primaries."""
    changes, notes = dict[str, object](), []
    if GREYS[0] in levels:
        changes["tone_curve"] = curve = tone_curve_from([levels[name] for name in GREYS])
        notes.append(f"The display's gamma is {-math.log2(curve[len(curve) // 2]):.2f}.")
    if COLOURS[0] in levels:
        changes["colour_matrix"] = colour_matrix_from([levels[name] for name in COLOURS])
        notes.append("The colour matrix was measured.")
    fza = found.fza.model_copy(update=changes)
    validated(FzaBench, dict(fza))
    return replace(found, fza=fza, notes=(*found.notes, *notes))


def _centres(places: Sequence[complex], capture: Capture) -> dict[str, tuple[float, ...]]:
    """From a frame's pixels to the whole sensor's."""
    corner = complex(capture.region.x, capture.region.y) if capture.region else 0
    whole = ((np.array(places) + corner + 0.5 + 0.5j) * capture.binning - 0.5 - 0.5j).round(2)
    return {"centres_x_px": tuple(whole.real.tolist()), "centres_y_px": tuple(whole.imag.tolist())}


def _r1s(r1s_um: Sequence[float]) -> dict[str, object]:
    first, *others = (round(each, 2) for each in r1s_um)
    return {"r1_um": first} | ({"other_r1_um": tuple(others)} if others else {})


def _plates(
    images: Sequence[np.ndarray], fza: FzaBench, pitch_um: float, side: int
) -> list[FoundPlate]:
    r1s_px = [each * fza.magnification / pitch_um for each in fza.each_r1_um]
    shape = images[0].shape
    if fza.changes_mask:
        each_found = (find_plates(*each, side / 2) for each in zip(images, r1s_px, strict=True))
        return [_chosen(found, 1, shape, side)[0] for found in each_found]
    if not fza.other_r1_um:
        return _chosen(find_plates(images[0], r1s_px[0], side / 2), len(r1s_px), shape, side)
    found = {r1: find_plates(images[0], r1, side / 2, _OWN_R1_SPREAD) for r1 in set(r1s_px)}
    plates: list[FoundPlate] = []
    for r1_px, phase_deg in zip(r1s_px, fza.phases_deg, strict=True):
        free = [
            each
            for each in found[r1_px]
            if all(math.hypot(each.x_px - x.x_px, each.y_px - x.y_px) > r1_px for x in plates)
        ]
        alike = [each for each in free if each.phase_deg == phase_deg % 360] or free
        alike.sort(key=lambda each: abs(each.shadow_r1_px - r1_px))
        plates += _chosen(alike[:1], 1, shape, side)
    return plates


def _chosen(
    found: list[FoundPlate], count: int, shape: tuple[int, ...], side: int
) -> list[FoundPlate]:
    """Of each phase, the most central plate whose region fits the frame. Low phases first."""
    (height, width), by_phase = shape, dict[float, FoundPlate]()
    for plate in sorted(
        found, key=lambda each: np.hypot(each.y_px - height / 2, each.x_px - width / 2)
    ):
        if _room_px(plate, shape) >= side / 2:
            by_phase.setdefault(plate.phase_deg, plate)
    if len(by_phase) < count:
        raise ValueError(
            f"the profile has {count} phases here, but of the {len(found)} plates found, only "
            f"{len(by_phase)} of different phases have regions of {side} pixels on the sensor"
        )
    return [by_phase[phase] for phase in sorted(by_phase)[:count]]


def _room_px(plate: FoundPlate, shape: tuple[int, ...]) -> float:
    """To the frame's nearest edge."""
    y, x = plate.y_px + 0.5, plate.x_px + 0.5
    return min(y, x, shape[0] - y, shape[1] - x)


def _psf_fault(
    fza: FzaBench, plates: list[FoundPlate], shape: tuple[int, ...], pitch_um: float, side: int
) -> str:
    rim_px = (fza.aperture_um or math.inf) * fza.magnification / 2 / pitch_um
    lit_px = min((fza.object_size_um or math.inf) / fza.object_pitch_um(pitch_um), side)
    needed_px = min(rim_px, (side + lit_px) / 2)
    for plate in plates:
        if (room_px := _room_px(plate, shape)) < 0.95 * needed_px:
            return (
                f"the shadow of phase {plate.phase_deg:g}° is cut off {room_px:.0f} pixels from "
                f"its centre, and {needed_px:.0f} are needed; give the aperture, or use a smaller "
                "region"
            )
    return ""


def _psf_noise(fza: FzaBench, psfs: list[np.ndarray]) -> str:
    quarter = len(psfs[0]) // 4
    middles = np.array([binned(x[quarter:-quarter, quarter:-quarter], fza.bin) for x in psfs])
    chequer = np.diff(np.diff(middles, 2, 1), 2, 2)
    noise = np.median(np.abs(chequer)) / (6 * 0.6745) / middles.std()
    return (
        "the point is too dim beside the noise; make it larger" if noise > _MOST_PSF_NOISE else ""
    )
