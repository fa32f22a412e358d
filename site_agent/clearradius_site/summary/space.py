"""The coordinates in which a site measures distance. They are fitted once per table."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.plan import MethodName
from clearradius_site.tables import Encoding

Rows = NDArray[np.floating[Any]]
MAX_COMPONENTS = 32


class Space(Protocol):
    """A dataclass of arrays that maps each row on its own."""

    @classmethod
    def fit(cls, sample: Rows, encoding: Encoding, standardise: bool) -> Self: ...

    def place(self, rows: Rows) -> Rows:
        """Coordinates, in the float type of `rows`."""


@dataclass(frozen=True)
class Scaled:
    """Every column, standardised unless the owner's scale is `none`."""

    centre: NDArray[np.float64]
    factor: NDArray[np.float64]

    @classmethod
    def fit(cls, sample: Rows, encoding: Encoding, standardise: bool) -> Self:
        centre = sample.mean(axis=0, dtype=np.float64)
        if not standardise:
            return cls(centre, encoding.units / encoding.units.max())
        spread = sample.std(axis=0, dtype=np.float64)
        return cls(centre, np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0))

    def place(self, rows: Rows) -> Rows:
        placed: Rows = rows - self.centre.astype(rows.dtype)
        placed *= self.factor.astype(rows.dtype)
        return placed


@dataclass(frozen=True)
class Components:
    """The leading principal components of the scaled columns."""

    centre: NDArray[np.float64]
    basis: NDArray[np.float64]

    @classmethod
    def fit(cls, sample: Rows, encoding: Encoding, standardise: bool) -> Self:
        scaled = Scaled.fit(sample, encoding, standardise)
        points = scaled.place(sample.astype(np.float64))
        wide = points.shape[1] > len(points)
        variances, axes = np.linalg.eigh(points @ points.T if wide else points.T @ points)
        count = max(1, min(MAX_COMPONENTS, int((variances > 1e-10 * variances[-1]).sum())))
        axes = axes[:, ::-1][:, :count]
        if wide:
            axes = np.linalg.qr(points.T @ axes)[0]
        return cls(scaled.centre, scaled.factor[:, None] * axes)

    def place(self, rows: Rows) -> Rows:
        return (rows - self.centre.astype(rows.dtype)) @ self.basis.astype(rows.dtype)


SPACES: dict[MethodName, type[Space]] = {"joint": Components, "classic": Scaled}
