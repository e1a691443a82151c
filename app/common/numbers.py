"""Numbers as people write them."""

import math

import numpy as np


def plain_number(value: float, digits: int = 4) -> str:
    """With so many significant digits, but never as 3.957e+04."""
    if not math.isfinite(value):
        return str(value)
    if abs(value) >= 10**digits - 0.5:
        return f"{value:.0f}"
    return np.format_float_positional(round(value, 9) + 0.0, digits, fractional=False, trim="-")


def plain_levels(levels: tuple[float, float]) -> tuple[str, str]:
    """Both to a thousandth of their span, or better."""
    span = levels[1] - levels[0]
    decimals = 3 - math.floor(math.log10(span)) if 0 < span < math.inf else 3
    low, high = (plain_number(round(level, max(decimals, 0)), 7) for level in levels)
    return low, high
