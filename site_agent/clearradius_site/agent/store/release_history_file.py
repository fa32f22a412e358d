"""The file of a site's release history. `site status` reads it without the table libraries."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.storage import load_bundle, save_bundle

_KIND = "release history"


def load_releases(site: StateFolder) -> tuple[NDArray[Any], NDArray[Any], list[int]]:
    """Return the records, labels and table versions that `ReleaseHistory` holds."""
    if not _file(site).exists():
        return np.empty(0, np.uint64), np.empty((0, 0), np.int16), []
    facts, arrays = load_bundle(_file(site), _KIND)
    return arrays["records"], arrays["labels"], facts["versions"]


def save_releases(
    site: StateFolder, records: NDArray[Any], labels: NDArray[Any], versions: list[int]
) -> None:
    save_bundle(_file(site), _KIND, {"versions": versions}, {"records": records, "labels": labels})


def count_releases(site: StateFolder, version: int) -> int:
    """Count the clusterings of one table version whose statistics have been released."""
    _, _, versions = load_releases(site)
    return versions.count(version)


def _file(site: StateFolder) -> Path:
    return site.folder / "releases.npz"
