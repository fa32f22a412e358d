"""Samples that need no random numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.integer[Any]]


def evenly(items: Indices, count: int) -> Indices:
    """At most `count` of the items. ID order is as good as shuffled, so this is a sample."""
    return items if len(items) <= count else items[np.arange(count) * len(items) // count]
