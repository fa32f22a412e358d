"""The summary's parts and its stored form."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.methods import GROUPING_METHOD, MethodName
from clearradius_site.storage import arrays_of, arrays_under, load_bundle, save_bundle
from clearradius_site.summary.components import Components
from clearradius_site.summary.components_v1 import ComponentsV1
from clearradius_site.summary.space import Scaled, Space

Scale = Literal["auto", "none"]
ABSENT = -1


@dataclass(frozen=True)
class View:
    """The groups as one method sees them."""

    space: Space
    means: NDArray[np.floating[Any]]
    """One row per group."""
    scatter: NDArray[np.float64]
    """The table-wide covariance of records about their group's mean. Only the grouping view has
    it, and in any other it is empty."""

    @property
    def fingerprint(self) -> str:
        """A hash of the space. A stored model can place records only in the space it has."""
        arrays = arrays_of(self.space, "space").values()
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


@dataclass(frozen=True)
class Summary:
    """A table's records in groups, with each group's mean. It is all that a job's rounds read.

    Arrays over records are in ID order, so that the order of a file's rows changes nothing.
    """

    digests: NDArray[np.uint64]
    """Each ID's 128-bit digest. Their order is the ID order."""
    rows: NDArray[np.int32]
    """Where each record sits in the table."""
    groups: NDArray[np.int32]
    """Each record's group, or ABSENT for a record without any value."""
    views: dict[MethodName, View]
    group_size: int
    scale: Scale

    @property
    def spaces(self) -> dict[MethodName, Space]:
        return {method: view.space for method, view in self.views.items()}

    @property
    def grouping_view(self) -> View:
        """The view in which groups and openings are made, whichever method a job uses."""
        return self.views[GROUPING_METHOD]

    @property
    def scaled_view(self) -> View | None:
        """The view whose space only shifts and scales the columns, if the summary has it."""
        return next((view for view in self.views.values() if isinstance(view.space, Scaled)), None)

    def save(self, path: Path) -> None:
        arrays: dict[str, NDArray[Any]]
        arrays = {"digests": self.digests, "rows": self.rows, "groups": self.groups}
        for method, view in self.views.items():
            arrays |= {f"{method}.means": view.means, f"{method}.scatter": view.scatter}
            arrays |= arrays_of(view.space, f"{method}.space")
        facts = {"methods": list(self.views), "group_size": self.group_size, "scale": self.scale}
        save_bundle(path, "summary", facts, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        facts, arrays = load_bundle(path, "summary")
        views = {
            method: View(
                _stored_space(arrays_under(arrays, f"{method}.space")),
                arrays[f"{method}.means"],
                arrays[f"{method}.scatter"],
            )
            for method in facts.pop("methods")
        }
        return cls(arrays["digests"], arrays["rows"], arrays["groups"], views, **facts)


def _stored_space(arrays: dict[str, NDArray[Any]]) -> Space:
    """Rebuild a space from its arrays, whose names tell which kind it is."""
    if "axes" in arrays:
        return Components(**arrays)
    return ComponentsV1(**arrays) if "basis" in arrays else Scaled(**arrays)
