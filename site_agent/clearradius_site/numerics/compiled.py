"""How kernels are compiled.

numba's cache goes stale when a kernel calls one in another file, so kernels call only their own
file's.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile without the GIL, so that blocks run side by side on plain threads."""
    # Reordered sums let loops vectorise. The order is fixed for one build and CPU type.
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return cast(Function, njit(cache=True, **options)(function))
    except RuntimeError:
        # No folder is writable for the cache, so each start compiles again.
        return cast(Function, njit(**options)(function))


@contextmanager
def announce_compiling(say: Callable[[str], None]) -> Iterator[None]:
    """Explain the pause, once, if a kernel is missing from the cache."""
    unsaid = ["Compiling for this machine; later runs start at once"]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if unsaid:
                say(unsaid.pop())

        def on_end(self, _: object) -> None: ...

    with event.install_listener("numba:compile", Listener()):
        yield
