"""A partner describes a record only where that could change the target's mind.

Where it merely bears the target out, it sends the usual row of the cluster, which says no more
than the record's label will. To know where that is, it hears the target's evidence first.
"""

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.joint import tuning
from clearradius_site.methods.joint.evidence import SHORTFALLS, rounded
from clearradius_site.methods.messages import Evidence
from clearradius_site.numerics.compiled import kernel

Cells = NDArray[np.uint8]
_MILD_DOUBT = 1
"""The highest level of its own that a partner passes over in the target's favourite cluster."""


def discreet(
    own: Evidence, targets: Evidence, alpha: float, shares: Matrix, at_prototypes: Matrix
) -> Evidence:
    """What a partner sends of its `own` evidence, to which the target gives the weight `alpha`.

    `shares` are the clusters' shares of the records, and `at_prototypes` has the partner's
    log-densities at each of its prototypes.
    """
    cells = np.array(own.cells, order="C")
    _pass_over(
        cells,
        np.ascontiguousarray(targets.cells),
        np.exp(-alpha * own.scale * SHORTFALLS, dtype=np.float64),
        np.exp(-targets.scale * SHORTFALLS, dtype=np.float64),
        shares,
        np.ascontiguousarray(rounded(at_prototypes, own.scale)),
        tuning.SURE,
    )
    return own.with_cells(cells)


@kernel
def _pass_over(
    cells: Cells,
    targets: Cells,
    own_odds: Matrix,
    target_odds: Matrix,
    shares: Matrix,
    usual: Cells,
    sure: float,
) -> None:
    """Overwrite each row of `cells` that bears the target out with the `usual` row."""
    for record in range(len(cells)):
        favourite, most, total = 0, 0.0, 0.0
        for cluster in range(len(shares)):
            alone = shares[cluster] * target_odds[targets[record, cluster]]
            total += alone * own_odds[cells[record, cluster]]
            if alone > most:
                favourite, most = cluster, alone
        doubt = cells[record, favourite]
        if doubt <= _MILD_DOUBT and most * own_odds[doubt] > sure * total:
            for cluster in range(len(shares)):
                cells[record, cluster] = usual[favourite, cluster]
