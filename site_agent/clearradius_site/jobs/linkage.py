"""How many records two sites linked, and how firmly."""

from typing import Literal

from clearradius_shared.plan import FrozenModel


class Linkage(FrozenModel):
    """The counts of one link between the target and a partner. Both sites know them."""

    by: Literal["id", "person"]
    agreeing: tuple[int, ...]
    """How many records linked on one match key, how many on two, and so on."""
    ambiguous: int = 0
    """How many of the partner's records agreed with a listed one, but lost to a rival or tied."""

    @property
    def linked(self) -> int:
        return sum(self.agreeing)

    @property
    def firm(self) -> int:
        """How many records linked by their ID, or on at least two match keys."""
        return self.linked if self.by == "id" else sum(self.agreeing[1:])
