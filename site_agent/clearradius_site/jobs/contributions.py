"""What each partner added, worked out at the target from what it has already heard."""

from dataclasses import replace

import numpy as np

from clearradius_site.jobs.result import Contribution
from clearradius_site.methods.comparing import adjusted_rand, proximity
from clearradius_site.methods.interface import Fit, Matrix, SiteContext
from clearradius_site.numerics.sampling import evenly

_RECORDS = 5000
_PAIRED_RECORDS = 250


def contributions(site: SiteContext, fit: Fit) -> dict[str, Contribution]:
    """Measure on a sample what each partner added. Prototypes stay fixed when one is left out."""
    records = evenly(np.arange(len(site.groups)), _RECORDS)
    result = fit.memberships(site, records)
    labels = result.argmax(axis=1)
    weights = site.weights
    found = {}
    for partner in site.plan.partners:
        if partner in site.plan.describing:
            continue
        others = {peer: each for peer, each in fit.partitions.items() if peer != partner}
        without = replace(fit, partitions=others).memberships(site, records).argmax(axis=1)
        shared = np.flatnonzero(site.held[partner][records])
        agreement = before = after = None
        if partner in fit.partitions and len(shared):
            theirs = fit.model.as_memberships(fit.partitions[partner].only(records))
            agreement = fit.agreement[partner]
            # A method may have compared the sites alone on only some of the records.
            opened = fit.alone.get(site.name, np.ones((len(site.groups), 1)))[records].sum(1) > 0
            few = evenly(
                shared[opened[shared]] if opened[shared].any() else shared, _PAIRED_RECORDS
            )
            after = _distance(result[few], theirs[few])
            if partner in fit.alone:
                opening = records[few]
                before = _distance(fit.alone[site.name][opening], fit.alone[partner][opening])
        found[partner] = Contribution(
            alpha=weights.get(partner, 0.0),
            agreement=agreement,
            distance_before=before,
            distance_after=after,
            agreement_without=adjusted_rand(labels, without),
            moved_without=float((labels != without).mean()),
        )
    return found


def _distance(first: Matrix, second: Matrix) -> float:
    return float(np.abs(proximity(first) - proximity(second)).mean())
