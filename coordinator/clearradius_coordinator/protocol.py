"""The coordinator's half of the protocol, without I/O.

Its whole state is the step number and that step's envelopes. A driver (the REST service, or the
in-memory simulation) calls `admit` on each envelope, `settle` once all are in, and then `inbox`.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from clearradius_shared import limits
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import (
    Bytes,
    EnvelopeHead,
    InboxHead,
    Kind,
    Step,
    addresses_from,
    frame,
    parts_of,
    reaches,
    unframe,
)
from clearradius_shared.plan import Plan


def admit(plan: Plan, step: int, site: str, envelope: Bytes) -> EnvelopeHead:
    """Check one envelope's form. A head of kind "failure" ends the job at once."""
    head, bodies = unframe(envelope, EnvelopeHead)
    parts = parts_of(head.labels, bodies)
    owed = addresses_from(plan, step, site) if head.kind == "parts" else []
    well_formed = (
        [(label.address, label.step) for label in head.labels] == [(to, step) for to in owed]
        and (head.kind == "failure") == (head.reason is not None)
        and (head.kind != "done" or step >= Step.ROUNDS or not plan.partners)
    )
    if not well_formed:
        raise JobError(Reason.MALFORMED)
    if step == Step.LINK and parts:
        size, ragged = divmod(len(parts[0].body), 8)
        if ragged or not 0 < size <= limits.MAX_RECORDS:
            raise JobError(Reason.MALFORMED)
    return head


def settle(kinds: Collection[Kind]) -> bool:
    """Whether the job has finished, given the kind of every site's envelope in one step."""
    if len(set(kinds)) > 1:
        raise JobError(Reason.MALFORMED)
    return "done" in kinds


def inbox(
    plan: Plan,
    step: int,
    site: str,
    envelope_of: Callable[[str], Bytes],
    bytes_sent: Mapping[str, int],
) -> bytes:
    """What `site` receives for a settled step: the parts that α and the protocol send its way."""
    if step == Step.LINK:
        listed = _pseudonyms(envelope_of(plan.target))
        # The target's list is its own, so it needs no positions.
        found = [] if site == plan.target else [link(listed, _pseudonyms(envelope_of(site)))]
        return frame(InboxHead(listed=len(listed)), [each.data.cast("B") for each in found])
    parts = []
    for sender in plan.sites:
        if sender != site:
            head, bodies = unframe(envelope_of(sender), EnvelopeHead)
            sent = parts_of(head.labels, bodies)
            parts += [part for part in sent if reaches(plan, part.label.address, site)]
    labels = tuple(part.label for part in parts)
    head_out = InboxHead(labels=labels, bytes_sent=dict(bytes_sent))
    return frame(head_out, [part.body for part in parts])


def link(listed: NDArray[np.uint64], held: NDArray[np.uint64]) -> NDArray[np.int32]:
    """Where each of a site's pseudonyms sits in the target's sorted list, or -1."""
    positions = np.searchsorted(listed, held).astype("<i4")
    positions[listed.take(positions, mode="clip") != held] = -1
    return positions


def census(plan: Plan, site: str, envelope_of: Callable[[str], Bytes]) -> tuple[int, int]:
    """From the link step's envelopes: how many records `site` holds, and how many are linked."""
    held = _pseudonyms(envelope_of(site))
    if site == plan.target:
        return len(held), len(held)
    return len(held), int((link(_pseudonyms(envelope_of(plan.target)), held) >= 0).sum())


def _pseudonyms(envelope: Bytes) -> NDArray[np.uint64]:
    _, (body,) = unframe(envelope, EnvelopeHead)
    return np.require(np.frombuffer(body, "<u8"), requirements="A")
