"""Holds a site's records as numbers, and stores them."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.errors import InputError
from clearradius_site.summary.space import zero_filled

from . import gathering
from .description import Survival
from .encoding import Encoding
from .hashing import hash_ids, hash_rows, mix
from .names import listing
from .notes import ColumnNote
from .sparse import SparseValues

VERSION = 2

Selection = slice | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Table:
    """Holds a table's records, all in the order of its source."""

    name: str
    id_column: str
    ids: pl.Series | None  # This is None if rows are matched by position.
    # This is records × features, as `Feature` describes, with NaN where a cell is missing or wild.
    values: NDArray[Any] | SparseValues
    present: NDArray[np.bool_]  # This is False where a record has no value to cluster on.
    wild: NDArray[np.bool_]  # This is True where a record had a wild cell.
    described: pl.DataFrame
    encoding: Encoding
    notes: tuple[ColumnNote, ...]
    complete: bool  # This is True if there is no NaN in `values`.
    scratch: Path | None = None  # Passes over a very large table may put unnamed files here.
    # The fields under [link], as text. They serve to link records and are never reported.
    people: pl.DataFrame = field(default_factory=pl.DataFrame)
    survival: Survival | None = None

    @property
    def has_features(self) -> bool:
        """Whether there is a column to cluster on. Without one, a table can only describe."""
        return not self.encoding.is_covariate.all()

    def require_features(self, source: str | None = None) -> None:
        """Refuse a table that has no column to cluster on, and say what became of its columns."""
        if not self.has_features:
            reasons = [
                f"{note.name}: {note.detail or note.action}"
                for note in self.notes
                if note.action != "id"
            ]
            raise InputError(
                f"{source or self.name} has no column to cluster on ({listing(reasons, 3)})."
            )

    def rows(self, selection: Selection) -> NDArray[Any]:
        """Return rows with their gaps at the columns' offsets. They may be a read-only view."""
        block = self.with_gaps(selection)
        return block if self.complete else zero_filled(block)

    def blocks(self, selections: Sequence[NDArray[Any]]) -> Callable[[int], NDArray[Any]]:
        """Return a function from i to `with_gaps(selections[i])`, for a pass out of file order."""
        if self.scratch and self._streamed and len(selections) > 1:
            return gathering.staged(self.values[:], selections, self.scratch)
        return lambda number: self.with_gaps(selections[number])

    @property
    def _streamed(self) -> bool:
        return self.scratch is not None and self.values.nbytes > gathering.STREAMED_BYTES

    def original(self, selection: Selection) -> NDArray[np.float64]:
        """Return rows in their columns' own units, with NaN where missing or wild."""
        block: NDArray[np.float64] = self.with_gaps(selection) * self.encoding.units
        block += self.encoding.offsets
        return block

    def with_gaps(self, selection: Selection) -> NDArray[Any]:
        """Return rows of `values`, with NaN where a cell is missing or wild."""
        if isinstance(selection, slice) or selection.dtype == bool:
            return self.values[selection]
        if self._streamed:
            return gathering.in_file_order(self.values[:], selection)
        return self.values.take(selection, axis=0)  # This is several times faster than indexing.

    def without(self, rows: NDArray[Any]) -> "Table":
        """Return the same table and encoding, less the records at these positions."""
        kept = np.ones(len(self.values), bool)
        kept[rows] = False
        return replace(
            self,
            ids=None if self.ids is None else self.ids.filter(kept),
            values=self.values[kept],
            present=self.present[kept],
            wild=self.wild[kept],
            described=self.described.filter(kept) if self.described.width else self.described,
            people=self.people.filter(kept) if self.people.width else self.people,
        )

    @cached_property
    def digest(self) -> str:
        """A checksum of the IDs, features and values, whatever the row order or file format."""
        hashes = np.zeros(len(self.values), np.uint64) if self.ids is None else hash_ids(self.ids)
        step = max(8, 2**17 // max(1, self.values.shape[1]))
        for start in range(0, len(hashes) if self.encoding.features else 0, step):
            # The precision is fixed here, because the stored one depends on the table's size.
            rows = self.values[start : start + step].astype(np.float32, copy=False)
            hashes[start : start + step] ^= hash_rows(rows)
        # Described columns count where they are what the table is approved for.
        outcomes = self.described if self.survival or not self.has_features else pl.DataFrame()
        digest = hashlib.sha256(self.encoding.meaning.encode())
        for column in (*self.people, *outcomes):
            hashes = mix(hashes) ^ hash_ids(column.cast(pl.String).fill_null(""))
            digest.update(json.dumps([column.name, self.survival]).encode())
        hashes.sort()
        digest.update(hashes.data)
        return digest.hexdigest()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # The header is removed first and written last, so that half a table is never loaded.
        (folder / "table.json").unlink(missing_ok=True)
        for name in ("values", "present", "wild"):
            # A loaded table may still be mapping the old file.
            (folder / f"{name}.npy").unlink(missing_ok=True)
            np.save(folder / f"{name}.npy", getattr(self, name)[:])
        if self.ids is not None:
            self.ids.to_frame("id").write_parquet(folder / "ids.parquet", compression="lz4")
        if self.described.width:
            self.described.write_parquet(folder / "described.parquet")
        if self.people.width:
            self.people.write_parquet(folder / "people.parquet")
        (folder / "encoding.json").write_text(self.encoding.to_json())
        note_fields = [field.name for field in fields(ColumnNote)]
        header = {
            "version": VERSION,
            "name": self.name,
            "id_column": self.id_column,
            "has_ids": self.ids is not None,
            "has_described": self.described.width > 0,
            "has_people": self.people.width > 0,
            "survival": self.survival,
            "complete": self.complete,
            "digest": self.digest,
            "notes": [[getattr(note, name) for name in note_fields] for note in self.notes],
        }
        (folder / "table.json").write_text(json.dumps(header))

    @classmethod
    def load(cls, folder: Path) -> "Table":
        def frame(name: str) -> pl.DataFrame:
            if not header.get(f"has_{name}"):
                return pl.DataFrame()
            return pl.read_parquet(folder / f"{name}.parquet", glob=False)

        try:
            header = json.loads((folder / "table.json").read_text())
            if header["version"] <= VERSION:
                survival = header.get("survival")
                table = cls(
                    name=header["name"],
                    id_column=header["id_column"],
                    ids=frame("ids").get_column("id", default=None),
                    values=np.asarray(np.load(folder / "values.npy", mmap_mode="r")),
                    present=np.load(folder / "present.npy"),
                    wild=np.load(folder / "wild.npy"),
                    described=frame("described"),
                    encoding=Encoding.from_json((folder / "encoding.json").read_text()),
                    notes=tuple(ColumnNote(*note) for note in header["notes"]),
                    complete=header["complete"],
                    scratch=folder,
                    people=frame("people"),
                    survival=survival and Survival(survival[0], survival[1], tuple(survival[2])),
                )
                vars(table)["digest"] = header["digest"]
                return table
        except InputError:
            raise
        except (OSError, EOFError, ValueError, KeyError, pl.exceptions.PolarsError) as error:
            raise InputError(f"The stored table in {folder} is missing or damaged.") from error
        raise InputError(
            f"The stored table in {folder} has version {header['version']}, and this clearradius "
            f"reads version {VERSION}: upgrade it."
        )
