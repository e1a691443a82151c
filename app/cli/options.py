"""Command options, derived from settings models."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
from pydantic import BaseModel

from unlensed.app.cli.command import about
from unlensed.app.common.fields import UserField, from_user, user_fields
from unlensed.app.common.quantities import DURATION, LENGTH
from unlensed.app.modalities.fza.setup import FzaOptions
from unlensed.app.modalities.given import FILE_KINDS, Geometry
from unlensed.app.modalities.recipe import Extras
from unlensed.app.processing.request import Request
from unlensed.drivers.image_files.reading import Decoding
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.methods import methods

_Model = TypeVar("_Model", bound=BaseModel)
PATH = click.Path(path_type=Path)
OUT = click.Option(["-o", "--out"], required=True, type=PATH, help="A new folder")
DEVICE = click.Option(
    ["--device"], default="auto", show_default=True, help="auto, cpu, cuda or cuda:N"
)
_METAVARS = {LENGTH.suffix: "LENGTH", DURATION.suffix: "TIME"}
_IN_GEOMETRY = "distance", "black_level", "wavelengths"
_OF_THE_SOURCE = "source_distance", "source_size", "bandwidth", "axis_x", "axis_y", "moves"
_ALSO_SPELLED = {"wavelength": ["--wavelengths"]}
_CHOOSING = "time_point", "position", "channel", "variable", "axes"
_NAMED = {"channel": "K|NAME", "frame_size": "WxH", "pixel_format": "FORMAT"}


def options_of(*models: type[BaseModel], without: Iterable[str] = ()) -> list[click.Parameter]:
    """Options that are None unless given, so that the models keep their own defaults."""
    fields = {field.key: field for model in models for field in user_fields(model)}
    return [_option(field) for key, field in fields.items() if key not in without]


def given(values: Mapping[str, Any], *models: type[BaseModel]) -> dict[str, Any]:
    keys = (field.key for model in models for field in user_fields(model))
    return {key: values[key] for key in keys if values.get(key) is not None}


def parsed(model: type[_Model], values: Mapping[str, Any]) -> _Model:
    return from_user(model, given(values, model))


def request_of(values: Mapping[str, Any]) -> Request:
    """From `input_options`, and from `method_options` if the command has them."""
    return Request(
        method=values.get("method"),
        settings=given(values, *(method.settings for method in methods().values())),
        geometry=parsed(Geometry, values),
        fza={
            key: value
            for key, value in given(values, FzaOptions).items()
            if key not in _IN_GEOMETRY
        },
        extras=parsed(Extras, values),
        **{key: values[key] for key in (*FILE_KINDS, "range_um", "metric", "device")},
    )


def method_options() -> list[click.Parameter]:
    choice = click.Option(
        ["--method"],
        type=click.Choice(list(methods()), case_sensitive=False),
        help="By default multi-height for a stack, asm for one hologram, and admm for FZA",
    )
    settings = options_of(*(method.settings for method in methods().values()))
    for option in settings:
        assert isinstance(option, click.Option)
        takers = (x.name for x in methods().values() if given({option.name or "": 0}, x.settings))
        option.help = f"{option.help}  [{', '.join(takers)}]"
    return [*about("Method", choice, *settings), *about("Also save", *options_of(Extras))]


def geometry_options(without: Iterable[str] = ()) -> list[click.Parameter]:
    options = {option.name: option for option in options_of(Geometry, without=without)}
    topics = {
        "Point source or LED": _OF_THE_SOURCE,
        "Choosing frames": _CHOOSING,
        "Reading files": (*Decoding.model_fields, "black_level"),
    }
    others = [
        option
        for topic, keys in topics.items()
        for option in about(topic, *(options.pop(key) for key in keys if key in options))
    ]
    return [*about("Geometry", *options.values()), *others]


def range_option(text: str) -> click.Option:
    return click.Option(
        ["--range", "range_um"], type=LENGTH.parse_range, metavar="NEAR:FAR", help=text
    )


def input_options(without: Iterable[str] = ()) -> list[click.Parameter]:
    """Those of every command that reads frames."""

    def files(flag: str, text: str, metavar: str = "FILE") -> click.Option:
        return click.Option([flag], multiple=True, type=PATH, metavar=metavar, help=text)

    return [
        click.Argument(["inputs"], nargs=-1, required=True, type=PATH),
        *geometry_options(without),
        *about(
            "References",
            files(
                "--background",
                "Frames without the sample, which are averaged; or median, for what stays still "
                "in a movie. For FZA, the screen black, one for each phase",
                "FILE|median",
            ),
            files("--dark", "Frames without light, which are averaged"),
        ),
        *about(
            "FZA frames",
            *options_of(FzaOptions, without=_IN_GEOMETRY),
            files("--flat", "Even light with the mask off; repeat for each phase"),
            files("--psf", "A measured PSF; repeat for each phase"),
        ),
        *about(
            "Autofocus",
            range_option("Where autofocus looks"),
            click.Option(
                ["--metric"],
                type=click.Choice(get_args(FocusMetric)),
                default="rings",
                show_default=True,
                help="For autofocus; tog is the Tamura coefficient of the gradient",
            ),
        ),
        DEVICE,
    ]


def _option(field: UserField) -> click.Option:
    flag = field.key.replace("_", "-")
    if field.kind is bool:
        spelling = f"--{flag}/--no-{flag}" if field.default else f"--{flag}"
        return click.Option([spelling], is_flag=True, default=None, help=field.help)
    metavar = "|".join(field.choices) or ("N" if field.kind in (int, float) else "TEXT")
    metavar = _METAVARS.get(field.quantity.suffix, "N") if field.quantity else metavar
    metavar = "PATH" if field.kind is Path else metavar + ",…" * field.is_list
    default = f"  [default: {field.format(field.default)}]" if field.default else ""
    return click.Option(
        [f"--{flag}", *_ALSO_SPELLED.get(field.key, ())],
        metavar=_NAMED.get(field.key, metavar),
        help=field.help + default,
    )
