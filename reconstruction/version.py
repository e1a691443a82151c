"""Which release this is. Records of every kind name it."""

from functools import cache
from importlib.metadata import version


@cache
def software_version() -> str:
    return version("unlensed")
