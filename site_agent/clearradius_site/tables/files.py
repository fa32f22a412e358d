"""Opens the files that owners provide, and words the errors that come of it."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from clearradius_shared.errors import InputError

# The last one is only ever a guess, because any other 8-bit text also passes for it.
GUESSED_ENCODING = "cp1252"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", GUESSED_ENCODING]
_SAMPLE_BYTES = 2**18


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    """Turn a failure to read or decode a file into an error for its owner."""
    try:
        yield
    except OSError as error:
        reason = (error.strerror or "it is damaged").lower()
        raise InputError(f"Cannot read {error.filename or path}: {reason}.") from error
    except (EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: it is damaged or cut short.") from error
    except UnicodeError as error:
        raise not_text(path) from error


def not_text(path: Path) -> InputError:
    return InputError(
        f"{path.name} cannot be read as text: save it as CSV UTF-8, or set text_encoding in its "
        "description."
    )


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open a text file, which may be compressed, so that every line ends in a line feed."""
    # Unlike plain UTF-8, this codec drops a byte-order mark.
    is_utf_8 = codecs.lookup(encoding).name == "utf-8"
    return io.TextIOWrapper(_open_bytes(path), "utf-8-sig" if is_utf_8 else encoding)


def find_encoding(path: Path) -> str:
    """Return the encoding of a text file, judged by its first part that is not ASCII."""
    with _open_bytes(path) as file:
        while (sample := file.read(_SAMPLE_BYTES)) and sample.isascii():
            pass
        if b"\0" not in sample[:8]:
            sample += file.readline(_SAMPLE_BYTES)  # This completes a character that was cut.
    # Tables are not prose, so the library's test of how messy the text looks is turned off.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False)
    if not matches:
        raise not_text(path)
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def _open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")
