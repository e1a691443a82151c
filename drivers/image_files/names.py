"""Lists of files: wildcards, and the order and axes that the numbers in their names give."""

import glob
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from unlensed.drivers.image_files.planes import CHANNEL, HEIGHT, POSITION, TIME, UNKNOWN
from unlensed.drivers.image_files.units import micrometres

# A point is a decimal point unless it is one of several, as in a date.
_NUMBER = re.compile(
    r"(?P<signs>[-+−]*)(?P<digits>(?<!\d[.,])\d+[.,]\d+(?![.,]?\d)|\d+)(?P<unit>[nuµm]m(?![a-z]))?"
)
_AXIS_WORDS = {
    **dict.fromkeys(("t", "time", "tp"), TIME),
    **dict.fromkeys(("p", "pos", "position", "xy"), POSITION),
    **dict.fromkeys(("z", "h", "height", "slice"), HEIGHT),
    **dict.fromkeys(("c", "ch", "channel"), CHANNEL),
}


def expanded(paths: str | Path | Iterable[str | Path]) -> list[Path]:
    """With wildcards filled in, as Windows leaves that to each program."""
    found = []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if not re.search(r"[*?[]", str(path)) or path.exists():
            found.append(path)
            continue
        # A folder that exists keeps its name, though that may hold brackets.
        folder = next((each for each in path.parents if each.is_dir()), Path())
        names = glob.glob(str(path.relative_to(folder)), root_dir=folder)  # noqa: PTH207
        if not names:
            raise FileNotFoundError(f"no file matches {path}")
        found += in_value_order([folder / name for name in names])
    return found


def pattern_of(path: Path) -> tuple[str, ...]:
    """The text around a name's numbers, which the files of one series share."""
    return tuple(_NUMBER.split(str(path).casefold())[:: _NUMBER.groups + 1])


def families(paths: Iterable[Path]) -> list[list[Path]]:
    """Grouped by `pattern_of`."""
    groups = defaultdict(list)
    for path in paths:
        groups[pattern_of(path)].append(path)
    return list(groups.values())


def in_value_order(paths: Iterable[Path]) -> list[Path]:
    """z2 before z10, h0.65 before h0.7, and z-100 before z-50 before z0."""
    keys = {}
    for family in families(paths := list(paths)):
        texts = pattern_of(family[0])
        for path, values in zip(family, _values(family), strict=True):
            keys[path] = list(zip(texts, (*values, -math.inf), strict=True)), str(path)
    return sorted(paths, key=keys.__getitem__)


def in_series_order(paths: Sequence[Path], distances_um: Sequence[float] = ()) -> list[Path]:
    """By value if they are one numbered series, unless the user clearly chose another order.

    That is a list that runs backwards, or one that goes with a distance for each file.
    """
    paths = list(paths)
    if len(families(paths)) > 1:
        return paths
    ordered = in_value_order(paths)
    by_shell = paths in (sorted(paths, key=str), sorted(paths, key=_without_punctuation))
    if len(distances_um) == len(paths):
        chosen = not by_shell or list(distances_um) != sorted(distances_um)
    else:
        chosen = not by_shell and paths == ordered[::-1]
    return paths if chosen else ordered


def axes_of(paths: Sequence[Path]) -> tuple[str, tuple[int, ...]]:
    """The axes that names in order span, such as time and height for t1_z1 to t3_z5."""
    flat = UNKNOWN, (len(paths),)
    if len(families(paths)) > 1:
        return flat
    rows = _values(paths)
    words = (re.search(r"([a-z]*)[_ =]?$", text) for text in pattern_of(paths[0])[:-1])
    letters = [_AXIS_WORDS.get(word[1], UNKNOWN) if word else UNKNOWN for word in words]
    counts = [len(set(column)) for column in zip(*rows, strict=True)]
    varying = [slot for slot, count in enumerate(counts) if count > 1]
    if math.prod(counts) != len(paths) or rows != sorted(set(rows)):
        stacked = [letters[slot] for slot in varying] == [TIME, HEIGHT]
        if stacked and counts[varying[0]] < len(paths):
            return _ragged(paths, rows, letters)
        return flat
    # One letter alone may be chance, as in t1.tif for the first try.
    if len(set(letters) - {UNKNOWN}) < 2:
        letters = [UNKNOWN] * len(letters)
    axes = "".join(letters[slot] for slot in varying)
    if len(axes.replace(UNKNOWN, "")) > len(set(axes) - {UNKNOWN}):
        axes = UNKNOWN * len(axes)
    return axes, tuple(counts[slot] for slot in varying)


def _ragged(
    paths: Sequence[Path], rows: list[tuple[float, ...]], letters: list[str]
) -> tuple[str, tuple[int, ...]]:
    """Stacks whose heights differ from one time to the next. Each must be whole."""
    times = [row[letters.index(TIME)] for row in rows]
    count = len(set(times))
    depth = len(paths) // count
    if times != [time for time in sorted(set(times)) for _ in range(depth)]:
        raise ValueError(
            f"{paths[0].name} to {paths[-1].name} are named by time and height, but not every "
            "time has every height; choose whole stacks with a wildcard"
        )
    return TIME + HEIGHT, (count, depth)


def _values(family: Sequence[Path]) -> list[tuple[float, ...]]:
    """The numbers in each name. A hyphen that every name has in that place is not a minus."""
    numbers = [list(_NUMBER.finditer(str(path).casefold())) for path in family]
    hyphens = [
        min(each["signs"].count("-") for each in slot) for slot in zip(*numbers, strict=True)
    ]

    def value(number: re.Match[str], shared_hyphens: int) -> float:
        size = micrometres(number["digits"].replace(",", "."), number["unit"] or "um")
        exact = int(number["digits"]) if number["digits"].isdigit() and not number["unit"] else size
        negative = number["signs"].count("-") > shared_hyphens or "−" in number["signs"]
        return (exact or 0) * (-1 if negative else 1)

    return [tuple(map(value, row, hyphens)) for row in numbers]


def _without_punctuation(path: Path) -> str:
    """As shells compare names in most locales."""
    return re.sub(r"[\W_]", "", str(path)).casefold()
