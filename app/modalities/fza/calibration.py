"""Calibrating an FZA bench, with its own camera or from saved images."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.exposure import auto_expose
from unlensed.app.bench.profile import Profile
from unlensed.app.bench.profile_files import calibration_path, save_profile
from unlensed.app.bench.screen import has_screen, on_screen
from unlensed.app.frames.opening import open_frames
from unlensed.app.modalities.fza.loading import bayers_of, clipping_level, stored_images
from unlensed.app.modalities.fza.measuring import (
    Calibration,
    above_black,
    from_points,
    level_of,
    with_dots,
    with_tones,
)
from unlensed.app.modalities.fza.patterns import GREYS, NAMES, TONES, pattern
from unlensed.app.modalities.fza.regions import Sensor
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.app.runs.shots import CHANNEL, HEIGHT
from unlensed.app.storage.files import appearing_whole, unused
from unlensed.drivers.camera.protocol import Capture, Frame
from unlensed.drivers.device import DeviceError
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.reading import AS_STATED, Reading
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.result import Monitor, Step, unwatched

__all__ = [
    "Calibration",
    "calibrate",
    "calibrate_display",
    "calibrate_from_images",
    "read_flat",
    "saved_calibration",
    "saved_flat",
    "take_flat",
]
_POINT_EXPOSURES, _DOT_EXPOSURES, _FLAT_EXPOSURES = 8, 4, 16
_POINT_SHARE, _DOTS_SHARE = 0.3, 0.2  # of the progress
_LEAST_GAIN = 0.1
_Cancel = threading.Event | None


def calibrate(bench: Bench, cancel: _Cancel = None) -> Calibration:
    """Find the plates, with a point on the axis at the profile's distance."""
    fza, frames = _setup_of(bench.profile), []
    with _camera_kept(bench), bench.lit(True), bench.showing("point", cancel):
        for index in range(len(fza.phases_deg) if fza.changes_mask else 1):
            bench.change_mask(index, cancel)
            if not index:
                _expose(bench, cancel)
            frames.append(_above_black(bench, "point", _POINT_EXPOSURES, cancel))
    return from_points(frames, fza, bench.profile.optics.pitch_um)


def calibrate_display(
    bench: Bench, cancel: _Cancel = None, monitor: Monitor = unwatched
) -> Calibration:
    """Show a point, dots, greys and colours on the bench's display, and measure all there is."""
    _check_has_size(fza := _setup_of(bench.profile))
    if not has_screen(bench):
        raise ValueError("this bench's light is not a display; calibrate from saved images")
    found, levels = calibrate(bench, cancel), {}
    monitor(Step(_POINT_SHARE))
    with _camera_kept(bench), bench.lit(True):
        with on_screen(bench, pattern("dots")):
            _expose(bench, cancel)
            dots = _above_black(bench, "dots", _DOT_EXPOSURES, cancel)
        found = with_dots(found, dots, bench.profile.optics.pitch_um)
        with on_screen(bench, pattern("white")):
            _expose(bench, cancel)
        black = _black(bench, 1, cancel)
        for done, name in enumerate(TONES[1:]):
            monitor(Step(float(np.interp(done, (0, len(TONES)), (_POINT_SHARE + _DOTS_SHARE, 1)))))
            with on_screen(bench, pattern(name)):
                light = above_black(name, bench.camera.snap(cancel), black, fza.black_level)
            levels[name] = level_of(light, found.fza)
    return with_tones(found, levels)


def calibrate_from_images(
    profile: Profile, folder: str | Path, reading: Reading = AS_STATED
) -> Calibration:
    """From frames of the whole sensor that are named after their patterns.

    Only `point` is needed. The dots, the greys and the colours each add their part.
    """
    fza, pitch_um, files = _setup_of(profile), profile.optics.pitch_um, _named(Path(folder))

    def light(name: str, black: str, count: int = 1) -> list[Frame]:
        frames = _read(files[name], reading, count)
        blacks = _read(files[black], reading, count) if black in files else [None] * count
        pairs = zip(frames, blacks, strict=True)
        return [_evened(above_black(name, *pair, fza.black_level), fza) for pair in pairs]

    points = light("point", "point-black", len(fza.phases_deg) if fza.changes_mask else 1)
    found = from_points(points, fza, pitch_um)
    if "dots" in files:
        _check_has_size(fza)
        found = with_dots(found, light("dots", "dots-black")[0], pitch_um)
    tones = (name for name in TONES[1:] if name in files)
    return with_tones(found, {x: level_of(light(x, "black")[0], found.fza) for x in tones})


def take_flat(bench: Bench, cancel: _Cancel = None) -> np.ndarray:
    """The whole sensor in even light. The operator is asked to take the mask off."""
    _setup_of(bench.profile)
    with _camera_kept(bench), bench.lit(True):
        bench.camera.adjust(region=None, binning=1)
        bench.insist("Take the mask off, and light the sensor evenly.", cancel)
        with bench.sample_out():
            auto_expose(bench.camera, cancel)
            flat = bench.camera.snap(cancel, _FLAT_EXPOSURES).pixels
        bench.insist("Put the mask back, and then calibrate.", cancel)
    return flat


def read_flat(path: Path, reading: Reading = AS_STATED) -> np.ndarray:
    """The mean of a file's pages."""
    return _read(path, reading, 1)[0].pixels


def saved_calibration(
    profile: Profile, fza: FzaBench, psfs: list[np.ndarray] | None, bench: str | Path | None
) -> tuple[Profile, str]:
    """Save the profile with this calibration. Returns it, and a sentence on where it went."""
    path = calibration_path(bench)
    if psfs:
        fza = fza.model_copy(update={"psf": _saved_beside(path, "psf", np.stack(psfs))})
    save_profile(profile := profile.model_copy(update={"setup": fza}), path)
    return profile, f"Saved in {path}."


def saved_flat(profile: Profile, flat: np.ndarray, bench: str | Path | None) -> tuple[Profile, str]:
    """Save the profile with this flat field, as `saved_calibration` does."""
    file = _saved_beside(calibration_path(bench), "flat", flat[None])
    return saved_calibration(
        profile, _setup_of(profile).model_copy(update={"flat": file}), None, bench
    )


def _saved_beside(profile: Path, kind: str, pages: np.ndarray) -> Path:
    """In a new file, as the profile's backup may name the old one."""
    profile.parent.mkdir(parents=True, exist_ok=True)
    with appearing_whole(file := unused(profile.with_name(f"{profile.stem}-{kind}.tif"))) as part:
        tifffile.imwrite(part, pages, photometric="rgb" if pages.ndim == 4 else "minisblack")
    return file.absolute()


def _setup_of(profile: Profile) -> FzaBench:
    if not isinstance(profile.setup, FzaBench):
        raise ValueError("this bench has no [fza] table, so it has no plates to find")
    return profile.setup


def _check_has_size(fza: FzaBench) -> None:
    if not fza.object_size_um:
        raise ValueError("give object_size: the width of the square that the display shows")


@contextmanager
def _camera_kept(bench: Bench) -> Iterator[None]:
    """Its settings end as they began."""
    with bench.camera.reserved():
        before = bench.camera.capture
        try:
            yield
        finally:
            bench.camera.configure(before)


def _expose(bench: Bench, cancel: _Cancel) -> None:
    with suppress(DeviceError):  # a dim pattern may do, and a saturated one is refused later
        auto_expose(bench.camera, cancel)


def _above_black(bench: Bench, name: str, average: int, cancel: _Cancel) -> Frame:
    fza = _setup_of(bench.profile)
    frame, black = bench.camera.snap(cancel, average), _black(bench, average, cancel)
    return _evened(above_black(name, frame, black, fza.black_level), fza)


def _evened(frame: Frame, fza: FzaBench) -> Frame:
    """Over the bench's flat field, whose own colour is taken out."""
    stored = stored_images(fza.flat)[0] if fza.flat else None
    flat = Sensor(frame.capture, 1, flat=stored).flat_for(frame.pixels.shape[:2])
    if flat is None:
        return frame
    if flat.ndim != frame.pixels.ndim:
        flat = one_channel(flat) if flat.ndim == 3 else flat[..., None]
    gains, step = flat - np.float32(fza.black_level), 2 if frame.bayer else 1
    for site in np.ndindex(step, step):
        part = gains[site[0] :: step, site[1] :: step]
        part /= part.mean((0, 1), np.float64)
    return replace(frame, pixels=frame.pixels / gains.clip(_LEAST_GAIN))


def _black(bench: Bench, average: int, cancel: _Cancel) -> Frame | None:
    """Only a screen is known to be the point's own light."""
    if not has_screen(bench):
        return None
    with bench.lit(False):
        return bench.camera.snap(cancel, average)


def _named(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        name = path.name.split(".")[0].lower().replace("_", "-").replace("gray", "grey")
        if name in NAMES and files.setdefault(name, path) != path:
            raise ValueError(f"{files[name].name} and {path.name} are both of the {name}")
    groups = [["point"], *(group for group in (GREYS, COLOURS) if set(group[:3]) & files.keys())]
    if missing := [name for group in groups for name in group if name not in files]:
        raise ValueError(f"{folder} has no frame named {', '.join(missing)}")
    return files


def _read(path: Path, reading: Reading, count: int) -> list[Frame]:
    """A frame for each of `count` masks, each the mean of as many pages."""
    frames = open_frames(path, reading=reading, intent=Intent(all_channels=True))
    stack = frames.chosen({}, (HEIGHT, CHANNEL))
    if len(stack.images) % count:
        raise ValueError(f"{path} needs a page for each of the {count} masks")
    pages, bayers = [each.read() for each in stack.images], bayers_of(stack)
    full_scale = clipping_level(pages[0], stack.full_scale)
    means = np.reshape(pages, (count, -1, *pages[0].shape)).mean(1, np.float32)
    return [Frame(each, 0, Capture(), full_scale, bayers[0] if bayers else None) for each in means]
