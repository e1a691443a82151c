"""FZA frames from a run or files, with what the user says of them, at the object's distance."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from unlensed import reconstruction
from unlensed.app.fields import from_user, to_user, user_fields
from unlensed.app.fza_bench import Binning, FzaBench
from unlensed.app.loading.geometry import Geometry
from unlensed.app.loading.loaded import Loaded, found_um, refuse
from unlensed.app.storage.recording import Recording, read_frames
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Monitor

_BINNING_KEYS = {field.key for field in user_fields(Binning)}
_PLACEHOLDER_GAPS = 100  # the object's distance, until autofocus has found it


def load_shadows(
    recording: Recording,
    geometry: Geometry,
    typed: Mapping[str, Any],
    *,
    dark: tuple[Path, ...] = (),
    psf: tuple[Path, ...] = (),
) -> Loaded[Shadows]:
    """What is given here replaces what a run stores. `typed` has keys of `Plate` and `Binning`."""
    refuse("FZA frames", medium_index=geometry.medium_index, step=geometry.step_um)
    if len(geometry.distance_um) > 1:
        raise ValueError("an FZA picture has one distance, from the object to the plate")
    typed, time_point = dict(typed), recording.time_point(geometry.time_point)
    if geometry.distance_um:
        typed["distance"] = f"{geometry.distance_um[0]!r}um"
    if geometry.wavelength_um:
        typed.setdefault("wavelengths", f"{geometry.wavelength_um!r}um")
    if geometry.black_level is not None:
        typed["black_level"] = geometry.black_level
    psfs = read_frames(psf) if psf else None
    if recording.fza:
        refuse("an FZA run", dark=dark, pitch=geometry.pitch_um)
        shadows = recording.shadows(time_point, from_user(FzaBench, to_user(recording.fza) | typed))
        shadows = replace(shadows, psfs=psfs or shadows.psfs)
    else:
        pitch_um = geometry.pitch_um or recording.stack(time_point).images[0].pitch_um
        binning = from_user(Binning, {key: typed.pop(key) for key in typed.keys() & _BINNING_KEYS})
        plate = _plate(typed, pitch_um) if typed or not psfs else None
        black_level = 0.0 if dark else binning.black_level
        frames = recording.fza_files(dark)
        shadows = Shadows(frames, pitch_um, plate, binning.bin, black_level, psfs=psfs)
    known = recording.fza or psfs
    located = "given" if geometry.distance_um else "stored" if known else "unknown"
    return Loaded(shadows, located, tuple(recording.notes(geometry.time_point)))


def locate_shadows(
    loaded: Loaded[Shadows], range_um: tuple[float, float] | None, device: str, monitor: Monitor
) -> Loaded[Shadows]:
    """Autofocus if the distance is unknown, or if the user says where to look."""
    shadows = loaded.frames
    if shadows.psfs is not None or not (range_um or loaded.located == "unknown"):
        return loaded
    focus = reconstruction.autofocus(shadows, range_um, device=device, monitor=monitor)
    return Loaded(shadows.focused_at(found_um(focus)), "autofocus", loaded.advice + focus.advice)


def _plate(typed: dict[str, Any], pitch_um: float | None) -> Plate:
    missing = [key for key in ("r1", "gap", "phases") if key not in typed]
    if missing := missing + ([] if pitch_um else ["pitch"]):
        raise ValueError(f"FZA files need --{', --'.join(missing)}, or --psf and no geometry")
    plate = from_user(Plate, {"distance": "1m"} | typed)
    if "distance" in typed:
        return plate
    return plate.model_copy(update={"distance_um": _PLACEHOLDER_GAPS * plate.gap_um})
