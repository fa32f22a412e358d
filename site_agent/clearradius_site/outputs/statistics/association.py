"""Effect sizes and tests for the columns that had no say in the clusters."""

from collections.abc import Iterable, Sequence

import numpy as np
import scipy

from clearradius_site.outputs.statistics.moments import Floats
from clearradius_site.outputs.statistics.rounding import significant
from clearradius_site.protocol.statistics import Association, CountRange

# Cochran's rule: below this expected count, the chi-square distribution is a rough guide.
_LEAST_EXPECTED = 5


def numbers_association(clusters: Sequence[Floats], *, coarse: bool) -> Association | None:
    """Compare the clusters' values by the Kruskal-Wallis test, with ε² = H / (n − 1).

    `coarse` keeps one digit, so that the test does not give away a figure that was withheld.
    """
    if len(clusters) < 2 or np.ptp(np.concatenate(clusters)) == 0:
        return None
    statistic, p = scipy.stats.kruskal(*clusters)
    digits = 1 if coarse else 4
    return Association(
        test="Kruskal-Wallis",
        p=significant(p, digits),
        effect="epsilon squared",
        effect_size=significant(np.clip(statistic / (sum(map(len, clusters)) - 1), 0, 1), digits),
        approximate=coarse,
    )


def levels_association(levels: Iterable[Sequence[CountRange | None]]) -> Association | None:
    """Compare the clusters' levels by Pearson's chi-square test, with Cramér's V.

    A range counts as its middle, so the test tells nothing that the counts as shown do not.
    """
    counts = [[count or CountRange(0, 0) for count in level] for level in levels]
    table = np.array([[count.middle for count in level] for level in counts])
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return None
    statistic, p, _, expected = scipy.stats.chi2_contingency(table, correction=False)
    has_ranges = not all(count.is_exact for level in counts for count in level)
    return Association(
        test="chi-square",
        p=significant(p),
        effect="Cramér's V",
        effect_size=significant(np.sqrt(statistic / table.sum() / (min(table.shape) - 1))),
        approximate=bool(has_ranges or expected.min() < _LEAST_EXPECTED),
    )
