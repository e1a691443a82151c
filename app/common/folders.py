"""Where the program keeps its own files."""

import os
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    return Path(os.environ.get("UNLENSED_HOME") or platformdirs.user_config_dir("unlensed", False))
