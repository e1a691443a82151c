"""Arrays in, arrays out. Importing this package does not import torch; using it does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unlensed.reconstruction.colour.holograms import ColourHolograms as ColourHolograms
    from unlensed.reconstruction.core.host import tune_process as tune_process
    from unlensed.reconstruction.fza.optics import Plate as Plate
    from unlensed.reconstruction.fza.shadows import Shadows as Shadows
    from unlensed.reconstruction.geometry import Tilt as Tilt
    from unlensed.reconstruction.holograms import Holograms as Holograms
    from unlensed.reconstruction.holography.refocuser import Refocuser as Refocuser
    from unlensed.reconstruction.methods import autofocus as autofocus
    from unlensed.reconstruction.methods import reconstruct as reconstruct
    from unlensed.reconstruction.optics import Optics as Optics

_HOMES = {
    "Holograms": ".holograms",
    "ColourHolograms": ".colour.holograms",
    "Optics": ".optics",
    "Tilt": ".geometry",
    "Refocuser": ".holography.refocuser",
    "Plate": ".fza.optics",
    "Shadows": ".fza.shadows",
    "tune_process": ".core.host",
    "autofocus": ".methods",
    "reconstruct": ".methods",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
