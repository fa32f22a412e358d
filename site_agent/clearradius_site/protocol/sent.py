"""What a site said about its records, in a form that needs no knowledge of the method."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class SentMatrix:
    """One matrix with a row per record, exactly as it left the site."""

    records: NDArray[np.int32]
    """The records of the site's summary that the rows stand for."""
    values: NDArray[Any]
    """A row of zeros says nothing about its record."""
    is_labels: bool
    """Whether the values are cluster numbers, whose sizes mean nothing."""
    matrices: int
    """How much it counts against the owner's cap on matrices."""
    readers: tuple[str, ...]
