"""The scikit-learn interface."""

import logging
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import silhouette_score
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from clearradius.estimator_input import by_site, content_order, read_tables
from clearradius.notebook import NotebookResult
from clearradius.request import assignment_request, build_request
from clearradius.simulation.memory import MemoryTransport, tables_in_memory
from clearradius.simulation.model import FittedSite
from clearradius.simulation.runner import fitted_sites, result_of, run_job
from clearradius.simulation.transport import PreparedSite
from clearradius_shared.api import DEFAULT_TABLE
from clearradius_shared.errors import InputError
from clearradius_shared.methods import DEFAULT_METHOD, MethodName
from clearradius_shared.plan import JobRequest
from clearradius_site.jobs.result import Result
from clearradius_site.methods.tiers import TIERS
from clearradius_site.outputs.warnings import warnings
from clearradius_site.summarise.passes import place_all
from clearradius_site.summary.summary import Scale

log = logging.getLogger(__name__)
# A silhouette compares every pair of records, so it is taken on a sample.
_SCORED_RECORDS = 3000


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
    warnings_ : what to check before trusting the result, such as a partner that was left out
    n_features_in_ : the number of columns in all the tables together
    result_ : everything else, including `unrefined()` and `findings`
    """

    result_: NotebookResult
    _sites: dict[str, FittedSite]

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = 3,
        *,
        method: str = DEFAULT_METHOD,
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

    def fit(self, X: Any, y: None = None) -> Self:
        """Cluster the records of `X`, a list with one array or DataFrame per site."""
        given = by_site(X, least_records=2)
        request = self._request(list(given))
        tables = read_tables(given, request.target)
        order = content_order(tables, request.target)
        transport = tables_in_memory(request, tables, self.scale, order=order)
        job = run_job(transport, request)
        self._sites = fitted_sites(transport, job)
        self.result_ = result = NotebookResult(**vars(result_of(job)))
        findings = result.findings
        self.labels_ = result.labels.astype(np.int64)
        self.memberships_ = result.memberships
        self.radii_ = np.array(findings.radii)
        self.distinct_ = findings.verdict is not None and findings.verdict.distinct
        self.n_clusters_ = findings.clusters
        self.n_rounds_ = findings.rounds
        self.converged_ = findings.stopped == "converged"
        self.n_features_in_ = sum(len(table.encoding.columns) for table in tables.values())
        self.warnings_ = warnings(result)
        for site, check in findings.link_checks.items():
            if check.left_out:
                log.warning("%s was left out: its records bear no relation to the target's.", site)
        return self

    @property
    def tiers_(self) -> NDArray[np.str_]:
        return np.array(TIERS)[self.result_.tiers]

    def assign(self, X: Any) -> Result:
        """Place new records in the fitted clusters. A partner's table may be None.

        The result has `labels`, `memberships`, and `far` for records far from every cluster.
        """
        return NotebookResult(**vars(result_of(run_job(*self._assignment(X)))))

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return the cluster of each new record."""
        return self.assign(X).labels.astype(np.int64)

    def predict_proba(self, X: Any) -> NDArray[np.floating[Any]]:
        """Return the memberships of each new record."""
        return self.assign(X).memberships

    def score(self, X: Any, y: None = None) -> float:
        """Return the mean silhouette of the records of `X` in their predicted clusters.

        It lies between -1 and 1, and higher is better. Distances span every table, in coordinates
        that do not depend on `n_clusters`, so scores can be compared across it.
        """
        transport, request = self._assignment(X)
        labels = result_of(run_job(transport, request)).labels
        rows = np.random.default_rng(0).permutation(len(labels))[:_SCORED_RECORDS]
        if not 1 < len(np.unique(labels[rows])) < len(rows):
            return 0.0  # The silhouette is 0 by convention where it has nothing to compare.
        points = [_coordinates(site, request.method, rows) for site in transport.sites.values()]
        return float(silhouette_score(np.hstack(points), labels[rows]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _repr_html_(self) -> str:
        """Show scikit-learn's diagram of the parameters and, once fitted, the findings."""
        findings = self.result_._repr_html_() if hasattr(self, "result_") else ""
        return f"{estimator_html_repr(self)}{findings}"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _request(self, sites: Sequence[str]) -> JobRequest:
        if not isinstance(self.target, Integral) or not 0 <= self.target < len(sites):
            raise InputError(f"target must be the index of a table in X, not {self.target!r}.")
        if self.scale not in ("auto", "none"):
            raise InputError(f"scale must be 'auto' or 'none', not {self.scale!r}.")
        return build_request(
            dict.fromkeys(sites, DEFAULT_TABLE),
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

    def _seed(self) -> Any:
        state = self.random_state
        if isinstance(state, np.random.RandomState):
            return state.randint(2**31)
        if state is None or isinstance(state, np.random.Generator):
            return int(np.random.default_rng(state).integers(2**32))
        return state

    def _assignment(self, X: Any) -> tuple[MemoryTransport, JobRequest]:
        """Prepare the sites and the request of a job that assigns the records of `X`."""
        check_is_fitted(self)
        plan, given = self.result_.findings.plan, by_site(X)
        if len(given) != len(self._sites):
            raise InputError(f"X must hold {len(self._sites)} tables; use None for a missing one.")
        if given[plan.target] is None:
            raise InputError(f"The target's table, {plan.target}, cannot be None.")
        if isinstance(X, np.ndarray) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        given = {site: data for site, data in given.items() if data is not None}
        encodings = {name: site.encoding for name, site in self._sites.items()}
        tables = {
            site: table
            for site, table in read_tables(given, plan.target, encodings).items()
            if site == plan.target or table.present.any()
        }
        request = assignment_request(plan, list(tables))
        order = content_order(tables, plan.target)
        return tables_in_memory(request, tables, order=order, earlier=self._sites), request


def _coordinates(site: PreparedSite, method: MethodName, rows: NDArray[np.intp]) -> NDArray[Any]:
    """Place some of a table's rows in the site's space. A row without values lies at the centre."""
    points = place_all(site.table, rows, site.summary.views[method].space)
    return np.where(site.table.present[rows, None], points, 0)
