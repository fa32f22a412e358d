"""Holds the messages of the rounds to their bounds, and turns them into bytes and back.

The release module passes every such message through `Encoder`, which counts it too.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from clearradius_shared.cost import most_matrices
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Bytes, frame, unframe
from clearradius_shared.plan import FrozenModel, Plan
from clearradius_site.methods.messages import Message
from clearradius_site.protocol.bit_planes import from_bit_planes, to_bit_planes
from clearradius_site.protocol.bounds import Bound, bounds_for
from clearradius_site.protocol.content import Content

_CELLS = "cells"


class _Layout(FrozenModel):
    """The shapes of one message's fields, which follow as a body each."""

    kind: str
    shapes: dict[str, tuple[Annotated[int, Field(ge=0)], ...]]
    exact: bool = False
    """Whether the cells are floats."""


class _Head(FrozenModel):
    layouts: tuple[_Layout, ...] = ()


class Encoder:
    """Encodes all that one site sends in the rounds of one job."""

    def __init__(self, plan: Plan, site: str) -> None:
        self._plan, self._site, self._bounds = plan, site, bounds_for(plan)
        self._matrices_left = most_matrices(plan, site)

    def content(self, messages: Sequence[Message]) -> Content:
        """The bytes that may leave for these messages. One past its bounds ends the job."""
        layouts, bodies, bounds = [], [], []
        for message in messages:
            kind, bound = type(message).__name__, self._bounds.get(type(message))
            fields = {name: np.asarray(value) for name, value in message}
            exact = _CELLS in fields and fields[_CELLS].dtype.kind == "f"
            layout = _Layout(kind=kind, shapes={n: a.shape for n, a in fields.items()}, exact=exact)
            if not bound or not _fits(self._plan, self._site, bound, layout):
                raise _refusal(f"The message {kind} is not within the plan's bounds.")
            layouts.append(layout)
            bounds.append(bound)
            bodies += [self._body(name, array, bound) for name, array in fields.items()]
        matrices = sum(bound.matrices for bound in bounds)
        self._matrices_left -= matrices
        if self._matrices_left < 0 or len({layout.kind for layout in layouts}) < len(layouts):
            raise _refusal("The method made more messages than the plan allows.")
        what = ", ".join(bound.what for bound in bounds)
        return Content(what, frame(_Head(layouts=tuple(layouts)), bodies), matrices)

    def _body(self, name: str, array: NDArray[Any], bound: Bound) -> bytes:
        # Scores are binary too, so that the length of a message does not depend on them.
        if name != _CELLS or array.dtype.kind == "f":
            precise = array.astype("<f8")
            return (precise if self._plan.exact else precise.round(2)).tobytes()
        if array.size and not 0 <= array.min() <= array.max() < bound.levels:
            raise _refusal("A cell is finer than the plan's bounds allow.")
        return to_bit_planes(array, bound.levels)


def decode(plan: Plan, sender: str, data: Bytes) -> list[Message]:
    """The messages in a part from `sender`, which must be within the same bounds."""
    if not data:
        return []
    head, bodies = unframe(data, _Head)
    kinds = {kind.__name__: (kind, bound) for kind, bound in bounds_for(plan).items()}
    messages, unread = [], iter(bodies)
    try:
        for layout in head.layouts:
            kind, bound = kinds[layout.kind]
            if not _fits(plan, sender, bound, layout):
                raise ValueError("the message is past its bounds")
            fields = {name: _field(name, next(unread), layout, bound) for name in layout.shapes}
            messages.append(kind(**fields))
    except (KeyError, StopIteration, ValueError):
        raise JobError(Reason.MALFORMED) from None
    return messages


def _fits(plan: Plan, sender: str, bound: Bound, layout: _Layout) -> bool:
    role = "target" if sender == plan.target else "partner"
    cells = layout.shapes.get(_CELLS, (0, 0))
    scores = sum(int(np.prod(shape)) for name, shape in layout.shapes.items() if name != _CELLS)
    return (
        bound.sender in (role, "either")
        and scores <= bound.scores
        and len(cells) == 2
        and cells[1] <= bound.width
        and (plan.exact or not layout.exact)
    )


def _field(name: str, body: Bytes, layout: _Layout, bound: Bound) -> Any:
    shape = layout.shapes[name]
    if name == _CELLS and not layout.exact:
        return from_bit_planes(body, shape, bound.levels)
    array = np.frombuffer(body, "<f8").reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("numbers must be finite")
    return array if name == _CELLS else array.tolist()


def _refusal(sentence: str) -> JobError:
    return JobError(Reason.INTERNAL, f"{sentence} It did not leave the site.")
