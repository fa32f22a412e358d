"""The one stored format for summaries, models and results: versioned JSON plus named arrays.

A bundle is an .npz file. Each large array lies beside it in an .npy file whose name starts with
the bundle's, and is mapped instead of read, so that the system can page it out.
"""

import glob
import json
import secrets
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import InputError
from clearradius_shared.files import atomic_path

# In version 1 every array was inside the .npz file.
FORMAT_VERSION = 2
_MAPPED_BYTES = 2**22


def save_bundle(
    path: Path, kind: str, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write a bundle whole or not at all."""
    inside: dict[str, Any] = {}
    beside: dict[str, str] = {}
    for name, array in arrays.items():
        if np.asarray(array).nbytes < _MAPPED_BYTES:
            inside[name] = array
            continue
        # A new name leaves an earlier bundle whole until the .npz file is replaced.
        beside[name] = f"{path.name}.{secrets.token_hex(4)}.npy"
        with atomic_path(path.with_name(beside[name])) as partial, partial.open("wb") as file:
            np.save(file, array, allow_pickle=False)
    head = json.dumps({"format": kind, "version": FORMAT_VERSION, "facts": facts, "beside": beside})
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, _head=np.frombuffer(head.encode(), "B"), **inside)
    for each in path.parent.glob(f"{glob.escape(path.name)}.*.npy"):
        if each.name not in beside.values():
            each.unlink()


def load_bundle(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        head = json.loads(arrays.pop("_head").tobytes())
        for name, file_name in head.get("beside", {}).items():
            arrays[name] = np.asarray(np.load(path.with_name(file_name), mmap_mode="c"))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable clearradius {kind}.") from error
    if head["format"] != kind:
        raise InputError(f"{path} holds a {head['format']}, not a {kind}.")
    if head["version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer clearradius; upgrade to open it.")
    return head["facts"], arrays


def arrays_of(value: Any, prefix: str) -> dict[str, NDArray[Any]]:
    """Name the fields of a dataclass that holds only arrays, for a bundle."""
    return {f"{prefix}.{field.name}": getattr(value, field.name) for field in fields(value)}


def arrays_under(arrays: Mapping[str, NDArray[Any]], prefix: str) -> dict[str, NDArray[Any]]:
    """Return the keyword arguments that rebuild a dataclass which `arrays_of` took apart."""
    lead = f"{prefix}."
    return {name.removeprefix(lead): each for name, each in arrays.items() if name.startswith(lead)}
