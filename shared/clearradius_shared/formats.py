"""Numbers, times and lists as people read them."""

import math
from collections.abc import Sequence
from datetime import timedelta


def percent(share: float) -> str:
    """Write a share as a percentage that never rounds some to none, or nearly all to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:z.0%}"


def figure(value: float, spread: float = 0) -> str:
    """Write three significant digits, or more if differences the size of `spread` need them."""
    size = max(abs(value), spread)
    if size == 0:
        return "0"
    finest = math.floor(math.log10(size)) - 2
    if spread:
        finest = min(finest, math.floor(math.log10(spread)) - 1)
    if finest < -6 or finest > 5:
        text = f"{value:.{math.floor(math.log10(size)) - finest + 1}g}"
    else:
        text = f"{value:z,.{max(0, -finest)}f}"
    return text.replace("-", "−")


def index(value: float | None) -> str:
    """Write a measure that runs from about 0 to 1."""
    return "–" if value is None else f"{value:z.2f}".replace("-", "−")


def size(count: int) -> str:
    """Write a number of bytes."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return counted(count, "byte")


def duration(span: timedelta) -> str:
    """Write a length of time in its two largest units."""
    seconds = max(0, int(span.total_seconds()))
    units = [(seconds // 86400, "d"), (seconds // 3600 % 24, "h"), (seconds // 60 % 60, "min")]
    words = [f"{count} {unit}" for count, unit in [*units, (seconds % 60, "s")] if count]
    return " ".join(words[:2]) or "under 1 s"


def whole(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def p_value(p: float | None) -> str:
    if p is None:
        return "–"
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def count_range(count: tuple[int, int] | None) -> str:
    """Write a count that may be known only to lie within a range."""
    return "–".join(map(whole, sorted(set(count)))) if count else "–"


def listed(items: Sequence[object], most: int = 6) -> str:
    """Join items as in "a, b and c", and count those beyond `most`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def named(names: Sequence[str]) -> str:
    """List the names of sites or columns, each in quotes."""
    return listed([f"‘{name}’" for name in names])


def clusters_named(numbers: Sequence[int]) -> str:
    return f"Cluster{'s' * (len(numbers) > 1)} {listed(numbers, 12)}"
