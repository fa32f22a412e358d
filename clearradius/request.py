"""Turns users' ways of giving c, α and δ into a job request."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clearradius.alpha_file import read_alpha
from clearradius_shared.errors import InputError
from clearradius_shared.limits import MAX_CLUSTERS
from clearradius_shared.methods import DEFAULT_METHOD, METHODS
from clearradius_shared.plan import JobRequest, Plan

AUTO_CLUSTERS = tuple(range(2, 11))


def build_request(
    tables: Mapping[str, str],
    *,
    clusters: object,
    target: str | None = None,
    method: str = DEFAULT_METHOD,
    alpha: object = None,
    delta: object = 0.15,
    describing: Mapping[str, str] | None = None,
    **options: Any,
) -> JobRequest:
    """Build the request for a job from options as a user gives them.

    `tables` maps sites to table names, in the order that an unlabelled `alpha` follows.
    `describing` does the same for further sites, which only describe the clusters.
    The other options are fields of `JobRequest`. A job that only links or assigns needs no c.
    """
    sites = list(tables)
    if target is not None and target not in sites:
        raise InputError(f"The target '{target}' is not one of the sites: {', '.join(sites)}.")
    if method not in METHODS:
        raise InputError(f"The method must be {' or '.join(map(repr, METHODS))}, not {method!r}.")
    if clusters is None and not (options.get("link_only") or options.get("assign")):
        raise InputError("Say how many clusters to find: --clusters 3, 2..8 or auto.")
    clear_above, fuzzy_below = _thresholds(delta)
    request = JobRequest.checked(
        tables=dict(tables),
        target=sites[0] if target is None else target,
        clusters=_cluster_counts(2 if clusters is None else clusters, alone=len(sites) == 1),
        method=method,
        alpha=alpha if isinstance(alpha, Mapping | None) else _alpha_by_name(alpha, sites),
        clear_above=clear_above,
        fuzzy_below=fuzzy_below,
        **options,
    )
    return _with_describing(request, describing or {})


def _with_describing(request: JobRequest, tables: Mapping[str, str]) -> JobRequest:
    """Add sites that only describe. They need the labels, and have no weight either way."""
    if not tables:
        return request
    if both := [site for site in tables if site in request.tables]:
        raise InputError(f"'{both[0]}' cannot both cluster and only describe; name it once.")
    sites = sorted([*request.tables, *tables])
    weights = {site: request.weights(site) for site in request.sites}
    added = {
        "tables": {**request.tables, **tables},
        "alpha": [[weights.get(site, {}).get(peer, 0) for peer in sites] for site in sites],
        "describing": sorted(tables),
        "share_labels": True,
    }
    return JobRequest.checked(**request.model_dump() | added)


def _cluster_counts(clusters: object, *, alone: bool = False) -> tuple[int, ...]:
    """List the values of c. Only a site that clusters `alone` may ask for a single cluster."""
    if isinstance(clusters, range | list | tuple):
        return tuple(sorted({count for each in clusters for count in _cluster_counts(each)}))
    text = str(clusters).strip().lower()
    if alone and text == "1":
        return (1,)
    if text == "auto":
        return AUTO_CLUSTERS
    if match := re.fullmatch(r"(\d{1,9})(?:\.\.(\d{1,9}))?", text):
        low, high = int(match[1]), int(match[2] or match[1])
        if 2 <= low <= high <= MAX_CLUSTERS:
            return tuple(range(low, high + 1))
    raise InputError(
        f"The number of clusters must be from 2 to {MAX_CLUSTERS}, a range such as 2..8, "
        f"or 'auto', not {clusters!r}."
    )


def _thresholds(delta: object) -> tuple[float, float]:
    """Turn δ into the membership above which a record is clear, and below which it is fuzzy."""
    values = delta if isinstance(delta, list | tuple) else str(delta).split(",")
    try:
        clear, fuzzy = (float(value) for value in (values if len(values) == 2 else [*values] * 2))
        if clear > 0 and fuzzy > 0 and clear + fuzzy <= 0.5:
            return round(1 - clear, 12), round(0.5 + fuzzy, 12)
    except ValueError:
        pass
    raise InputError(
        "delta must be a number above 0 and at most 0.25, or two positive numbers "
        f"that sum to at most 0.5, not {delta!r}."
    )


def _alpha_by_name(alpha: object, sites: Sequence[str]) -> dict[str, Any]:
    """Key one number, a weight per site or a full matrix by the sites' names."""
    count = len(sites)
    if isinstance(alpha, Path) or (isinstance(alpha, str) and Path(alpha).is_file()):
        alpha = read_alpha(Path(alpha), sites)
    try:
        given = np.asarray(alpha, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"alpha must be numbers or an existing file, not {alpha!r}.") from None
    if given.shape not in ((), (count,), (count, count)):
        raise InputError(
            f"alpha must be one number, {count} weights or a {count} × {count} matrix."
        )
    if not (given >= 0).all():
        raise InputError("alpha cannot be negative or missing.")
    if given.ndim < 2:
        return dict(zip(sites, np.broadcast_to(given, count).tolist(), strict=True))
    rows = (dict(zip(sites, row, strict=True)) for row in given.tolist())
    return dict(zip(sites, rows, strict=True))


def assignment_request(
    earlier: Plan,
    sites: Sequence[str],
    describing: Mapping[str, str] | None = None,
    **changes: Any,
) -> JobRequest:
    """Build a request to place new records in the clusters of `earlier`, with some of its sites."""
    if earlier.target not in sites:
        raise InputError(f"Assigning records needs a table for the target, '{earlier.target}'.")
    if unknown := [site for site in sites if site not in earlier.clustering_sites]:
        raise InputError(f"'{unknown[0]}' took no part in making the clusters that are to be used.")
    kept = [index for index, site in enumerate(earlier.sites) if site in sites]
    fields = earlier.model_dump(include=set(JobRequest.model_fields)) | {
        "tables": {site: earlier.tables[site] for site in sites},
        "alpha": [[earlier.alpha[i][j] for j in kept] for i in kept],
        "assign": earlier.assign or earlier.job,
        "stability": 0,
        "share_labels": False,
        "describing": (),
    }
    return _with_describing(JobRequest.checked(**fields | changes), describing or {})
