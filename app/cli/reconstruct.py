"""`unlensed reconstruct`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.options import given, input_options, options_of, parsed
from unlensed.app.cli.progress import monitored
from unlensed.app.fields import from_user
from unlensed.app.geometry import Geometry, load, locate
from unlensed.app.recipe import Extras, Recipe, summary
from unlensed.app.storage.files import checked_new
from unlensed.app.storage.recording import Recording
from unlensed.app.storage.results import reconstruct_into
from unlensed.reconstruction.methods import method_named, methods

_SETTINGS = [method.settings for method in methods().values()]


@click.command("reconstruct", params=[*input_options(), *options_of(*_SETTINGS, Extras)])
@click.option(
    "--method",
    type=click.Choice(list(methods()), case_sensitive=False),
    help="By default multi-height for a stack, and otherwise asm",
)
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), help="A new folder")
def command(inputs: tuple[Path, ...], out: Path, device: str, **values: Any) -> None:
    """Reconstruct a run folder or image files. Without --distance, autofocus finds it."""
    geometry, extras = parsed(Geometry, values), parsed(Extras, values)
    if geometry.distance_um and values["range_um"]:
        raise ValueError("give --distance or --range, not both")
    checked_new(out)
    recording = Recording(*inputs)
    method = method_named(values["method"], len(recording.stack(geometry.time_point - 1).images))
    own = given(values, method.settings)
    for key in given(values, *_SETTINGS).keys() - own.keys():
        raise ValueError(f"--{key.replace('_', '-')} does not apply to the method {method.name}")
    settings = from_user(method.settings, own).model_dump(exclude_unset=True)
    references = {kind: values[kind] for kind in ("dark", "background")}
    loaded = load(recording, geometry, whole_stack=method.uses_stack, **references)

    with monitored(method.name) as monitor:
        loaded = locate(loaded, values["range_um"], values["metric"], device, monitor)
        advice = [*loaded.advice] + [
            f"The run's {kind} frame was taken with other camera settings, so it was not applied."
            for kind in recording.unmatched_references()
            if not references[kind]
        ]
        origin = {
            **recording.origin(geometry.time_point - 1),
            **{
                kind: [str(path.absolute()) for path in paths] for kind, paths in references.items()
            },
            "distance_source": loaded.located,
            "advice": advice,
        }
        recipe = Recipe(method=method.name, settings=settings, device=device, extras=extras)
        record = reconstruct_into(out, loaded.holograms, recipe, origin, monitor)
    click.echo(f"{method.name} at {record['distances_um'][0]:.6g} µm ({loaded.located}): {out}")
    for line in [*summary(record["report"]), *record["advice"]]:
        click.echo(line)
