"""Making a result again from its record."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from unlensed.app.recipe import Extras, Recipe
from unlensed.app.request import FILE_KINDS
from unlensed.app.storage.recording import Recording, Stack, read_frames
from unlensed.app.storage.results import read_record, reconstruct_into
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.methods import method_named
from unlensed.reconstruction.networks.card import identity
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.pixels import checksums
from unlensed.reconstruction.result import Monitor, unwatched

_ORIGIN = "time_point", "first_frame", "time", "simulated", "distance_source"


def recompute(
    result: Path,
    folder: Path,
    device: str = "auto",
    monitor: Monitor = unwatched,
    *,
    inputs: Sequence[Path] = (),
) -> dict[str, Any]:
    """With the frames, distances, settings and weights that made it. `inputs` may have moved."""
    record = read_record(result)
    files = {
        kind: tuple(result.absolute() / name for name in record.get(kind, ()))
        for kind in ("inputs", *FILE_KINDS)
    }
    files["inputs"] = tuple(path.absolute() for path in inputs) or files["inputs"]
    for path in (path for path in files["inputs"] if not path.exists()):
        raise ValueError(f"{path} has gone; give its new place after the result")
    if not files["inputs"]:
        raise ValueError(f"{result} was made from live frames that were not kept")
    recording = Recording(*files["inputs"])
    time_point = record.get("time_point", 1)
    method = method_named(record["method"])
    settings = method.settings(**record["settings"])
    wanted = record["report"].get("weights", {}).get("sha256")
    if wanted and (weights := method.weights(settings)) and identity(weights)["sha256"] != wanted:
        raise ValueError(f"{weights} has changed since this result was made")

    other_frames = ValueError(f"{files['inputs'][0]} does not hold the frames of this result")
    frames: Holograms | Shadows
    if method.mode == "fza":
        frames = _shadows(recording, record, files["dark"], files["psf"])
    else:
        distances_um = record.get("given_distances_um", record["distances_um"])
        first = record.get("first_frame", 1) - 1
        images = recording.stack(time_point - 1).images[first : first + len(distances_um)]
        if len(images) < len(distances_um):
            raise other_frames
        stack = Stack(images, distances_um)
        frames = recording.holograms(
            stack,
            Optics(**record["optics"]),
            dark=files["dark"],
            background=files["background"],
            black_level=record.get("black_level", 0.0),
        )
    if (made_from := record.get("frames_crc32")) and made_from != checksums(frames.frames):
        raise other_frames
    origin = {key: record[key] for key in _ORIGIN if key in record}
    origin |= {kind: list(map(str, paths)) for kind, paths in files.items()}
    recipe = Recipe(
        method=method.name,
        settings=dict(settings),
        device=device,
        extras=Extras(**record.get("extras", {})),
    )
    return reconstruct_into(folder, frames, recipe, origin, monitor)


def _shadows(
    recording: Recording, record: dict[str, Any], dark: tuple[Path, ...], psf: tuple[Path, ...]
) -> Shadows:
    plate = record["plate"] and Plate(**record["plate"])
    psfs = read_frames(psf) if psf else None
    sizes = {key: record[key] for key in ("pitch_um", "bin", "black_level", "centres_px")}
    if not recording.fza:
        return Shadows(recording.fza_files(dark), plate=plate, psfs=psfs, **sizes)
    stored = recording.shadows(record["time_point"] - 1)
    return replace(stored, plate=plate, psfs=psfs or stored.psfs, **sizes)
