"""When the classic loop freezes its tiers, and when it stops."""

from dataclasses import dataclass, field

from clearradius_shared.plan import Plan
from clearradius_site.methods.messages import StopReason

# Rounds without a new smallest movement after which it has stopped shrinking.
_PATIENCE = 8


@dataclass
class Settling:
    plan: Plan
    movement: list[float] = field(default_factory=list)
    frozen: bool = False
    """Records that keep crossing a threshold make the loop cycle, so their tiers get frozen."""
    _states: set[bytes] = field(default_factory=set)
    _recurred: bool = False

    def record(self, movement: float, state: bytes) -> None:
        self.movement.append(movement)
        self._recurred = self.frozen and state in self._states
        self._states.add(state)
        recent, earlier = self.movement[-_PATIENCE:], self.movement[:-_PATIENCE]
        if not self.frozen and earlier and min(recent) >= min(earlier):
            self.frozen = True
            self._states.clear()

    def stop(self, rounds: int) -> StopReason | None:
        """Why to stop once `rounds` are done, if at all. A `tol` of 0 never stops early."""
        if self.plan.tol and self.movement:
            if self.movement[-1] <= self.plan.tol:
                return "converged"
            if self._recurred:
                return "cycle"
        return "max_rounds" if rounds >= self.plan.max_rounds else None
