"""The guard within one release: no count under the group size is shown, or left to subtraction."""

from collections.abc import Sequence

from clearradius_site.protocol.statistics import CountRange


def guarded_counts(counts: Sequence[int], group_size: int) -> list[CountRange] | None:
    """Turn one cluster's counts per level into ranges. The reader is assumed to know their sum.

    A small count, even 0, becomes the range below the group size. Subtraction would then give the
    total of the small counts, so the largest count becomes a range of the same width. None means
    that the cluster is too small for any such range.
    """
    shown = [CountRange(count, count) for count in counts]
    small = [level for level, count in enumerate(counts) if count < group_size]
    if not small:
        return shown
    for level in small:
        shown[level] = CountRange(0, group_size - 1)
    largest = max(range(len(counts)), key=counts.__getitem__)
    # Moving a few records between the small levels and the largest leaves this bound the same.
    high = counts[largest] + sum(counts[level] for level in small) % group_size
    shown[largest] = CountRange(high - group_size + 1, high)
    return shown if shown[largest].low >= group_size else None
