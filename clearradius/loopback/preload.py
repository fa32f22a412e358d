"""Importing this does, once before a fork, the slow start-up that every agent would repeat."""

import httpcore  # noqa: F401 - httpx loads it with its first client
import jinja2  # noqa: F401
from numba.core.registry import cpu_target

# numba would build its tables of implementations when the first kernel is loaded.
cpu_target.target_context.refresh()
