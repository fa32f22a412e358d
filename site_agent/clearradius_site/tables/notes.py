"""Says what was done to each column, in figures and in words."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["id", "used", "adjusted for", "described", "link", "set aside"]

_ACTIONS = {"id": "the record ID", "described": "only described", "link": "only used for linking"}
_READ_AS = {
    "numeric": "numbers",
    "boolean": "yes or no",
    "date": "dates",
    "category": "categories",
    "ordinal": "ordered levels",
}


@dataclass(frozen=True, slots=True)
class ColumnNote:
    """Tells what became of one column, and how many of its cells gave no value."""

    name: str
    kind: str  # This is a feature's kind, "text", or "unread" for a column that was left out.
    action: Action
    missing: int = 0  # This many cells were blank.
    stray: int = 0  # This many cells did not fit the column's kind.
    wild: int = 0
    detail: str = ""  # This may quote a cell, so a note stays at the site.

    @property
    def sentence(self) -> str:
        done = _ACTIONS.get(self.action, self.action)
        if self.action in ("used", "adjusted for"):
            counts = {"blank": self.missing, "unreadable": self.stray, "wild": self.wild}
            gaps = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
            done += f" as {_READ_AS[self.kind]}" + (f"; missing cells: {gaps}" if gaps else "")
        return f"{self.name}: {done}" + (f" ({self.detail})." if self.detail else ".")
