"""summary.json and selection.csv: the result's facts, for programs to read."""

import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_site.jobs.result import CLEAR, FUZZY, TIERS, Findings, Result
from clearradius_site.tables import Table

FORMAT = "clearradius summary"
VERSION = 1

Summary = dict[str, Any]


def summarise_result(result: Result, tables: dict[str, Table], files: Sequence[str]) -> Summary:
    findings, plan = result.findings, result.findings.plan
    cells = result.labels * np.int16(len(TIERS)) + result.tiers
    counts = np.bincount(cells, minlength=findings.clusters * len(TIERS)).reshape(-1, len(TIERS))
    return {
        "format": FORMAT,
        "version": VERSION,
        "job": plan.job,
        "purpose": plan.purpose,
        "site": findings.site,
        "target": plan.target,
        "method": plan.method,
        "clusters": findings.clusters,
        "records": len(result.records),
        "rounds": findings.rounds,
        "converged": findings.stopped in ("converged", "assigned"),
        "stopped": findings.stopped,
        "movement": findings.movement,
        "sizes": counts.sum(axis=1).tolist(),
        "tiers": dict(zip(TIERS, counts.T.tolist(), strict=True)),
        "refined": result.refined,
        "fuzzy_before": len(result.fuzzy),
        "fuzzy_after": int(counts[:, FUZZY].sum()),
        "far": int(np.count_nonzero(result.far)),
        "radii": findings.radii,
        "clusters_without_clear_record": _without_clear_record(result, counts[:, CLEAR]),
        "selection": [candidate.model_dump() for candidate in findings.selection],
        "stability": {"refits": plan.stability, "jaccard": findings.jaccard}
        if findings.jaccard
        else None,
        "contributions": {site: part.model_dump() for site, part in findings.contributions.items()},
        "warnings": findings.warnings,
        "exact": plan.exact,
        "group_size": findings.group_size,
        "released": [release.model_dump() for release in findings.released],
        "seed": plan.seed,
        "plan": plan.model_dump(mode="json", exclude={"keys"}),
        "versions": _versions(),
        "files": list(files),
        "sites": {site: _site(findings, site, tables.get(site)) for site in plan.sites},
    }


def selection_frame(findings: Findings) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "clusters": candidate.clusters,
            "fit": round(candidate.fit, 6) + 0.0,
            "clarity": round(candidate.clarity, 6),
            "sizes": " ".join(map(str, candidate.sizes)),
            "chosen": candidate.chosen,
        }
        for candidate in findings.selection
    )


def _without_clear_record(result: Result, clear: NDArray[Any]) -> list[int]:
    """Before refinement, which is when a clear radius needs one."""
    made_clear = result.labels[result.fuzzy[result.tiers[result.fuzzy] == CLEAR]]
    none = clear == np.bincount(made_clear, minlength=len(clear))
    # An assignment keeps the earlier job's radii, whatever records it is given.
    return [int(k) + 1 for k in np.flatnonzero(none & np.equal(result.findings.radii, 0))]


def _site(findings: Findings, site: str, table: Table | None) -> dict[str, Any]:
    """None stands for what the writing site cannot know."""
    return {
        "table": findings.plan.tables[site],
        "linked": findings.linked.get(site),
        "bytes_sent": findings.bytes_sent.get(site),
        "records": table and len(table.values),
        "table_hash": table and table.digest,
        "columns": table and table.notes,
    }


@cache
def _versions() -> dict[str, str]:
    return {
        "clearradius": version("clearradius"),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "polars": pl.__version__,
    }
