"""Evidence, the log-likelihood of each cluster for each record: how it travels and combines."""

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_site.methods.interface import Matrix, Peers

# All that a rounded cell can say: how far a cluster falls short of the record's likeliest one.
_SHORTFALLS = np.array([0, 1.25, 3, 7], np.float32)
_CUTS = (_SHORTFALLS[1:] + _SHORTFALLS[:-1]) / 2
# A site scales the four values to its mean shortfall, or rounding would erase weak evidence.
_USUAL_SHORTFALL = 4.0
_SCALES = (0.4, 1.5)


def as_note(evidence: Matrix, exact: bool) -> Note:
    """The note's one number is the scale of its cells."""
    shortfall = _shortfall(evidence)
    if exact:
        return Note(shortfall, numbers=(1.0,))
    usual = float(shortfall.sum()) / max(1, shortfall.size - len(shortfall))
    scale = round(float(np.clip(usual / _USUAL_SHORTFALL, *_SCALES)), 1)
    return Note(levels_of(shortfall, scale * _CUTS), len(_SHORTFALLS), (scale,))


def rounded(evidence: Matrix, scale: float) -> NDArray[np.uint8]:
    """Further rows for a note of that scale."""
    return levels_of(_shortfall(evidence), scale * _CUTS)


def _shortfall(evidence: Matrix) -> Matrix:
    shortfall: Matrix = evidence.max(axis=1, keepdims=True) - evidence
    return shortfall


def levels_of(values: Matrix, cuts: Matrix) -> NDArray[np.uint8]:
    """How many of the cuts each value exceeds."""
    levels = np.zeros_like(values, np.uint8)
    for cut in cuts:
        levels += values > cut
    return levels


def from_note(note: Note, alpha: float = 1.0) -> Matrix:
    factor = -alpha * note.numbers[0]
    evidence: Matrix = (
        (factor * _SHORTFALLS).take(note.matrix, mode="clip")
        if note.levels
        else factor * note.matrix
    )
    return evidence


def combined(own: Matrix, peers: Peers = ()) -> Matrix:
    """Memberships: the site's own evidence plus its peers', weighted by α."""
    total = np.array(own, order="F")
    if peers:
        total += sum(from_note(note, alpha) for alpha, note in peers)
    total -= total.max(axis=1, keepdims=True)
    np.exp(np.maximum(total, -60, out=total), out=total)  # subnormal numbers are slow
    total /= total.sum(axis=1, keepdims=True)
    return total


def side_by_side(notes: list[Note]) -> Note:
    rows = np.hstack([note.matrix for note in notes])
    return Note(rows, notes[0].levels, tuple(note.numbers[0] for note in notes), len(notes))


def one_of(note: Note, index: int, clusters: int) -> Note:
    """One of the partitions that lie side by side."""
    rows = note.matrix[:, index * clusters : (index + 1) * clusters]
    return Note(rows, note.levels, (note.numbers[index],))
