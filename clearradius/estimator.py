"""The scikit-learn interface."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from clearradius.dataframes import align
from clearradius.request import assignment_request, build_request
from clearradius.simulation.memory import tables_in_memory
from clearradius.simulation.model import FittedSite
from clearradius.simulation.runner import fitted_sites, result_of, run_job
from clearradius_shared.errors import InputError
from clearradius_site.jobs.result import TIERS, Result
from clearradius_site.numerics.blocks import map_blocks, spans
from clearradius_site.summarise.ids import Ordered, given_order
from clearradius_site.summary.summary import Scale
from clearradius_site.tables import Table, table_from_data


class CollaborativeClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Cluster records whose columns are spread over several tables, one per site.

    The sites run the real protocol in memory. DataFrames are matched by the IDs in their indexes,
    and other tables by position. A row without any value means that the site lacks that record. A
    list of one table is plain clustering.

    Parameters
    ----------
    n_clusters : int, a range of them, or "auto"
    method : "joint" or "classic"
    alpha : a number, one weight per table, or a matrix; None is 1 (joint) or 0.25 (classic)
    target : the index of the table whose site gets the result
    exact : turn off grouping and rounding
    refine : sharpen fuzzy records by the clear radius
    max_rounds, tol : when to stop; `tol=0` runs exactly `max_rounds` rounds
    n_init : the number of starts, or "auto"
    random_state : an int, a NumPy generator, or None for a fresh seed
    delta : records are clear above 1 - delta and fuzzy below 0.5 + delta; a pair sets them apart
    scale : "auto", or "none" to keep the columns' own units
    stability : the number of subsample refits
    keep_unrelated : keep a partner whose records seem unrelated to the target's

    Attributes
    ----------
    labels_ : each record's cluster, from 0, largest cluster first
    memberships_ : records × clusters, after refinement
    tiers_ : "clear", "sub-clear" or "fuzzy" per record
    radii_ : the clear radii
    distinct_ : whether the clusters are distinct groups, rather than slices of one population
    n_clusters_, n_rounds_, converged_
    result_ : everything else, including `unrefined()` and `findings`
    """

    result_: Result
    _sites: dict[str, FittedSite]

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = 3,
        *,
        method: str = "joint",
        alpha: Any = None,
        target: int = 0,
        exact: bool = False,
        refine: bool = True,
        max_rounds: int = 100,
        tol: float = 1e-4,
        n_init: int | str = "auto",
        random_state: Any = 0,
        delta: float | tuple[float, float] = 0.15,
        scale: Scale = "auto",
        stability: int = 0,
        keep_unrelated: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.alpha = alpha
        self.target = target
        self.exact = exact
        self.refine = refine
        self.max_rounds = max_rounds
        self.tol = tol
        self.n_init = n_init
        self.random_state = random_state
        self.delta = delta
        self.scale = scale
        self.stability = stability
        self.keep_unrelated = keep_unrelated

    def fit(self, X: Sequence[Any], y: None = None) -> Self:
        """`X` is a list of arrays or DataFrames with the same records in the same order."""
        given = _by_site(X)
        sites = list(given)
        if not isinstance(self.target, Integral) or not 0 <= self.target < len(sites):
            raise InputError(f"target must be the index of a table in X, not {self.target!r}.")
        if self.scale not in ("auto", "none"):
            raise InputError(f"scale must be 'auto' or 'none', not {self.scale!r}.")
        request = build_request(
            dict.fromkeys(sites, "main"),
            purpose="estimator",
            clusters=self.n_clusters,
            target=sites[self.target],
            method=self.method,
            alpha=self.alpha,
            delta=self.delta,
            exact=self.exact,
            refine=self.refine,
            max_rounds=self.max_rounds,
            tol=self.tol,
            starts=None if self.n_init == "auto" else self.n_init,
            seed=self._seed(),
            stability=self.stability,
            keep_unrelated=self.keep_unrelated,
        )
        given = align(given, request.target)
        tables = {
            site: table_from_data(data, name=f"X[{index}]")
            for index, (site, data) in enumerate(given.items())
        }
        order = _content_order(tables, request.target)
        transport = tables_in_memory(request, tables, self.scale, order=order)
        job = run_job(transport, request)
        self._sites = fitted_sites(transport, job)
        self.result_ = result = result_of(job)
        self.labels_ = result.labels.astype(np.int64)
        self.memberships_ = result.memberships
        self.radii_ = np.array(result.findings.radii)
        self.n_clusters_ = result.findings.clusters
        verdict = result.findings.verdict
        self.distinct_ = verdict is not None and verdict.distinct
        self.n_rounds_ = result.findings.rounds
        self.converged_ = result.findings.stopped == "converged"
        return self

    @property
    def tiers_(self) -> NDArray[np.str_]:
        return np.array(TIERS)[self.result_.tiers]

    def assign(self, X: Sequence[Any]) -> Result:
        """Place new records in the fitted clusters. A partner's table may be None.

        The result has `labels`, `memberships`, and `far` for records far from every cluster.
        """
        check_is_fitted(self)
        given = _by_site(X)
        if len(given) != len(self._sites):
            raise InputError(f"X must hold {len(self._sites)} tables; use None for a missing one.")
        plan = self.result_.findings.plan
        if given[plan.target] is None:
            raise InputError(f"The target's table, {plan.target}, cannot be None.")
        given = align({site: data for site, data in given.items() if data is not None}, plan.target)
        tables = {
            site: table_from_data(data, name=site, encoding=self._sites[site].encoding)
            for site, data in given.items()
        }
        order = _content_order(tables, plan.target)
        tables = {
            s: table for s, table in tables.items() if s == plan.target or table.present.any()
        }
        request = assignment_request(plan, list(tables))
        transport = tables_in_memory(request, tables, order=order, earlier=self._sites)
        return result_of(run_job(transport, request))

    def predict(self, X: Sequence[Any]) -> NDArray[np.int64]:
        return self.assign(X).labels.astype(np.int64)

    def predict_proba(self, X: Sequence[Any]) -> NDArray[np.floating[Any]]:
        """Memberships of new records. Refined ones are sharpened, so are not probabilities."""
        return self.assign(X).memberships

    def _seed(self) -> Any:
        state = self.random_state
        if isinstance(state, np.random.RandomState):
            return state.randint(2**31)
        if state is None or isinstance(state, np.random.Generator):
            return int(np.random.default_rng(state).integers(2**32))
        return state


def _by_site(tables: Sequence[Any]) -> dict[str, Any]:
    if len(getattr(tables, "shape", ())) == 2:  # a lone table, as a Pipeline passes it
        tables = [tables]
    if not isinstance(tables, list | tuple) or not tables:
        raise InputError(f"X must be a list of tables, one per site, not {tables!r:.60}.")
    digits = len(str(len(tables) - 1))  # so that name order is list order
    return {f"X[{index:0{digits}}]": table for index, table in enumerate(tables)}


def _content_order(tables: Mapping[str, Table], target: str) -> Ordered:
    """An order that follows the rows' values, so that the order they came in changes nothing."""
    counts = {len(table.values) for table in tables.values()}
    if len(counts) > 1:
        found = ", ".join(f"{table.name} has {len(table.values)}" for table in tables.values())
        raise InputError(f"Rows are matched by position, so the tables need as many each: {found}.")
    keys = _projection(tables[target])
    rows = np.argsort(keys)
    if len(tables) > 1 and not np.diff(keys[rows]).all():
        others = [_projection(table) for site, table in tables.items() if site != target]
        rows = np.lexsort([*others, keys])
    return given_order(rows)


def _projection(table: Table) -> NDArray[np.float64]:
    """A number per row that differs between rows that do."""
    records, width = table.values.shape
    ranges = np.array([each.most - each.least for each in table.encoding.features])
    scales = np.where(ranges > 0, ranges / table.encoding.units, 1)
    direction = np.random.default_rng(0).uniform(1, 2, width) / scales
    parts = map_blocks(
        lambda span: np.einsum("rc,c->r", table.rows(span), direction), spans(records, width)
    )
    return np.concatenate(list(parts))
