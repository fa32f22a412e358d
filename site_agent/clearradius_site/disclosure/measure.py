"""The attack behind every disclosure figure: from a fifth of a table's rows, predict the rest."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from clearradius_site.protocol.sent import SentMatrix

Matrix = NDArray[np.float64]

# The attacker knows one row in this many.
_KNOWN = 5
_FEWEST_APART = 20
_TREES = 50
_SPLIT_CANDIDATES = 32
_TREE_OUTPUTS = 32


def clues_in(sent: Iterable[SentMatrix], records: int) -> Matrix:
    """Gather all that the matrices say of each record into one row, without repeated columns."""
    distinct: dict[bytes, Matrix] = {}
    for matrix in sent:
        cells = matrix.values
        if matrix.is_labels:
            cells = np.hstack([indicators(labels) for labels in cells.T])
        columns = np.zeros((cells.shape[1], records))
        columns[:, matrix.records] = cells.T
        distinct.update((column.tobytes(), column) for column in columns)
    return np.column_stack([np.zeros(records), *distinct.values()])


def disclosed(sent: Sequence[SentMatrix], rows: NDArray[Any], seed: int = 0) -> float:
    """Return how well the matrices predict `rows`, which has one row per record.

    A job's first matrix may cover only some records, so the attacker may also model those and the
    rest apart.
    """
    clues = clues_in(sent, len(rows))
    opened = clues_in(sent[:1], len(rows)).any(axis=1)
    together = predictability(clues, rows, seed)
    if min(opened.sum(), (~opened).sum()) < _FEWEST_APART:
        return together
    # Messages about all records can be learnt from all the known rows.
    rest = predictability(clues[:, clues[~opened].any(axis=0) | ~clues.any(axis=0)], rows, seed)
    apart = predictability(clues[opened], rows[opened], seed)
    return max(together, rest + float(opened.mean()) * max(0.0, apart - rest))


def indicators(labels: NDArray[Any]) -> Matrix:
    """Turn labels into one column of zeros and ones per label."""
    return np.where(labels[:, None] == np.unique(labels), 1.0, 0.0)


def predictability(clues: Matrix, rows: NDArray[Any], seed: int = 0) -> float:
    """Return the R² on the unknown, standardised rows: the better of ridge and extra trees."""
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
    """Return the R² for a partner who has learnt every record's group and every group's mean."""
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
    """Return R², but never less than the 0 that guessing each column's mean gives."""
    total = float(truth.var(axis=0).sum())
    return max(0.0, 1 - float(((truth - guess) ** 2).mean(axis=0).sum()) / total) if total else 0.0
