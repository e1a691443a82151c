"""A shortcut to the program on the user's desktop."""

import re
import sys
from importlib import metadata
from pathlib import Path

from PySide6.QtCore import QFile

from unlensed.app.ui.widgets.theme import ICON_FILE


def make_shortcut(folder: Path) -> Path:
    """To this installation. Returns the new file; one that is there already is left alone."""
    path = folder / ("Unlensed.lnk" if sys.platform == "win32" else "unlensed.desktop")
    if path.exists():
        raise FileExistsError(f"{path} already exists; delete it to make a new one")
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        program = QFile(str(installed_command()))
        if not program.link(str(path)):
            raise OSError(f"cannot make {path}: {program.errorString()}")
    else:
        path.write_text(_desktop_entry(sys.executable), "utf-8")
        path.chmod(0o755)
    return path


def installed_command() -> Path:
    """Where pip put it, which for `--user` is not beside Python. Qt would link to any path."""
    for file in metadata.files("unlensed") or ():
        if file.name in ("unlensed", "unlensed.exe") and (path := Path(file.locate())).is_file():
            return path.resolve()
    raise FileNotFoundError("the command unlensed is missing; install the program with pip")


def _desktop_entry(python: str) -> str:
    """As freedesktop.org specifies: an argument is quoted, and then the line is escaped."""
    quoted = re.sub(r'(["`$\\])', r"\\\1", python).replace("%", "%%")
    values = {
        "Type": "Application",
        "Name": "Unlensed",
        "Comment": "Lensless imaging",
        "Exec": f'"{quoted}" -m unlensed.app',
        "Icon": ICON_FILE,
        "Categories": "Science;",
        "Terminal": "false",
    }
    lines = (f"{key}={value}".replace("\\", "\\\\") for key, value in values.items())
    return "\n".join(["[Desktop Entry]", *lines, ""])
