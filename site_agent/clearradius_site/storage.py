"""The one stored format for summaries, models and results: versioned JSON plus named arrays."""

import json
import os
import struct
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

FORMAT_VERSION = 1
# A larger array is mapped instead of read, so that the system can page it out.
_MAPPED_BYTES = 2**22
_ALIGNMENT = 64


def save_bundle(
    path: Path, kind: str, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write an .npz file whole or not at all."""
    head = json.dumps({"format": kind, "version": FORMAT_VERSION, "facts": facts})
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in {"_head": np.frombuffer(head.encode(), "B"), **arrays}.items():
                    member = _aligned_member(f"{name}.npy", file.tell())
                    with archive.open(member, "w", force_zip64=True) as stream:
                        np.lib.format.write_array(stream, np.asarray(array), allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_bundle(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {
                member.filename.removesuffix(".npy"): _read(path, archive, member)
                for member in archive.infolist()
            }
        head = json.loads(arrays.pop("_head").tobytes())
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable clearradius {kind}.") from error
    if head["format"] != kind:
        raise InputError(f"{path} holds a {head['format']}, not a {kind}.")
    if head["version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer clearradius; upgrade to open it.")
    return head["facts"], arrays


def _aligned_member(name: str, offset: int) -> zipfile.ZipInfo:
    """A member whose header is padded, as zipalign does, so that its array can be mapped."""
    member = zipfile.ZipInfo(name)
    member.CRC = 0
    padding = -(offset + len(member.FileHeader(zip64=True)) + 4) % _ALIGNMENT
    member.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
    return member


def _read(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as stream:
        if member.file_size < _MAPPED_BYTES:
            return np.lib.format.read_array(stream, allow_pickle=False)
        np.lib.format.read_magic(stream)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.hasobject:
            raise ValueError("arrays of objects are never stored")
        local = _aligned_member(member.filename, member.header_offset).FileHeader(zip64=True)
        start = member.header_offset + len(local) + stream.tell()
    return np.asarray(np.memmap(path, dtype, "c", start, shape, "F" if by_column else "C"))


def arrays_of(value: Any, prefix: str) -> dict[str, NDArray[Any]]:
    """The fields of a dataclass that holds only arrays, named for a bundle."""
    return {f"{prefix}.{field.name}": getattr(value, field.name) for field in fields(value)}


def arrays_under(arrays: Mapping[str, NDArray[Any]], prefix: str) -> dict[str, NDArray[Any]]:
    """The inverse of `arrays_of`: keyword arguments that rebuild the dataclass."""
    lead = f"{prefix}."
    return {name.removeprefix(lead): each for name, each in arrays.items() if name.startswith(lead)}
