"""Calibrating an FZA bench on a point source."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.exposure import auto_expose
from unlensed.app.bench.profile import Profile
from unlensed.app.bench.profile_files import calibration_path, save_profile
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.app.storage.files import appearing_whole, unused
from unlensed.drivers.camera.protocol import Frame
from unlensed.drivers.device import DeviceError
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.core.saturation import saturated_share
from unlensed.reconstruction.fza.calibration import FoundPlate, find_plates

_EXPOSURES = 4


@dataclass(frozen=True)
class Calibration:
    fza: FzaBench
    psfs: list[np.ndarray]
    """Twice as wide as the regions, as the shadow of the object's edge lies that far out."""

    def summary(self) -> str:
        fza = self.fza
        places = zip(fza.phases_deg, fza.centres_x_px, fza.centres_y_px, strict=True)
        plates = ", ".join(f"{phase:g}° at ({x:.1f}, {y:.1f})" for phase, x, y in places)
        return f"Found {plates}, with r1 = {fza.r1_um:.1f} µm."


def calibrate(bench: Bench, cancel: threading.Event | None = None) -> Calibration:
    """With the point on the axis, at the profile's distance. The exposure ends as it began."""
    if not isinstance(fza := bench.profile.setup, FzaBench):
        raise ValueError("this bench has no [fza] table, so it has no plates to find")
    frames, camera = [], bench.camera
    with camera.reserved(), bench.lit(True), bench.showing("point", cancel):
        before = camera.capture
        try:
            for index in range(len(fza.phases_deg) if fza.changes_mask else 1):
                bench.change_mask(index, cancel)
                if not index:
                    # A dim point may do; a saturated one is refused below.
                    with suppress(DeviceError):
                        auto_expose(camera, cancel)
                frames.append(camera.snap(cancel, _EXPOSURES))
        finally:
            camera.configure(before)
    return calibration_from(frames, fza, bench.profile.optics.pitch_um)


def calibration_from(frames: list[Frame], fza: FzaBench, pitch_um: float) -> Calibration:
    capture, plates = frames[0].capture, list[FoundPlate]()
    pitch_um, side = pitch_um * capture.binning, fza.side_in(capture)
    images = [one_channel(frame.pixels, frame.bayer) for frame in frames]
    for frame, image in zip(frames, images, strict=True):
        if share := saturated_share(frame.pixels, frame.full_scale):
            raise ValueError(f"{share:.1%} of the point's shadow is saturated; dim the point")
        found = find_plates(image, fza.shadow_r1_um / pitch_um, side / 2)
        plates += _chosen(found, 1 if fza.changes_mask else len(fza.phases_deg), image.shape, side)
    corner = (capture.region.x, capture.region.y) if capture.region else (0, 0)
    centres = (
        np.array([(each.x_px, each.y_px) for each in plates]) + corner + 0.5
    ) * capture.binning - 0.5
    shadow_r1_um = float(np.mean([each.shadow_r1_px for each in plates])) * pitch_um
    changes = {
        "phases_deg": tuple(each.phase_deg for each in plates),
        "centres_x_px": tuple(centres[:, 0].round(2).tolist()),
        "centres_y_px": tuple(centres[:, 1].round(2).tolist()),
        "r1_um": round(shadow_r1_um / fza.magnification, 2),
        "psf": None,
    }
    fza, psfs, margin = fza.model_copy(update=changes), [], side // (2 * fza.bin) * fza.bin
    for index, (top, left, _) in enumerate(fza.regions(capture, images[0].shape)):
        wide = np.pad(images[index % len(images)], margin, constant_values=fza.black_level)
        psfs.append(
            wide[top : top + side + 2 * margin, left : left + side + 2 * margin].astype(np.float32)
        )
    return Calibration(fza, psfs)


def _chosen(
    found: list[FoundPlate], count: int, shape: tuple[int, ...], side: int
) -> list[FoundPlate]:
    """Of each phase, the most central plate whose region fits the frame. Low phases first."""
    (height, width), by_phase = shape, dict[float, FoundPlate]()
    for plate in sorted(
        found, key=lambda each: np.hypot(each.y_px - height / 2, each.x_px - width / 2)
    ):
        if all(
            side / 2 <= at + 0.5 <= n - side / 2
            for at, n in ((plate.y_px, height), (plate.x_px, width))
        ):
            by_phase.setdefault(plate.phase_deg, plate)
    if len(by_phase) < count:
        raise ValueError(
            f"the profile has {count} phases here, but of the {len(found)} plates found, only "
            f"{len(by_phase)} of different phases have regions of {side} pixels on the sensor"
        )
    return [by_phase[phase] for phase in sorted(by_phase)[:count]]


def saved_calibration(
    profile: Profile, fza: FzaBench, psfs: list[np.ndarray] | None, bench: str | Path | None
) -> tuple[Profile, str]:
    """Save the profile with this calibration. Returns it, and a sentence on where it went."""
    path = calibration_path(bench)
    if psfs:  # in a new file, as the profile's backup may name the old one
        path.parent.mkdir(parents=True, exist_ok=True)
        with appearing_whole(file := unused(path.with_name(f"{path.stem}-psf.tif"))) as part:
            tifffile.imwrite(part, np.stack(psfs), photometric="minisblack")
        fza = fza.model_copy(update={"psf": file.absolute()})
    save_profile(profile := profile.model_copy(update={"setup": fza}), path)
    return profile, f"Saved in {path}."
