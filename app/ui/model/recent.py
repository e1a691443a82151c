"""What was opened lately."""

import json
from contextlib import suppress
from pathlib import Path

_MOST = 10


class Recent:
    """Each entry is the paths that were opened together. The newest is first."""

    def __init__(self, stored: object = None) -> None:
        self.entries: list[list[Path]] = []
        with suppress(ValueError, TypeError):  # a damaged list is only a lost convenience
            self.entries = [list(map(Path, each)) for each in json.loads(str(stored)) if each]

    def add(self, paths: list[Path]) -> None:
        paths = [path.absolute() for path in paths]
        self.entries = [paths, *(each for each in self.entries if each != paths)][:_MOST]

    def to_store(self) -> str:
        return json.dumps([list(map(str, each)) for each in self.entries])


def entry_name(paths: list[Path]) -> str:
    more = f" and {len(paths) - 1} more" if paths[1:] else ""
    return f"{paths[0].name}{more}, in {paths[0].parent}"
