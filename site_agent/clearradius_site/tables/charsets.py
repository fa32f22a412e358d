"""Bytes into text."""

import codecs
import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from clearradius_shared.errors import InputError

_CHARSETS = ["utf_8", "utf_16", "utf_32", "cp1252"]


@dataclass
class TextFile:
    path: Path
    charset: str | None = None
    assumed: bool = False  # read as Windows-1252, which any other 8-bit text also passes for

    def chunks(self, size: int) -> Iterator[bytes]:
        """The file as UTF-8, in pieces that mostly end with a line."""
        decoder = None
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            with opener(self.path, "rb") as file:
                while raw := file.read(size):
                    if b"\0" not in raw[:8]:  # a line of UTF-16 does not end at the \n byte
                        raw += file.readline(size)
                    if self.charset is None and raw.isascii():
                        yield raw
                    elif decoder:
                        yield decoder.decode(raw).encode()
                    else:
                        decoder = codecs.getincrementaldecoder(self.charset or self._detect(raw))()
                        yield decoder.decode(raw).removeprefix("\ufeff").encode()
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise self.unreadable() from error

    def _detect(self, raw: bytes) -> str:
        from charset_normalizer import from_bytes

        # Tables are not prose, so the library's test of how messy the text looks is turned off.
        matches = from_bytes(raw, cp_isolation=_CHARSETS, threshold=99, preemptive_behaviour=False)
        if not matches:
            raise self.unreadable()
        self.charset = min((match.encoding for match in matches), key=_CHARSETS.index)
        self.assumed = self.charset == "cp1252"
        return self.charset

    def unreadable(self) -> InputError:
        return InputError(
            f"{self.path.name} cannot be read as text: save it as CSV UTF-8, or set "
            "text_encoding in its description."
        )
