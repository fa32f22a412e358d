"""Privacy-preserving collaborative clustering."""

from importlib import import_module
from typing import TYPE_CHECKING

from clearradius_shared.errors import ClearRadiusError, InputError

if TYPE_CHECKING:
    from clearradius.client import Client, JobFailed
    from clearradius.estimator import CollaborativeClustering

__all__ = ["ClearRadiusError", "Client", "CollaborativeClustering", "InputError", "JobFailed"]

# These are imported on first use, so that the command line need not wait for them to load.
_MODULE_OF = {"Client": "client", "JobFailed": "client", "CollaborativeClustering": "estimator"}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'clearradius' has no attribute {name!r}")
    return getattr(import_module(f"clearradius.{_MODULE_OF[name]}"), name)
