"""Rounding that drops the digits which could identify a record's value."""

import math


def significant(value: float, digits: int = 4) -> float:
    """Round to a number of significant digits."""
    return float(f"{value:.{digits}g}")


def to_step(value: float, largest_step: float) -> float:
    """Round to a multiple of the greatest power of ten that is at most `largest_step`."""
    if not largest_step > 0:
        # Values that are all equal have only the noise of their storage to drop.
        return significant(value, 7)
    return round(float(value), -math.floor(math.log10(largest_step))) + 0.0


def round_step(least: float) -> float:
    """Return the smallest of ..., 0.5, 1, 2, 5, 10, ... that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
