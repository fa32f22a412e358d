"""Steps that cover only some of a seat's records."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_site.methods.interface import Heard, Say, Talk, Value, note_rows


def widened(rows: NDArray[Any], kept: NDArray[np.intp], records: int) -> NDArray[Any]:
    """The rows of the `kept` records, with zero rows for the others."""
    wide = np.zeros((records, rows.shape[1]), rows.dtype)
    wide[kept] = rows
    return wide


def among(talk: Talk[Value], kept: NDArray[np.intp], records: int) -> Talk[Value]:
    """Hold a talk about some of the records. The others travel as zero rows."""

    def widen(note: Note) -> Note:
        return note if note.rows is None else replace(note, rows=widened(note.rows, kept, records))

    try:
        say = next(talk)
        while True:
            heard = yield Say(widen(say.partition), widen(say.report), widen(say.call))
            partitions, reports = (
                {site: note_rows(note, kept) for site, note in notes.items()}
                for notes in (heard.partitions, heard.reports)
            )
            say = talk.send(Heard(partitions, reports, note_rows(heard.call, kept)))
    except StopIteration as stop:
        value: Value = stop.value
        return value
