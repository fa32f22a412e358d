"""Options that several commands share."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from clearradius_shared.methods import METHODS, MethodName


class Scale(StrEnum):
    auto = "auto"
    none = "none"


_DEFAULT_ALPHAS = ", ".join(f"{each.default_alpha:g} for {name}" for name, each in METHODS.items())

Clusters = Annotated[
    str | None,
    Option(metavar="3|2..8|auto", help="The number of clusters, or a range to choose from."),
]
Target = Annotated[str | None, Option(help="The site that gets the result. Default: the first.")]
MethodOption = Annotated[MethodName, Option(help="'classic' is the published method.")]
Alpha = Annotated[
    str | None,
    Option(
        metavar="NUMBER|FILE",
        help="The weight of peers' evidence: a number, or a CSV file with a weight per site or "
        f"a full matrix. Default: {_DEFAULT_ALPHAS}.",
    ),
]
Seed = Annotated[int, Option(help="The same tables and seed give the same result.")]
Delta = Annotated[
    str,
    Option(
        metavar="D|CLEAR,FUZZY",
        help="Records are clear above 1 - D and fuzzy below 0.5 + D. Two values set them apart.",
    ),
]
Refine = Annotated[bool, Option(help="Sharpen fuzzy records by the clear radius.")]
Exact = Annotated[
    bool, Option("--exact", help="No grouping or rounding: partners can recover raw values.")
]
Stability = Annotated[int, Option(metavar="N", help="Refit on N subsamples to test the clusters.")]
MaxRounds = Annotated[int, Option(help="Stop after this many rounds.")]
LinkOnly = Annotated[bool, Option("--link-only", help="Report the overlap and stop.")]
KeepUnrelated = Annotated[
    bool,
    Option("--keep-unrelated", help="Keep a partner whose records seem unrelated to the target's."),
]
Proxy = Annotated[str | None, Option(metavar="URL", help="Default: HTTPS_PROXY.")]
CaFile = Annotated[Path | None, Option(metavar="PEM", help="A further authority.")]
MaxJobs = Annotated[int | None, Option(min=1, max=10**9, help="Default: 20.")]
Until = Annotated[
    datetime | None, Option(formats=["%Y-%m-%d"], help="The last day. Default: in 180 days.")
]
