"""The attack behind every disclosure figure: from a fifth of a table's rows, predict the rest."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note

Matrix = NDArray[np.float64]

_KNOWN = 5  # one row in this many
_FEWEST_APART = 20
_TREES = 50
_SPLIT_CANDIDATES = 32
_TREE_OUTPUTS = 32


def clues_in(notes: Iterable[Note], searched: NDArray[np.bool_]) -> Matrix:
    """A row per record of all that the notes say about it, without repeated columns.

    A note covers either every record or the `searched` ones.
    """
    distinct: dict[bytes, Matrix] = {}
    for note in notes:
        if note.rows is None:
            continue
        cells = note.matrix
        if cells.shape[1] == 1 and note.levels:
            cells = indicators(cells[:, 0])
        columns = np.zeros((cells.shape[1], len(searched)))
        columns[:, searched if len(cells) < len(searched) else slice(None)] = cells.T
        distinct.update((column.tobytes(), column) for column in columns)
    return np.column_stack([np.zeros(len(searched)), *distinct.values()])


def disclosed(
    notes: Sequence[Note],
    searched: NDArray[np.bool_],
    rows: NDArray[Any],
    seed: int = 0,
    held: slice | NDArray[np.bool_] = slice(None),
) -> float:
    """What the notes predict of the `held` records' rows.

    Openings cover only some records, so the attacker may also model those and the rest apart.
    """
    clues = clues_in(notes, searched)[held]
    first = [note for note in notes if note.rows is not None][:1]
    opened = clues_in(first, searched)[held].sum(axis=1) > 0
    together = predictability(clues, rows, seed)
    if min(opened.sum(), (~opened).sum()) < _FEWEST_APART:
        return together
    # Messages about all records can be learnt from all the known rows.
    rest = predictability(clues[:, clues[~opened].any(axis=0) | ~clues.any(axis=0)], rows, seed)
    apart = predictability(clues[opened], rows[opened], seed)
    return max(together, rest + float(opened.mean()) * max(0.0, apart - rest))


def indicators(labels: NDArray[Any]) -> Matrix:
    return np.where(labels[:, None] == np.unique(labels), 1.0, 0.0)


def predictability(clues: Matrix, rows: NDArray[Any], seed: int = 0) -> float:
    """R² over standardised columns on the unknown rows: the better of ridge and extra trees."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.linear_model import RidgeCV

    clues, rows = standardised(clues), standardised(rows)
    order = np.random.default_rng(seed).permutation(len(rows))
    known, unknown = np.split(order, [max(2, len(rows) // _KNOWN)])
    seen, truth = rows[known], rows[unknown]

    ridge = RidgeCV(alphas=np.logspace(-4, 5, 19)).fit(clues[known], seen)
    # Trees are slow with many outputs, so they predict the leading principal components.
    centre = seen.mean(axis=0)
    axes = np.linalg.svd(seen - centre, full_matrices=False)[2][:_TREE_OUTPUTS]
    trees = ExtraTreesRegressor(
        _TREES, max_features=min(_SPLIT_CANDIDATES, clues.shape[1]), random_state=seed
    ).fit(clues[known], np.squeeze((seen - centre) @ axes.T))
    guesses = (
        ridge.predict(clues[unknown]).reshape(truth.shape),
        trees.predict(clues[unknown]).reshape(len(truth), -1) @ axes + centre,
    )
    return max(_explained(truth, guess.clip(seen.min(0), seen.max(0))) for guess in guesses)


def ceiling(groups: NDArray[Any], rows: NDArray[Any]) -> float:
    """R² for a partner who has learnt every record's group and every group's mean."""
    rows = standardised(rows)
    _, groups, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), rows.shape[1]))
    np.add.at(sums, groups, rows)
    return _explained(rows, (sums / counts[:, None])[groups])


def standardised(values: NDArray[Any]) -> Matrix:
    centred: Matrix = values - values.mean(axis=0, dtype=np.float64)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1)


def _explained(truth: Matrix, guess: Matrix) -> float:
    """Never below 0, which is what guessing each column's mean gives."""
    total = float(truth.var(axis=0).sum())
    return max(0.0, 1 - float(((truth - guess) ** 2).mean(axis=0).sum()) / total) if total else 0.0
