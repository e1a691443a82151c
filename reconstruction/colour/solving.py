"""Any holographic method on each colour, and the three fields as one result."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from torch import Tensor

from unlensed.reconstruction.colour.holograms import COLOURS, GREEN, ColourHolograms
from unlensed.reconstruction.colour.one_height import fitted_together
from unlensed.reconstruction.colour.registration import move_back_, offsets_px
from unlensed.reconstruction.colour.white import background_share, clear_amplitudes, white_of
from unlensed.reconstruction.following import carried, following
from unlensed.reconstruction.geometry import LEVEL, Tilt
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.projection import is_wide
from unlensed.reconstruction.result import Monitor, Reconstruction, portion, within

Solve = Callable[[Holograms, Monitor], Reconstruction]
_APART_SHARE = 0.5  # of the time, if the colours are then fitted together
_SWAPPED = "It seems to be swapped with blue. Check the Bayer pattern or the order of the planes."
_NO_BACKGROUND = (
    "The clearest part of the picture was taken as white. If it has no clear glass, give a "
    "background."
)


def in_colour(holograms: ColourHolograms, solve: Solve, monitor: Monitor) -> Reconstruction:
    """Registered on green, and scaled so that clear glass has an amplitude of 1 in each colour."""
    apart = _APART_SHARE if len(holograms.frames) == 1 else 1
    fields, results, shares = _each_alone(holograms, solve, within(monitor, 0, apart))
    results = _with_focus_agreed(results)
    green = results[GREEN]
    upsample = max(green.shape[1] // holograms.shape[1], 1)
    offsets = offsets_px(fields, GREEN, upsample)
    for colour, offset in enumerate(offsets):
        move_back_(fields[:, colour], offset)
    advice = _advice(results)
    if measurements := _to_fit_together(holograms, green):
        weight = green.report["weight"]
        fields = fitted_together(fields, measurements, offsets, weight, within(monitor, apart, 1))
        advice = [line for line in advice if not line.startswith("All frames are at one height")]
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
        green,
        planes=fields,
        report=report,
        advice=(*advice, *[_NO_BACKGROUND] * (not by_background)),
        reliable=all(each.reliable for each in results),
    )


def _each_alone(
    holograms: ColourHolograms, solve: Solve, monitor: Monitor
) -> tuple[Tensor, list[Reconstruction], list[float | None]]:
    """The fields, the results whose planes they are, and each colour's `background_share`.

    Green goes first, and the others take the tilt that it finds.
    """
    results, shares, store = {}, {}, carried()
    for done, colour in enumerate((GREEN, 0, 2)):
        try:
            one = holograms.in_light(colour)
            with following(None if store is None else store.setdefault(COLOURS[colour], {})):
                result = solve(one, portion(monitor, done, len(COLOURS)))
        except ValueError as error:
            raise ValueError(f"in {COLOURS[colour]}, {error}") from error
        if colour == GREEN:
            fields = result.planes.new_empty(2, len(COLOURS), *result.shape)
            holograms = replace(holograms, tilt=holograms.tilt or Tilt.reported(result.report))
        results[colour] = replace(result, planes=fields[:, colour].copy_(result.planes))
        shares[colour] = background_share(one)
        del result, one  # or they would take up the next colour's room
    return fields, [results[k] for k in sorted(results)], [shares[k] for k in sorted(shares)]


def _with_focus_agreed(results: list[Reconstruction]) -> list[Reconstruction]:
    """All colours have one distance, so two outvote a third whose fringes alone seem to differ.

    That happens in a colour that sees cells as clear lenses, where the others see their stain.
    """
    doubting = [k for k, each in enumerate(results) if "other_focus_um" in each.report]
    if doubting == [0, 2]:
        results[0] = replace(results[0], advice=(_SWAPPED, *results[0].advice))
    elif len(doubting) == 1:
        lone = results[doubting[0]]
        if not (lone.report["other_doubts"] or "tiles" in lone.report):
            note = (
                f"Its fringes alone put the sample near {lone.report['other_focus_um']:.0f} µm. "
                "If it looks out of focus, check its wavelength."
            )
            results[doubting[0]] = replace(lone, advice=(*lone.advice[1:], note), reliable=True)
    return results


def _to_fit_together(holograms: ColourHolograms, green: Reconstruction) -> list[Measurement]:
    """Each colour's frames, if a regularised fit of a stack had only one height to go by.

    Its field must be the plain model's own: not finer, nor tilted, nor under a wide cone.
    """
    optics, distances_um, report = holograms.optics, holograms.distances_um, green.report
    is_fit_of_stack = report.get("weight") and "height_errors_um" in report
    if not is_fit_of_stack or len(distances_um) > 1 or green.shape != holograms.shape:
        return []
    if Tilt.reported(green.report) != LEVEL or is_wide(optics, green.shape, distances_um[0]):
        return []
    device = green.planes.device
    return [Measurement.of(holograms.in_light(k), device) for k in range(len(COLOURS))]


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
