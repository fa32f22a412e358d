"""What a site checks before it believes the coordinator, or lets a stored model speak."""

from collections.abc import Sequence

from clearradius_shared.cost import largest_envelope_bytes
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MAX_MESSAGE_BYTES, MIN_GROUP_SIZE
from clearradius_shared.messages import Address, Part
from clearradius_shared.plan import Plan, PublicKeys

# Below this share of the smaller table, matches are more likely accidents than a study.
_LEAST_OVERLAP = 0.1


def check_own_key(plan: Plan, site: str, keys: PublicKeys) -> None:
    """Refuse a plan that lists other keys for this site than its own."""
    if plan.keys.get(site) != keys:
        raise JobError(Reason.KEY_SUBSTITUTED)


def check_size(plan: Plan, records: int) -> None:
    """Refuse a plan whose messages about the target's `records` could not be sent."""
    if (size := largest_envelope_bytes(plan, records)) > MAX_MESSAGE_BYTES:
        raise JobError(
            Reason.TOO_LARGE,
            f"With {records:,} records and {plan.clusters[-1]} clusters, one message could take "
            f"{size:,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}; ask for fewer clusters.",
        )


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
    """Refuse an inbox that holds a part from another step."""
    if any(part.label.step != step for part in parts):
        raise JobError(Reason.REPLAYED)


def check_addresses(parts: Sequence[Part], expected: Sequence[Address]) -> None:
    """Refuse an inbox unless it holds exactly the parts that the plan routes here, in order."""
    if [part.label.address for part in parts] != expected:
        raise JobError(Reason.MISADDRESSED)


def check_overlap(linked: int, records: int, listed: int) -> None:
    """Refuse a link so small that the two sites' IDs probably do not mean the same."""
    if linked < max(min(MIN_GROUP_SIZE, listed), _LEAST_OVERLAP * min(records, listed)):
        raise JobError(Reason.NO_OVERLAP)
