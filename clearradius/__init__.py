"""Privacy-preserving collaborative clustering."""

from typing import TYPE_CHECKING

from clearradius_shared.errors import ClearRadiusError, InputError

if TYPE_CHECKING:
    from clearradius.estimator import CollaborativeClustering

__all__ = ["ClearRadiusError", "CollaborativeClustering", "InputError"]


def __getattr__(name: str) -> object:
    # The command line must not wait for scikit-learn and numba to load.
    if name == "CollaborativeClustering":
        from clearradius.estimator import CollaborativeClustering

        return CollaborativeClustering
    raise AttributeError(f"module 'clearradius' has no attribute {name!r}")
