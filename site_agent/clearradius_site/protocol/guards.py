"""What a site checks before it believes the coordinator, or lets a stored model speak."""

from collections.abc import Sequence
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Part, addresses_from, reaches
from clearradius_shared.plan import Plan, PublicKeys


def check_own_key(plan: Plan, site: str, keys: PublicKeys) -> None:
    if plan.keys.get(site) != keys:
        raise JobError(Reason.KEY_SUBSTITUTED)


def check_model(plan: Plan, fitted: Plan) -> None:
    """Nothing that an earlier job took from exact rows may shape what a private job sends."""
    if plan.exact or not plan.partners:
        return
    if fitted.exact:
        raise JobError(Reason.NO_MODEL, "The model of an exact job serves only exact jobs.")
    # Radii and cluster numbers come from exact rows, unless that job shared its labels too.
    if plan.share_labels and not fitted.share_labels:
        raise JobError(
            Reason.NO_MODEL, "Assigned labels can be shared only if the earlier job shared its own."
        )


def check_step(parts: Sequence[Part], step: int) -> None:
    if any(part.label.step != step for part in parts):
        raise JobError(Reason.REPLAYED)


def check_addresses(parts: Sequence[Part], plan: Plan, step: int, site: str) -> None:
    """Exactly the parts that the plan routes here, in name order."""
    owed = (address for sender in plan.sites for address in addresses_from(plan, step, sender))
    if [part.label.address for part in parts] != [to for to in owed if reaches(plan, to, site)]:
        raise JobError(Reason.MISADDRESSED)


def link_check(pseudonyms: NDArray[np.uint64]) -> tuple[float, ...]:
    """A hash of linked pseudonyms in list order, as numbers that a note can carry."""
    return tuple(map(float, np.frombuffer(sha256(pseudonyms.data).digest(), "<u4")))


def check_links(claimed: tuple[float, ...], pseudonyms: NDArray[np.uint64]) -> None:
    """The records that a partner was told it shares are the ones at those places in the list."""
    if claimed != link_check(pseudonyms):
        raise JobError(Reason.MISLINKED)
