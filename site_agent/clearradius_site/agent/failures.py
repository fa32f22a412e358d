"""Names the cause of a failure at this site, and logs it without quoting a record."""

import errno
import logging
import platform
import traceback
from functools import cache
from importlib.metadata import distributions

import numpy as np
from numba import config
from threadpoolctl import threadpool_info

from clearradius_shared.errors import ClearRadiusError, JobError, Reason
from clearradius_site.agent.store.disk import is_disk_full
from clearradius_site.agent.store.jobs import Job

Log = logging.Logger | logging.LoggerAdapter[logging.Logger]

# The text of these failures can quote a record, so it is kept only where `forget` reaches it.
QUOTING = (Reason.TABLE_UNREADABLE, Reason.NOT_STORED, Reason.INTERNAL)
_COMPUTING_PACKAGES = ("clearradius", "numba", "numpy", "scikit-learn", "scipy")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def as_job_error(error: Exception, otherwise: Reason = Reason.INTERNAL) -> JobError:
    if is_disk_full(error):
        return JobError(Reason.DISK_FULL)
    if is_out_of_memory(error):
        return JobError(Reason.OUT_OF_MEMORY)
    if isinstance(error, JobError):
        return error
    return JobError(otherwise, str(error) if isinstance(error, ClearRadiusError) else repr(error))


def log_failure(log: Log, what: str, error: Exception) -> None:
    """Log a failure. A log is beyond the reach of `forget`, so it never quotes a table."""
    named = as_job_error(error)
    if named.reason not in QUOTING:
        log.warning("%s (%s): %s", what, named.reason, named)
    elif isinstance(error, ClearRadiusError):
        log.warning("%s; 'site check' or 'site status' gives the cause.", what)
    else:
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s with an unexpected %s:\n%s", what, type(error).__name__, frames)


@cache
def software() -> str:
    """List the versions of all that computes a job's messages."""
    found = (each for name in _COMPUTING_PACKAGES for each in distributions(name=name))
    return ", ".join(f"{each.name} {each.version}" for each in found)


@cache
def processor() -> str:
    """Describe the instructions that the arithmetic uses, on which its last bits depend."""
    extensions = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    blas = {each.get("architecture") or "" for each in threadpool_info()}
    chosen = [config.CPU_NAME or "", config.CPU_FEATURES or ""]
    return " ".join(filter(None, [platform.machine(), *extensions, *sorted(blas), *chosen]))


def divergence(job: Job) -> JobError:
    """Explain why a job's recomputed messages differ from those that were sent."""
    if job.software != software():
        began = job.software or "an earlier release"
        return JobError(Reason.DIVERGED, f"The job began with {began}; this is {software()}.")
    if job.processor != processor():
        detail = f"The job began on {job.processor}; this processor is {processor()}."
        return JobError(Reason.OTHER_PROCESSOR, detail)
    return JobError(Reason.DIVERGED, "The job's stored messages or model have been altered.")
