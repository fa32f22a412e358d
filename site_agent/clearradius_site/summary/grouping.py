"""Forms groups of similar records among those that fit in memory together."""

import numpy as np
from numpy.typing import NDArray

from clearradius_site.summary.kdtree import Points, split


def form_groups(points: Points, size: int) -> NDArray[np.int32]:
    """Groups numbered from 0, each of at least `size` records. There must be that many."""
    return split(points, size)[0]
