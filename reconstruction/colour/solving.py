"""Any holographic method on each colour, and the three fields as one result."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from unlensed.reconstruction.colour.holograms import COLOURS, GREEN, ColourHolograms
from unlensed.reconstruction.colour.registration import moved_back, offsets_px
from unlensed.reconstruction.colour.white import background_share, clear_amplitudes, white_of
from unlensed.reconstruction.following import carried, following
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.result import Monitor, Reconstruction, portion

Solve = Callable[[Holograms, Monitor], Reconstruction]
_NO_BACKGROUND = (
    "The clearest part of the picture was taken as white. If it has no clear glass, give a "
    "background."
)


def in_colour(holograms: ColourHolograms, solve: Solve, monitor: Monitor) -> Reconstruction:
    """Registered on green, and scaled so that clear glass has an amplitude of 1 in each colour."""
    results, shares, store = [], [], carried()
    for colour, name in enumerate(COLOURS):
        try:
            one = holograms.in_light(colour)
            with following(None if store is None else store.setdefault(name, {})):
                results.append(solve(one, portion(monitor, colour, len(COLOURS))))
        except ValueError as error:
            raise ValueError(f"in {name}, {error}") from error
        shares.append(background_share(one))
    green = results[GREEN]
    fields = torch.stack([each.planes.to(green.planes.device) for each in results], 1)
    results = [replace(each, planes=fields[:, k]) for k, each in enumerate(results)]
    upsample = max(green.shape[1] // holograms.shape[1], 1)
    offsets = offsets_px(fields, GREEN, upsample)
    for colour, offset in enumerate(offsets):
        fields[:, colour] = moved_back(fields[:, colour], offset)
    # Methods scale their frames to a mean of 1.
    power = 1 if green.in_intensity else 0.5
    by_background = [share**-power for share in shares if share]
    white, of_background = white_of(clear_amplitudes(fields, upsample), by_background)
    for colour, level in enumerate(white.tolist()):
        fields[:, colour] /= level
    report = green.report | {
        "colours": {name: each.report for name, each in zip(COLOURS, results, strict=True)},
        "colour_offsets_down_right_px": [[round(x / upsample, 3) for x in at] for at in offsets],
        "white_from": "background" if of_background else "picture",
    }
    return replace(
        results[GREEN],
        planes=fields,
        report=report,
        advice=(*_advice(results), *[_NO_BACKGROUND] * (not by_background)),
        reliable=all(each.reliable for each in results),
    )


def _advice(results: Sequence[Reconstruction]) -> list[str]:
    """Each line once, with the colours that it is about. Reasons for doubt stay first."""
    about: dict[str, list[str]] = {}
    named = sorted(zip(COLOURS, results, strict=True), key=lambda pair: pair[1].reliable)
    for name, result in named:
        for line in dict.fromkeys(result.advice):
            about.setdefault(line, []).append(name)
    return [
        line if len(names) == len(COLOURS) else f"In {' and '.join(names)}: {line}"
        for line, names in about.items()
    ]
