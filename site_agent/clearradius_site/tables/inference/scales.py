"""Lists the usual worded scales, whose levels have an order that needs no declaring."""

from ..spelling import NO_ANSWERS


def _two_sided(low: str, high: str, strong: str) -> list[tuple[str, ...]]:
    """Return the scales of four to seven levels that run from strongly `low` to strongly `high`."""
    middles = [(), ("neutral",), ("undecided",)]
    middles += [(f"neither {a} nor {b}",) for a, b in ((low, high), (high, low))]
    sides: list[tuple[tuple[str, ...], tuple[str, ...]]] = [((low,), (high,))]
    for weak in ("somewhat", "slightly", "moderately"):
        sides.append(((f"{weak} {low}",), (f"{weak} {high}",)))
        sides.append(((low, f"{weak} {low}"), (f"{weak} {high}", high)))
    return [
        (f"{strong} {low}", *below, *middle, *above, f"{strong} {high}")
        for below, above in sides
        for middle in middles
    ]


_SCALES = [
    *_two_sided("disagree", "agree", "strongly"),
    *_two_sided("dissatisfied", "satisfied", "very"),
    *_two_sided("unlikely", "likely", "very"),
    *(
        (negative, *trace, *positives)
        for negative in ("-", "0", "neg", "negative")
        for trace in ((), ("trace",), ("±",), ("+/-",), ("+-",))
        for positives in (("+", "++", "+++", "++++"), ("1+", "2+", "3+", "4+"))
    ),
    ("never", "rarely", "sometimes", "often", "always"),
    ("never", "seldom", "sometimes", "often", "always"),
    ("never", "rarely", "sometimes", "often", "very often"),
    ("never", "almost never", "sometimes", "fairly often", "very often"),
    ("never", "yearly", "monthly", "weekly", "daily"),
    ("not at all", "several days", "more than half the days", "nearly every day"),
    ("not at all", "a little", "quite a bit", "very much"),
    ("not at all", "a little bit", "moderately", "quite a bit", "extremely"),
    ("not at all", "slightly", "moderately", "very", "extremely"),
    ("very poor", "poor", "fair", "good", "very good", "excellent"),
    ("very low", "low", "medium", "high", "very high"),
    ("very low", "low", "moderate", "high", "very high"),
    ("very low", "low", "intermediate", "high", "very high"),
    ("none", "mild", "moderate", "severe", "very severe"),
    ("absent", "mild", "moderate", "severe", "very severe"),
]


def known_scale(labels: set[str]) -> tuple[str, ...]:
    """Return the shortest usual scale that holds all of three or more labels, or else ()."""
    answers = labels.difference(NO_ANSWERS)
    fitting = [scale for scale in _SCALES if len(answers) > 2 and answers <= set(scale)]
    return min(fitting, key=len, default=())
