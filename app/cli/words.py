"""Values that the shell has split, as they were typed without quotes."""

import re
from pathlib import Path

import click

_UNIT = r"(?:[nuµμcm]?m|[uµμm]?s|min|h|dB|°|deg)"
_NUMBER = rf"[-+]?[\d.]+{_UNIT}?,?"


def rejoined(words: list[str], command: click.Command) -> list[str]:
    """`--gap 3 mm` and `--phases 0 90`. A word that names a file stays an input."""
    metavars = {flag: option.metavar or "" for option in command.params for flag in option.opts}
    joined: list[str] = []
    for word in words:
        metavar = metavars.get(joined[-2], "") if len(joined) > 1 else ""
        rest = rf"{_UNIT},?|{_NUMBER}" if metavar.endswith(",…") else _UNIT
        takes_more = metavar.startswith(("LENGTH", "TIME", "N"))
        if takes_more and re.fullmatch(rest, word) and not Path(word).exists():
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined
