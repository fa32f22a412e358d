"""Notices changed files and full disks."""

import errno
import sqlite3
from pathlib import Path


def stamp(path: Path) -> str:
    """Return a text that changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return "absent"
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_disk_full(error: BaseException | None) -> bool:
    while error is not None:
        # SQLite and polars give no errno.
        said = "disk is full" in str(error) or "No space left on device" in str(error)
        said |= getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_IOERR_SHMSIZE
        if said or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__
    return False
