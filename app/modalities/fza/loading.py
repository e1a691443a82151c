"""FZA frames from any source, with what the user says of them, at the object's distance."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed import reconstruction
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.common.fields import typed_values, validated
from unlensed.app.common.quantities import split_name
from unlensed.app.frames.stack import Exposure, Stack
from unlensed.app.modalities.fza.regions import Sensor, cut_out
from unlensed.app.modalities.fza.setup import FLAT, PSF, Binning, FzaBench
from unlensed.app.modalities.given import Given
from unlensed.app.modalities.loaded import Loaded, check_is_raw, found_um, refuse
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.image_files import list_all_images
from unlensed.drivers.image_files.reading import AS_STATED, Reading
from unlensed.drivers.image_files.stored_image import StoredImage
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.core.saturation import HOT_SHARE, saturated_share
from unlensed.reconstruction.fza.corrections import Corrections
from unlensed.reconstruction.fza.optics import MAX_GAP_UM, MAX_PHASES, Plate
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Monitor

_PLACEHOLDER_GAPS = 100  # the object's distance, until autofocus has found it
_MOST_PSFS = 256


def load_shadows(stack: Stack, given: Given, whole_stack: bool = True) -> Loaded[Shadows]:
    """Read a stack as shadows, before any autofocus. What is given replaces what a run stores."""
    geometry, values = given.geometry, _given_values(given)
    check_is_raw(stack)
    if given.median_background:
        raise ValueError("for FZA, --background is a frame with the screen black, not the median")
    refuse("FZA frames", medium_index=geometry.medium_index, step=geometry.step_um)
    refuse("FZA frames", **geometry.of_holograms)
    bench = values.pop("bench", None)
    if stack.profile:
        refuse("an FZA run", dark=given.dark, pitch=geometry.pitch_um, bench=bench)
        shadows = cut_shadows(stack, values, given)
    elif bench:
        if not isinstance(fza := (profile := load_profile(str(bench))).setup, FzaBench):
            raise ValueError(f"the bench {bench} has no [fza] table")
        pitch_um = geometry.pitch_um or profile.optics.pitch_um
        shadows = cut_from_files(stack, given, _changed(fza, values), pitch_um)
    else:
        shadows = _as_described(stack, given, values)
    if geometry.distance_um:
        return Loaded(shadows, "given", tuple(stack.notes))
    is_stored = stack.profile or bench or given.psf
    return Loaded(shadows, "stored" if is_stored else "unknown", tuple(stack.notes))


def locate_shadows(loaded: Loaded[Shadows], given: Given, monitor: Monitor) -> Loaded[Shadows]:
    """Autofocus if the distance is unknown, or if the user says where to look."""
    shadows = loaded.frames
    if shadows.psfs is not None or not (given.range_um or loaded.located == "unknown"):
        return loaded
    focus = reconstruction.autofocus(shadows, given.range_um, device=given.device, monitor=monitor)
    is_guessed = not shadows.corrections.calibrated_at_um
    shadows = replace(shadows.focused_at(found_um(focus)), distance_is_guessed=is_guessed)
    # The picture itself gives that doubt, as its reason not to be relied on.
    advice = (
        line for line in focus.advice if shadows.plate and line != shadows.plate.distance_doubt
    )
    return Loaded(shadows, "autofocus", (*loaded.advice, *advice))


def cut_shadows(stack: Stack, changes: Mapping[str, Any], given: Given | None = None) -> Shadows:
    """Cut each plate's region out of a bench's frames, by its calibration with these changes."""
    profile, capture = stack.profile, stack.capture
    if not (profile and capture and isinstance(fza := profile.setup, FzaBench)):
        raise ValueError(f"{stack.name} is not an FZA run")
    return _cut(stack, given or Given(), _changed(fza, changes), profile.optics.pitch_um)


def cut_from_files(stack: Stack, given: Given, fza: FzaBench, pitch_um: float) -> Shadows:
    """Files of a bench's whole sensor: one, or red, green and blue, for each mask."""
    masks = len(fza.phases_deg) if fza.changes_mask else 1
    lights = COLOURS if len(stack.images) == len(COLOURS) * masks else (None,)
    if len(stack.images) != len(lights) * masks:
        raise ValueError(
            f"there are {len(stack.images)} frames, but this bench takes {masks} of the whole "
            f"sensor, or {len(COLOURS) * masks} in red, green and blue light"
        )
    images = [
        replace(each, mask=k // len(lights) if masks > 1 else None, light=lights[k % len(lights)])
        for k, each in enumerate(stack.images)
    ]
    bayers_of(stack)
    stack = replace(stack, images=images, capture=Capture(), files=fza.files)
    return replace(_cut(stack, given, fza, pitch_um), cut_by=fza.model_dump(mode="json"))


def read_files(stack: Stack, given: Given, **facts: Any) -> Shadows:
    """Files that hold one frame for each phase, with their references and these facts."""
    dark, raw = stack.reference("dark", given.dark), _read(stack.images, MAX_PHASES)

    def less_dark(images: list[np.ndarray]) -> list[np.ndarray]:
        if dark is None:
            return images
        level = one_channel(dark) if dark.ndim > images[0].ndim else dark
        return [x - (level[..., None] if x.ndim > level.ndim else level) for x in images]

    def references(paths: Sequence[Path]) -> list[np.ndarray] | None:
        return (
            less_dark(_read(list_all_images(paths, stack.reading), MAX_PHASES)) if paths else None
        )

    shares = [saturated_share(each, clipping_level(each, stack.full_scale)) for each in raw]
    return Shadows(
        less_dark(raw),
        psfs=read_psfs(given.psf, stack.reading) if given.psf else None,
        bayers=bayers_of(stack),
        backgrounds=references(given.background),
        flats=references(given.flat),
        saturated_shares=None if dark is None else shares,
        **facts,
    )


def clipping_level(pixels: np.ndarray, full_scale: float) -> float:
    """The level at which pixels saturate. If none is stated, it shows by their piling up."""
    if math.isfinite(full_scale):
        return full_scale
    peak = pixels.max()
    at_peak, near_peak = np.count_nonzero(pixels == peak), np.count_nonzero(pixels > 0.98 * peak)
    return float(peak) if at_peak > max(near_peak / 4, HOT_SHARE * pixels.size) else math.inf


def bayers_of(stack: Stack) -> list[str] | None:
    """For the frames of files. A guess will not do, as it may swap red and blue."""
    if stack.bayer_is_guessed and stack.bayer:
        raise ValueError(
            f"{stack.name} looks like a colour sensor's mosaic; give --bayer {stack.bayer}, "
            f"{stack.bayer[::-1]} or none"
        )
    return [stack.bayer] * len(stack.images) if stack.bayer else None


def read_psfs(paths: Sequence[Path], reading: Reading = AS_STATED) -> list[np.ndarray]:
    """If each phase has a file of several depths, the phases of one depth come together."""
    files = [list_all_images([path], reading) for path in paths]
    alike = len({len(pages) for pages in files}) == 1
    groups = zip(*files, strict=True) if alike else files
    return _read([page for group in groups for page in group], _MOST_PSFS)


def _as_described(stack: Stack, given: Given, values: dict[str, Any]) -> Shadows:
    def taken(model: type[Binning | Corrections]) -> dict[str, Any]:
        return {name: values.pop(name) for name in model.model_fields if name in values}

    pitch_um = given.geometry.pitch_um or stack.pitch_um
    levels = {"black_level": stack.black_level} if stack.black_level else {}
    binning = validated(Binning, levels | taken(Binning))
    corrections = validated(Corrections, taken(Corrections))
    return read_files(
        stack,
        given,
        pitch_um=pitch_um,
        plate=_plate(values, pitch_um, given.fza) if values or not given.psf else None,
        bin=binning.bin,
        black_level=0.0 if given.dark else binning.black_level,
        corrections=corrections,
    )


def _changed(fza: FzaBench, changes: Mapping[str, Any]) -> FzaBench:
    return validated(FzaBench, dict(fza) | dict(changes)) if changes else fza


def _cut(stack: Stack, given: Given, fza: FzaBench, pitch_um: float) -> Shadows:
    assert stack.capture
    stored = {name: stored_images(path) for name, path in stack.files.items()}
    if given.flat:
        flat = stack.reference("background", given.flat)
    else:
        flat = stored[FLAT][0] if FLAT in stored else None
    sensor = Sensor(
        stack.capture,
        pitch_um,
        stack.bayer,
        stack.full_scale,
        black=stack.reference("dark", given.background or given.dark),
        flat=flat,
        flat_is_whole=not given.flat,
    )
    shadows = cut_out(_exposures(stack, given, fza), sensor, fza, stored.get(PSF))
    return replace(shadows, psfs=read_psfs(given.psf, stack.reading)) if given.psf else shadows


def _exposures(stack: Stack, given: Given, fza: FzaBench) -> Sequence[Exposure]:
    """Black frames that are given replace a run's own. As many as the masks are one for each."""
    if not (files := given.background or given.dark):
        return stack.images
    lit = [each for each in stack.images if each.light != "black"]
    pages = list_all_images(files, stack.reading)
    if len(pages) != len(fza.mask_phases_deg):
        return lit
    readers = (partial(stack.mean_of, "dark", [page]) for page in pages)
    return lit + [replace(lit[0], read=x, mask=k, light="black") for k, x in enumerate(readers)]


def stored_images(path: Path) -> list[np.ndarray]:
    """A bench's PSFs or flat field. They are kept, as every live frame needs them."""
    return _stored(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _stored(path: Path, modified_ns: int) -> list[np.ndarray]:
    return read_psfs([path])


def _read(images: Sequence[Exposure | StoredImage], most: int) -> list[np.ndarray]:
    if len(images) > most:
        phases = f"give one for each of up to {MAX_PHASES} phases"
        raise ValueError(
            f"there are {len(images)} frames; {phases}"
            if most == MAX_PHASES
            else f"there are {len(images)} PSFs; a depth stack has at most {most}"
        )
    return [image.read() for image in images]


def _given_values(given: Given) -> dict[str, Any]:
    """The fields of `FzaOptions` that the user gave, by either of their spellings."""
    geometry, typed = given.geometry, dict(given.fza)
    bench = {"bench": typed.pop("bench")} if "bench" in typed else {}
    values = typed_values(FzaBench, typed) | bench
    if geometry.distance_um:
        values["distance_um"] = geometry.distance_um[0]
    if others := geometry.distance_um[1:]:
        values["other_distances_um"] = others
    if geometry.wavelength_um:
        values.setdefault("wavelengths_um", geometry.wavelength_um)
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
