"""What was done to each column, in figures and in words."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["id", "used", "adjusted for", "described", "link", "set aside"]

_READ_AS = {
    "numeric": "numbers",
    "boolean": "yes or no",
    "date": "dates",
    "category": "categories",
    "ordinal": "ordered levels",
}


@dataclass(frozen=True, slots=True)
class ColumnNote:
    name: str
    kind: str  # a feature's kind, "text", or "unread" for a column that was left out
    action: Action
    missing: int = 0  # blank cells
    stray: int = 0  # cells that do not fit the column's kind
    wild: int = 0
    detail: str = ""  # may quote a cell, so a note stays at the site

    @property
    def sentence(self) -> str:
        if self.action == "used":
            counts = {"blank": self.missing, "unreadable": self.stray, "wild": self.wild}
            filled = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
            done = f"used as {_READ_AS[self.kind]}" + (f"; cells filled: {filled}" * bool(filled))
        else:
            done = {
                "id": "the record ID",
                "described": "only described",
                "link": "only used to link records",
            }.get(self.action, self.action)
        return f"{self.name}: {done}" + (f" ({self.detail})." if self.detail else ".")
