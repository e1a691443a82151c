"""A command that lists its options by topic, and knows what a shell does to wildcards."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from weakref import WeakKeyDictionary

import click

from unlensed.drivers.image_files.names import pattern_of

_TOPICS = WeakKeyDictionary[click.Parameter, str]()
_OTHERS = "Options"
_REFERENCES = "--background", "--dark", "--psf"
_NAMED_AS_REFERENCE = re.compile("bg|back|blank|dark|psf", re.IGNORECASE)


def about(topic: str, *options: click.Parameter) -> list[click.Parameter]:
    """These options, to be listed under this heading."""
    _TOPICS.update(dict.fromkeys(options, topic))
    return list(options)


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        topics: dict[str, list[tuple[str, str]]] = defaultdict(list, {_OTHERS: []})
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                topics[_TOPICS.get(option, _OTHERS)].append(record)
        for topic, records in topics.items():
            with formatter.section(topic):
                formatter.write_dl(records)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            inputs = self.make_parser(ctx).parse_args(list(args))[0].get("inputs")
        except click.NoSuchOption as error:
            if owners := ", ".join(_commands_with(error.option_name, ctx)):
                raise click.UsageError(
                    f"{error.option_name} is not an option of {self.name}, but of {owners}"
                ) from None
            raise
        if isinstance(inputs, tuple):
            args = _with_references_named(args, inputs)
        return super().parse_args(ctx, args)


def _commands_with(flag: str, ctx: click.Context) -> Iterator[str]:
    root = ctx.find_root()
    if isinstance(group := root.command, click.Group):
        for name in group.list_commands(root):
            command = group.get_command(root, name)
            if command and any(flag in option.opts for option in command.params):
                yield name


def _with_references_named(args: list[str], inputs: tuple[str, ...]) -> list[str]:
    """A shell turns `--background bg*.tif` into one background and several inputs.

    Those that are numbered like the first are backgrounds too, if any other input is left.
    """
    args, left = list(args), list(inputs)
    for at in reversed([at for at, word in enumerate(args[:-2]) if word in _REFERENCES]):
        flag, first = args[at], Path(args[at + 1])
        following = [Path(word) for word in takewhile(left.__contains__, args[at + 2 :])]
        alike = _leading(following, first, pattern_of)
        if 0 < len(alike) < len(left):
            words = args[at + 2 : at + 2 + len(alike)]
            args[at + 2 : at + 2 + len(alike)] = [x for word in words for x in (flag, word)]
            left = [word for word in left if word not in words]
        elif alike and _NAMED_AS_REFERENCE.match(first.name):
            raise click.UsageError(f"{alike[0]} seems meant for {flag}, which leaves no input")
        elif not alike and 0 < len(similar := _leading(following, first, _kin)) < len(left):
            raise click.UsageError(
                f"is {similar[0]} an input, or meant for {flag}? Quote the wildcard, or put "
                f"another option between {first} and the inputs"
            )
    return args


def _leading(paths: list[Path], like: Path, key: Callable[[Path], object]) -> list[Path]:
    return list(takewhile(lambda path: key(path) == key(like), paths))


def _kin(path: Path) -> object:
    """What a wildcard's files share: their folder, first word and ending."""
    return path.parent, re.split(r"[\W\d_]", path.name)[0], path.suffix
