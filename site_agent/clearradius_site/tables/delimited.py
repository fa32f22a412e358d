"""CSV and TSV files, read in blocks of lines."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from clearradius_shared.errors import InputError

from .charsets import TextFile
from .description import Description
from .grid import HEAD_ROWS, Block, Grid, find_header, is_number, names_an_id
from .limits import check_limit
from .spelling import shows_decimal

CHUNK_BYTES = 2**23
_HEAD_BYTES = 2**16
_WIDE = 1_000  # beyond this many columns, polars spends longer on columns than on cells
_SEPARATORS = "\t;|,"  # a tie goes to the one that is rarer in ordinary text
_LINE_END = re.compile(rb"\r\n|\r|\n|\Z")


class _Layout(NamedTuple):
    separator: str
    header: list[str]
    head: list[list[str]]
    lines_above: int  # of the first record


def open_delimited(path: Path, description: Description, *, is_list: bool = False) -> Grid:
    """`is_list` allows a single column, which then has no header."""
    file = TextFile(path, description.text_encoding)
    start = b""
    for chunk in _whole_lines(file, _HEAD_BYTES):
        start += chunk
        if max(start.count(b"\n"), start.count(b"\r")) > 3 + (description.header_row or 0):
            break
    if 20 * start.count(b"\0") > len(start) or b"\0" in start[:16]:
        raise file.unreadable()
    text = start.decode()
    try:
        layout = _find_layout(text, description, is_list)
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table, or a quote in it is left open.") from error
    decimal = description.decimal or _find_decimal(file, text, layout.separator)
    reader = _Reader(file, layout, decimal)
    return Grid(
        path.name,
        layout.header,
        layout.head,
        reader.blocks,
        "line",
        decimal,
        layout.separator,
        file,
    )


def _find_layout(text: str, description: Description, is_list: bool) -> _Layout:
    def layout(separator: str) -> _Layout:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        most = HEAD_ROWS + (description.header_row or 0)
        numbered = [(row, reader.line_num) for row in islice(reader, most)] or [([], 0)]
        rows = [[] if hint and not at else row for at, (row, _) in enumerate(numbered)]
        if description.header_row:
            at = min(description.header_row, len(rows)) - 1
        else:
            at = find_header(rows, description.id)
        header, head = rows[at], [row for row in rows[at + 1 :] if any(row[1:])]
        if is_list and (sum(map(bool, header)) < 2 or header[0].startswith("# ")):
            return _Layout(separator, [""], [], 0)
        # R leaves out the header's cell above the row names.
        longer = {len(row) - len(header) for row in head} == {1} and any(row[-1] for row in head)
        longer = longer and (separator != "," or '"' in text)  # or they are decimal commas
        if longer and (description.transposed or not names_an_id(header[:1], description.id)):
            header = ["", *header]
        return _Layout(separator, header, head, numbered[at][1])

    def fit(layout: _Layout) -> tuple[bool, bool, int]:
        width = len(layout.header)
        agreeing = sum(len(row) == width for row in layout.head)
        return width > 1, names_an_id(layout.header, description.id) and agreeing > 0, agreeing

    hint = re.match(r'"?sep=([,;|\t])"?[,;\t]*[\r\n]', text)
    if given := description.separator or (hint and hint[1]):
        return layout(given)
    best = max(map(layout, [mark for mark in _SEPARATORS if mark in text] or ","), key=fit)
    return best if is_list or len(best.header) > 1 else layout(" ")


def _find_decimal(file: TextFile, start: str, separator: str) -> str | None:
    """The mark that most numbers show, in the first part of the file that shows one."""
    if separator == "," and '"' not in start:
        return "."
    edge = re.escape(separator).replace("\\\t", r"\t").replace("\\ ", " ")
    rest = (chunk.decode() for chunk in _whole_lines(file, CHUNK_BYTES))
    for text in chain([start[-_HEAD_BYTES:]], rest):
        counts = {}
        for mark in ".,":
            # Between commas, a number that holds one must be in quotes.
            quote = '"' if separator == "," and mark == "," else '"?'
            body = shows_decimal(mark, grouped=quote == '"' or separator != ",")
            field = rf"(?mR)(^|{edge}) *{quote}[-+]?({body}){quote} *({edge}|$)"
            counts[mark] = pl.Series([text]).str.count_matches(field).item() if mark in text else 0
        if any(counts.values()) or separator == ",":
            return max(counts, key=counts.__getitem__)
    return None


def _whole_lines(file: TextFile, size: int) -> Iterator[bytes]:
    """Pieces of the file that end where a row ends."""
    rest = bytearray()
    for chunk in file.chunks(size):
        check_limit(file.path.name, "bytes in a line", len(rest))
        if b"\n" not in chunk and b"\r" not in chunk:
            rest += chunk
            continue
        chunk = bytes(rest) + chunk
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if b'"' in chunk and chunk.count(b'"', 0, end) % 2:
            end = _before_open_quote(chunk, end)
        rest = bytearray(chunk[end:])
        if end:
            yield chunk[:end]
    if rest:
        yield bytes(rest)


def _before_open_quote(chunk: bytes, end: int) -> int:
    """Step back over a cell that spans lines. A quote left open for longer is an inch mark."""
    start = end
    while start and end - start < 2**14:
        start = chunk.rfind(b"\n", 0, start - 1) + 1
        if chunk.count(b'"', start, end) % 2:
            return start
    return end


@dataclass
class _Reader:
    """Reads each chunk in the quickest of three ways that is sure to be right for it."""

    file: TextFile
    layout: _Layout
    decimal: str | None

    def blocks(self, exact: Collection[int]) -> Iterator[Block]:
        schema = self._schema(exact)
        line, to_skip = self.layout.lines_above + 1, self.layout.lines_above
        for chunk in _whole_lines(self.file, CHUNK_BYTES):
            start = 0
            while to_skip and start < len(chunk):
                start, to_skip = next(_LINE_END.finditer(chunk, start)).end(), to_skip - 1
            chunk = chunk[start:]
            if schema and (frame := self._typed(chunk, schema)) is not None:
                block, lines = Block(np.arange(len(frame)) + line, frame), len(frame)
            else:
                if b"\r" in chunk:
                    chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                text, lines = chunk.decode(), chunk.count(b"\n")
                block = self._split(text, line) or self._parsed(text, line)
            line += lines
            if len(block.lines):
                yield block

    def _schema(self, exact: Collection[int]) -> pl.Schema | None:
        width = len(self.layout.header)
        if not 1 < width <= _WIDE:
            return None
        text = set(exact)
        for row in self.layout.head:
            text.update(at for at, cell in enumerate(row) if cell and not is_number(cell))
        return pl.Schema({str(at): pl.String if at in text else pl.Float64 for at in range(width)})

    def _typed(self, chunk: bytes, schema: pl.Schema) -> pl.DataFrame | None:
        """One row a line, and plain numbers wherever the first rows had them."""
        quoted = b'"' in chunk
        if quoted and b' "' in chunk and f'{self.layout.separator} "'.encode() in chunk:
            return None
        if self.layout.separator == " ":
            return None
        if self.decimal != "." and (b"." in chunk or (not self.decimal and b"," in chunk)):
            schema = pl.Schema(dict.fromkeys(schema, pl.String))
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                chunk,
                has_header=False,
                schema=schema,
                separator=self.layout.separator,
                decimal_comma=self.decimal == ",",
            )
            if not quoted or len(frame) == chunk.count(b"\n"):
                return frame
        return None

    def _split(self, text: str, line: int) -> Block | None:
        """Every line has every cell, and quotes hide no separator."""
        lines = pl.Series([text]).str.split("\n").explode(empty_as_null=False)
        filled = lines != ""
        rows = lines.filter(filled).str.split(self.layout.separator)
        if self.layout.separator == " " or (rows.list.len() != len(self.layout.header)).any():
            return None
        cells = rows.explode(empty_as_null=False)
        if '"' in text:
            if not cells.str.contains(r'^("[^"]*"|[^"]*)$').all():
                return None
            cells = cells.str.strip_chars('"')
        return Block(filled.arg_true().to_numpy() + line, cells)

    def _parsed(self, text: str, line: int) -> Block:
        """Anything else: short rows, cells that span lines, stray quotes."""
        name, width = self.file.path.name, len(self.layout.header)
        reader = csv.reader(
            io.StringIO(text), delimiter=self.layout.separator, skipinitialspace=True, strict=True
        )
        cells: list[str] = []
        lines, at = [], line
        try:
            for row in reader:
                if any(cell.strip() for cell in row[width:]) and not row[0].startswith("# "):
                    raise InputError(
                        f"{name}, line {at}, has {len(row)} cells under {width} column names: "
                        "put quotes around any cell that holds the separator."
                    )
                if row:
                    cells += row[:width] + [""] * (width - len(row))
                    lines.append(at)
                at = line + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{name}, line {at}, has a quote that is not closed properly."
            ) from error
        return Block(np.array(lines), pl.Series(cells, dtype=pl.String))
