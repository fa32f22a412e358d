"""All that the method's rounds are given by the site's state machine."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.messages import Bytes, Channel
from clearradius_shared.plan import Plan
from clearradius_shared.progress import OnProgress
from clearradius_site.methods.messages import Message
from clearradius_site.protocol.release import Outgoing
from clearradius_site.protocol.sent import SentMatrix
from clearradius_site.protocol.wire import Wire

Value = TypeVar("Value")
Script = Generator[Outgoing, bytes, Value]
"""Some steps of a job: each yields an envelope and is sent back an inbox."""
Received = dict[tuple[str, Channel], Bytes]
"""The opened parts of one inbox, by sender and channel."""


@dataclass(frozen=True)
class Session:
    """One site's place in a job whose records are linked."""

    plan: Plan
    site: str
    records: NDArray[np.int32]
    """The summary's records that the job covers. The other arrays follow this order."""
    held: Mapping[str, NDArray[np.bool_]]
    """At the target, which of those records each partner holds."""
    sampled: NDArray[np.intp] | None
    """Which of those records the search uses, or None if it uses all the target's records."""
    sample_wire: Wire
    """Where the sampled records sit in a matrix of the search."""
    full_wire: Wire
    """Where the records sit in a matrix over all the target's records."""
    exchange: Callable[[Mapping[Channel, Sequence[Message]]], Script[Received]]
    """Takes one step: posts each channel's messages, and opens the inbox."""
    on_progress: OnProgress
    """Tells the analyst which stage the next steps belong to."""
    sent: list[SentMatrix] | None
    """If this is a list, the rounds add to it each matrix that leaves."""
