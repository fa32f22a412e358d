"""The one stored format for summaries, models and results: versioned JSON plus named arrays."""

import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

FORMAT_VERSION = 1


def save_bundle(
    path: Path, kind: str, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write an .npz file whole or not at all."""
    head = json.dumps({"format": kind, "version": FORMAT_VERSION, "facts": facts})
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, _head=np.frombuffer(head.encode(), "B"), **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_bundle(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        head = json.loads(arrays.pop("_head").tobytes())
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable clearradius {kind}.") from error
    if head["format"] != kind:
        raise InputError(f"{path} holds a {head['format']}, not a {kind}.")
    if head["version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer clearradius; upgrade to open it.")
    return head["facts"], arrays


def arrays_of(value: Any, prefix: str) -> dict[str, NDArray[Any]]:
    """The fields of a dataclass that holds only arrays, named for a bundle."""
    return {f"{prefix}.{field.name}": getattr(value, field.name) for field in fields(value)}


def arrays_under(arrays: Mapping[str, NDArray[Any]], prefix: str) -> dict[str, NDArray[Any]]:
    """The inverse of `arrays_of`: keyword arguments that rebuild the dataclass."""
    lead = f"{prefix}."
    return {name.removeprefix(lead): each for name, each in arrays.items() if name.startswith(lead)}
