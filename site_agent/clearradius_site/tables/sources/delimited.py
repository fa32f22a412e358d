"""Reads CSV and TSV files in blocks of lines.

Python's csv module decides what a line means. Polars, which is several times faster, takes the
blocks that are regular enough for the two to agree.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from clearradius_shared.errors import InputError

from ..description import Description
from ..files import GUESSED_ENCODING, file_errors, find_encoding, not_text, open_text
from ..limits import LIMITS, check_limit
from ..spelling import is_choice_list, shows_decimal
from .grid import BLOCK_CELLS, HEAD_ROWS, Block, Grid, is_number
from .header import SEARCHED_ROWS, find_header, is_marked, names_an_id

CHUNK_CHARACTERS = 2**23
_SAMPLE_CHARACTERS = 2**16
_WIDE = 1_000  # Beyond this many columns, polars spends longer on the columns than on the cells.
_SEPARATORS = "\t;|,"  # A tie goes to the one that is rarer in ordinary text.


class _Layout(NamedTuple):
    separator: str
    header: list[str]
    head: list[list[str]]
    lines_above: int  # This many lines come before the first record.


@dataclass(frozen=True)
class _TextFile:
    path: Path
    encoding: str

    def start(self, header_row: int) -> str:
        """Return enough of the first lines to show the header and some records."""
        lines: list[str] = []
        size, unmarked = 0, -header_row
        with open_text(self.path, self.encoding) as stream:
            while len(lines) < 10 * SEARCHED_ROWS + header_row and (line := self._line(stream)):
                lines.append(line)
                size += len(line)
                unmarked += not (line.isspace() or is_marked(line))
                # Very long lines make do with fewer records.
                if size > _SAMPLE_CHARACTERS and unmarked > (4 if size > 2**21 else 30):
                    break
        text = "".join(lines)
        if 20 * text.count("\0") > len(text) or "\0" in text[:16]:
            raise not_text(self.path)
        return text

    def chunks(self, lines_skipped: int = 0) -> Iterator[str]:
        """Yield pieces of the file that end where a row ends."""
        with open_text(self.path, self.encoding) as stream:
            for _ in range(lines_skipped):
                self._line(stream)
            while chunk := stream.read(CHUNK_CHARACTERS):
                chunk += self._line(stream, len(chunk) - chunk.rfind("\n") - 1)
                # A quoted cell may span lines. A quote that stays open for long is an inch mark.
                is_open, rest = '"' in chunk and chunk.count('"') % 2, ""
                while is_open and len(rest) < 2**14 and (line := self._line(stream)):
                    is_open, rest = line.count('"') % 2 == 0, rest + line
                yield chunk + rest

    def _line(self, stream: IO[str], already_read: int = 0) -> str:
        line = stream.readline(LIMITS["bytes in a line"] + 1)
        check_limit(self.path.name, "bytes in a line", already_read + len(line.encode()))
        return line


def open_delimited(path: Path, description: Description, *, is_list: bool = False) -> Grid:
    """Open a text file. With `is_list` it may have a single column, which then has no header."""
    file = _TextFile(path, description.text_encoding or find_encoding(path))
    start = file.start(description.header_row or 0)
    layout = _find_layout(path, start, description, is_list)
    decimal = description.decimal or _find_decimal(file, start, layout.separator)
    return Grid(
        path.name,
        layout.header,
        layout.head,
        _Parser(file, layout, decimal).blocks,
        place="line",
        decimal=decimal,
        separator=layout.separator,
        encoding_is_guessed=file.encoding == GUESSED_ENCODING and not description.text_encoding,
    )


def read_cells(path: Path) -> list[list[str]]:
    """Return every row of a small text file, its titles and header included, as trimmed text."""
    with file_errors(path):
        file = _TextFile(path, find_encoding(path))
        separator = _find_layout(path, file.start(0), Description(), False).separator
        rows = _rows(path, "".join(file.chunks()), separator)
        return [[cell.strip() for cell in row] for _, row in rows]


def _rows(
    path: Path, text: str, separator: str, *, first_line: int = 1, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row of the text, with the number of the line on which it starts."""
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = first_line
    try:
        for row in reader:
            yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path.name}, line {line}, has a quote that is not closed properly, or a cell of "
            f"more than {csv.field_size_limit():,} characters."
        ) from error


def _find_layout(path: Path, start: str, description: Description, is_list: bool) -> _Layout:
    hint = re.match(r'"?sep=([,;|\t])"?[,;\t]*\n', start)

    def layout(separator: str) -> _Layout:
        searched = SEARCHED_ROWS + (description.header_row or 0)
        numbered = list(islice(_rows(path, start, separator), searched)) or [(1, [])]
        rows = [[] if hint and line == 1 else row for line, row in numbered]
        if description.header_row:
            at = min(description.header_row, len(rows)) - 1
        else:
            at = find_header(rows, description.id)
        header, head = rows[at], [row for row in rows[at + 1 :][:HEAD_ROWS] if any(row[1:])]
        if is_list and (sum(map(bool, header)) < 2 or header[0].startswith("# ")):
            return _Layout(separator, [""], [], 0)
        # R leaves out the header's cell above the row names.
        longer = {len(row) - len(header) for row in head} == {1} and any(row[-1] for row in head)
        longer = longer and (separator != "," or '"' in start)  # Else they are decimal commas.
        if longer and (description.transposed or not names_an_id(header[:1], description.id)):
            header = ["", *header]
        return _Layout(separator, header, head, numbered[at][0] + "".join(header).count("\n"))

    def fit(layout: _Layout) -> tuple[bool, bool, int]:
        width = len(layout.header)
        agreeing = sum(len(row) == width for row in layout.head)
        return width > 1, names_an_id(layout.header, description.id) and agreeing > 0, agreeing

    if given := description.separator or (hint and hint[1]):
        return layout(given)
    layouts = []
    for separator in filter(start.__contains__, _SEPARATORS):
        with suppress(InputError):  # With the wrong separator, a wide line is one enormous cell.
            layouts.append(layout(separator))
    best = max(layouts, key=fit, default=None)
    if is_list:
        return best or layout(",")
    return best if best and len(best.header) > 1 else layout(" ")


def _find_decimal(file: _TextFile, start: str, separator: str) -> str | None:
    """Return the mark that most numbers show, in the first part of the file that shows one."""
    if separator == "," and '"' not in start:
        return "."
    edge = re.escape(separator).replace("\\\t", r"\t").replace("\\ ", " ")

    def count(mark: str, text: str) -> int:
        # Between commas, a number that holds one must be in quotes.
        quote = '"' if separator == "," and mark == "," else '"?'
        body = shows_decimal(mark, grouped=quote == '"' or separator != ",")
        field = rf"(?m)(^|{edge}) *{quote}[-+]?({body}){quote} *({edge}|$)"
        cells = pl.Series([text]).str.extract_all(field).item().str.strip_chars(f' "{separator}')
        # Only a file with semicolons is sure not to mean two ticked options by "1,3".
        lists = [] if separator == ";" else list(filter(is_choice_list, cells.unique()))
        return int((~cells.is_in(lists)).sum())

    for text in chain([start[-_SAMPLE_CHARACTERS:]], file.chunks()):
        counts = {mark: count(mark, text) if mark in text else 0 for mark in ".,"}
        if any(counts.values()) or separator == ",":
            return max(counts, key=counts.__getitem__)
    return None


@dataclass
class _Parser:
    """Turns the lines below the header into blocks."""

    file: _TextFile
    layout: _Layout
    decimal: str | None

    def blocks(self, exact: Collection[int]) -> Iterator[Block]:
        text_columns = set(exact)
        for row in self.layout.head if len(self.layout.header) <= _WIDE else ():
            text_columns.update(at for at, cell in enumerate(row) if cell and not is_number(cell))
        line = self.layout.lines_above + 1
        for chunk in self.file.chunks(self.layout.lines_above):
            data = chunk.encode()
            lines = np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n")) + 1
            if (cells := self._regular_cells(data, int(lines), text_columns)) is not None:
                yield Block(np.arange(line, line + lines), cells)
            elif not chunk.isspace():
                yield from self._irregular_blocks(chunk, line)
            line += int(lines)

    def _regular_cells(
        self, data: bytes, lines: int, text_columns: set[int]
    ) -> pl.DataFrame | pl.Series | None:
        """Return the cells if every line is one row and every quote is plain, and else None."""
        separator, width = self.layout.separator.encode(), len(self.layout.header)
        has_padded_quotes = b'"' in data and separator + b' "' in data
        # Blank or short lines would be filled out with far more cells than the file has.
        if separator == b" " or has_padded_quotes or width < 2 or lines * width > len(data):
            return None
        if width > _WIDE:
            if any(line.count(separator) != width - 1 for line in data.splitlines()):
                return None
            cells = self._read(data.replace(separator, b"\n"), [pl.String], lines * width)
            return None if cells is None else cells.to_series()
        # Polars would take the point of a thousands mark for a decimal point.
        if self.decimal == "." or not (b"." in data or (not self.decimal and b"," in data)):
            types = [pl.String if at in text_columns else pl.Float64 for at in range(width)]
            if (cells := self._read(data, types, lines)) is not None:
                return cells
        return self._read(data, [pl.String] * width, lines)

    def _read(
        self, data: bytes, types: Sequence[type[pl.DataType]], height: int
    ) -> pl.DataFrame | None:
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                data,
                has_header=False,
                schema={str(at): dtype for at, dtype in enumerate(types)},
                separator=self.layout.separator,
                decimal_comma=self.decimal == ",",
            )
            if len(frame) == height:
                return frame
        return None

    def _irregular_blocks(self, chunk: str, first_line: int) -> Iterator[Block]:
        """Read lines that may be blank or short, or hold stray quotes or cells of several lines."""
        path, width = self.file.path, len(self.layout.header)
        rows = _rows(path, chunk, self.layout.separator, first_line=first_line, strict=True)
        filled = ((line, row) for line, row in rows if any(row))
        while batch := list(islice(filled, max(1, BLOCK_CELLS // width))):
            cells: list[str] = []
            for line, row in batch:
                if "".join(row[width:]).strip() and not row[0].startswith("# "):
                    raise InputError(
                        f"{path.name}, line {line}, has {len(row)} cells under {width} column "
                        "names: put quotes around any cell that holds the separator."
                    )
                cells += row[:width] + [""] * (width - len(row))
            yield Block(np.array([line for line, _ in batch]), pl.Series(cells, dtype=pl.String))
