"""The coordinator's half of the protocol, without I/O. It reads heads, and only relays bodies.

Its whole state is the step number and that step's envelopes. A driver (the REST service, or the
in-memory simulation) calls `admit` on each envelope, `settle` once all are in, and then `inbox`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import (
    Bytes,
    EnvelopeHead,
    InboxHead,
    Kind,
    Label,
    Phase,
    addresses_from,
    frame,
    reaches,
    unframe,
)
from clearradius_shared.plan import Plan


def admit(plan: Plan, step: int, site: str, envelope: Bytes) -> EnvelopeHead:
    """Check one envelope's form, and return its head. A "failure" ends the job at once."""
    head, bodies = unframe(envelope, EnvelopeHead)
    check_head(plan, step, site, head, len(bodies))
    return head


def check_head(plan: Plan, step: int, site: str, head: EnvelopeHead, bodies: int) -> None:
    """Refuse an envelope unless it has the parts that `site` owes in one of this step's phases."""
    addresses = [label.address for label in head.labels]
    # Only the sites know when linking ends, and each of them checks its own inbox.
    phases = (Phase.ROUNDS, Phase.LINK) if step else (Phase.PLAN,)
    owed = (addresses_from(plan, phase, site) for phase in phases)
    well_formed = (
        (addresses in owed if head.kind == "parts" else not addresses)
        and len(addresses) == bodies
        and all(label.step == step for label in head.labels)
        and (head.kind == "failure") == (head.reason is not None)
        and (head.kind != "done" or step > 1 or not plan.partners)
    )
    if not well_formed:
        raise JobError(Reason.MALFORMED)


def settle(kinds: Collection[Kind]) -> bool:
    """Say whether the job has finished, given the kind of every site's envelope in one step."""
    if len(set(kinds)) > 1:
        raise JobError(Reason.MALFORMED)
    return "done" in kinds


def route(plan: Plan, site: str, heads: Mapping[str, EnvelopeHead]) -> list[tuple[str, int]]:
    """List the parts of a site's inbox in order, each by its sender and its place there."""
    return [
        (sender, place)
        for sender in plan.sites
        for place, label in enumerate(heads[sender].labels)
        if reaches(plan, label.address, site)
    ]


def inbox_head(
    plan: Plan, site: str, labels: Sequence[Label], bytes_sent: Mapping[str, int]
) -> InboxHead:
    """Make the head of an inbox. Only the target's tells of the other sites' traffic."""
    shown = {name: size for name, size in bytes_sent.items() if site in (name, plan.target)}
    return InboxHead(labels=tuple(labels), bytes_sent=shown)


def inbox(
    plan: Plan, site: str, envelope_of: Callable[[str], Bytes], bytes_sent: Mapping[str, int]
) -> bytes:
    """Build what `site` receives for a settled step."""
    heads, bodies = {}, {}
    for sender in plan.sites:
        heads[sender], bodies[sender] = unframe(envelope_of(sender), EnvelopeHead)
    parts = route(plan, site, heads)
    labels = [heads[sender].labels[place] for sender, place in parts]
    head = inbox_head(plan, site, labels, bytes_sent)
    return frame(head, [bodies[sender][place] for sender, place in parts])
