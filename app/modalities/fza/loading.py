"""FZA frames from any source, with what the user says of them, at the object's distance."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from unlensed import reconstruction
from unlensed.app.common.fields import typed_values, validated
from unlensed.app.common.quantities import split_name
from unlensed.app.frames.stack import Exposure, Stack
from unlensed.app.modalities.fza.setup import PSF, Binning, FzaBench
from unlensed.app.modalities.given import Given
from unlensed.app.modalities.loaded import Loaded, check_is_raw, found_um, refuse
from unlensed.drivers.image_files import list_all_images
from unlensed.drivers.image_files.reading import AS_STATED, Reading
from unlensed.drivers.image_files.stored_image import StoredImage
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.fza.optics import MAX_GAP_UM, MAX_PHASES, Plate
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Monitor

_PLACEHOLDER_GAPS = 100  # the object's distance, until autofocus has found it


def load_shadows(stack: Stack, given: Given, whole_stack: bool = True) -> Loaded[Shadows]:
    """Read a stack as shadows, before any autofocus. What is given replaces what a run stores."""
    geometry = given.geometry
    check_is_raw(stack)
    refuse("FZA frames", background=given.background or given.median_background or None)
    refuse("FZA frames", medium_index=geometry.medium_index, step=geometry.step_um)
    if len(geometry.distance_um) > 1:
        raise ValueError("an FZA picture has one distance, from the object to the plate")
    values = _given_values(given)
    psfs = read_psfs(given.psf, stack.reading) if given.psf else None
    if stack.profile:
        refuse("an FZA run", dark=given.dark, pitch=geometry.pitch_um)
        shadows = cut_shadows(stack, values)
        shadows = replace(shadows, psfs=psfs or shadows.psfs)
    else:
        pitch_um = geometry.pitch_um or stack.pitch_um
        levels = {"black_level": stack.black_level} if stack.black_level else {}
        binning = validated(
            Binning, levels | {x: values.pop(x) for x in Binning.model_fields if x in values}
        )
        plate = _plate(values, pitch_um, given.fza) if values or not psfs else None
        black_level = 0.0 if given.dark else binning.black_level
        frames = read_phases(stack, given.dark)
        shadows = Shadows(
            frames, pitch_um, plate, binning.bin, black_level, psfs=psfs, bayers=bayers_of(stack)
        )
    if geometry.distance_um:
        return Loaded(shadows, "given", tuple(stack.notes))
    return Loaded(shadows, "stored" if stack.profile or psfs else "unknown", tuple(stack.notes))


def locate_shadows(loaded: Loaded[Shadows], given: Given, monitor: Monitor) -> Loaded[Shadows]:
    """Autofocus if the distance is unknown, or if the user says where to look."""
    shadows = loaded.frames
    if shadows.psfs is not None or not (given.range_um or loaded.located == "unknown"):
        return loaded
    focus = reconstruction.autofocus(shadows, given.range_um, device=given.device, monitor=monitor)
    return Loaded(shadows.focused_at(found_um(focus)), "autofocus", loaded.advice + focus.advice)


def cut_shadows(stack: Stack, changes: Mapping[str, Any]) -> Shadows:
    """Cut each plate's region out of a bench's frames, by its calibration with these changes."""
    profile, capture = stack.profile, stack.capture
    if not (profile and capture and isinstance(fza := profile.setup, FzaBench)):
        raise ValueError(f"{stack.name} is not an FZA run")
    if changes:
        fza = validated(FzaBench, dict(fza) | dict(changes))
    psf = stack.files.get(PSF)
    psfs = _bench_psfs(psf, psf.stat().st_mtime_ns) if psf else None
    dark = stack.reference("dark")
    return fza.shadows(stack.images, capture, profile.optics.pitch_um, stack.bayer, dark, psfs)


def read_phases(stack: Stack, dark: Sequence[Path] = ()) -> list[np.ndarray]:
    """Read files that hold one frame for each phase, less the mean of these dark frames."""
    frames = _read(stack.images)
    if (level := stack.reference("dark", dark)) is None:
        return frames
    if level.ndim > frames[0].ndim:
        level = one_channel(level)
    return [frame - (level[..., None] if frame.ndim > level.ndim else level) for frame in frames]


def bayers_of(stack: Stack) -> list[str] | None:
    """For the frames of files. A guess will not do, as it may swap red and blue."""
    if stack.bayer_is_guessed and stack.bayer:
        raise ValueError(
            f"{stack.name} looks like a colour sensor's mosaic; give --bayer {stack.bayer}, "
            f"{stack.bayer[::-1]} or none"
        )
    return [stack.bayer] * len(stack.images) if stack.bayer else None


def read_psfs(paths: Sequence[Path], reading: Reading = AS_STATED) -> list[np.ndarray]:
    return _read(list_all_images(paths, reading))


@lru_cache(maxsize=1)
def _bench_psfs(path: Path, modified_ns: int) -> list[np.ndarray]:
    """Kept, as every live frame needs them."""
    return read_psfs([path])


def _read(images: Sequence[Exposure | StoredImage]) -> list[np.ndarray]:
    if len(images) > MAX_PHASES:
        raise ValueError(
            f"there are {len(images)} frames; give one for each of up to {MAX_PHASES} phases"
        )
    return [image.read() for image in images]


def _given_values(given: Given) -> dict[str, Any]:
    """The fields of `FzaBench` that the user gave, by either of their spellings."""
    geometry, values = given.geometry, typed_values(FzaBench, given.fza)
    if geometry.distance_um:
        values["distance_um"] = geometry.distance_um[0]
    if geometry.wavelength_um:
        values.setdefault("wavelengths_um", (geometry.wavelength_um,))
    if geometry.black_level is not None:
        values["black_level"] = geometry.black_level
    return values


def _plate(values: dict[str, Any], pitch_um: float | None, typed: Iterable[str]) -> Plate:
    needed = [name for name in ("r1_um", "gap_um", "phases_deg") if name not in values]
    if missing := [split_name(name)[0] for name in needed] + ([] if pitch_um else ["pitch"]):
        need = f"FZA files need --{', --'.join(missing)}, or --psf and no geometry"
        if len(needed) == 3 and (key := next(iter(typed), None)):  # it may well be a hologram
            need = f"--{key.replace('_', '-')} is an option for FZA frames, not holograms; {need}"
        raise ValueError(need)
    plate = validated(Plate, {"distance_um": MAX_GAP_UM} | values)
    if "distance_um" in values:
        return plate
    return plate.model_copy(update={"distance_um": _PLACEHOLDER_GAPS * plate.gap_um})
