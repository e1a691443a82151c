"""One Micro-Manager core for the camera and the stage of a configuration."""

import os
import threading
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import Field

from unlensed.drivers.device import DeviceError, failing_as, import_extra
from unlensed.resources.settings import Settings

micromanager_errors = failing_as("Micro-Manager", RuntimeError, OSError, ValueError)

_lock = threading.Lock()
_cores: dict[Path, Any] = {}
_users: Counter[Path] = Counter()


class CoreSettings(Settings):
    config: Path = Field(description="Micro-Manager's .cfg file")
    adapters: Path | None = Field(None, description="Folder of device adapters, if not the default")
    label: str = Field("", description="The device's label, if not the configuration's default")


@micromanager_errors
def acquire_core(settings: CoreSettings) -> Any:
    """Loading a configuration twice would open each of its devices twice."""
    with _lock:
        if not _users[settings.config]:
            if not settings.config.is_file():
                raise DeviceError(f"there is no Micro-Manager configuration at {settings.config}")
            adapters = [str(settings.adapters)] if settings.adapters else []
            # Beside a window it would otherwise make Qt objects on this thread, and need qtpy.
            os.environ.setdefault("PYMM_SIGNALS_BACKEND", "psygnal")
            core = import_extra("pymmcore_plus", "micromanager").CMMCorePlus(adapter_paths=adapters)
            core.loadSystemConfiguration(str(settings.config))
            _cores[settings.config] = core
        _users[settings.config] += 1
        return _cores[settings.config]


@micromanager_errors
def release_core(settings: CoreSettings) -> None:
    with _lock:
        _users[settings.config] -= 1
        if not _users[settings.config]:
            _cores.pop(settings.config).unloadAllDevices()
