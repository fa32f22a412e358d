"""Principal axes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.floating[Any]]


def principal_axes(centred: Rows, most: int, least_share: float = 1e-10) -> Rows:
    """The leading axes as columns, without those of under `least_share` of the first's variance."""
    wide = centred.shape[1] > len(centred)
    variances, axes = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    count = max(1, min(most, int((variances > least_share * variances[-1]).sum())))
    axes = axes[:, ::-1][:, :count]
    if wide:
        axes = np.linalg.qr(centred.T @ axes)[0]
    # An axis's sign is arbitrary and follows the columns' order, unless the records set it.
    scores = centred @ axes
    oriented: Rows = np.where((scores * np.abs(scores)).sum(axis=0) < 0, -axes, axes)
    return oriented
