"""The log file of the window and its reconstruction process."""

import logging
from pathlib import Path

from unlensed.app.common.folders import config_folder

_MOST_BYTES = 5_000_000


def log_path() -> Path:
    return config_folder() / "unlensed.log"


def start_log(*, rotate: bool) -> None:
    """Only the window rotates it, and only as it starts, as another process may have it open."""
    path = log_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if rotate and path.exists() and path.stat().st_size > _MOST_BYTES:
            path.replace(path.with_suffix(".old.log"))
        handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        logging.getLogger(__name__).warning("There will be no log: %s", error)
        return
    handler.setFormatter(logging.Formatter("%(asctime)s %(processName)s %(levelname)s %(message)s"))
    logger = logging.getLogger("unlensed")
    for old in logger.handlers:
        old.close()
    logger.handlers, logger.level = [handler], logging.INFO
