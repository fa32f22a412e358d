"""Durable writes and file locks, for every party and every operating system."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from clearradius_shared.errors import ClearRadiusError


@contextmanager
def atomic_path(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yield an empty file to fill, which replaces `path` durably unless the block raises."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        partial.touch(mode, exist_ok=False)
        yield partial
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def write_private(path: Path, data: bytes) -> None:
    """Write a file whole or not at all, readable by its owner alone."""
    with atomic_path(path, 0o600) as partial:
        partial.write_bytes(data)


def sync(*paths: Path) -> None:
    """Make files, and the names in folders, survive a power cut."""
    for path in paths:
        # Windows flushes only what is open for writing, and cannot open a folder.
        if path.is_dir() and os.name == "nt":
            continue
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def locked(path: Path, busy: str, *, wait: float) -> Iterator[None]:
    """Exclude other threads and processes, or raise the sentence `busy` after `wait` seconds."""
    try:
        held = FileLock(path, mode=0o600).acquire(timeout=wait, poll_interval=0.01)
    except Timeout:
        raise ClearRadiusError(busy) from None
    with held:
        yield
