"""The transport that keeps every site in this process."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from clearradius.simulation import checks
from clearradius.simulation.driver import for_each_site, run_machines
from clearradius.simulation.model import FittedSite
from clearradius.simulation.transport import FinishedJob, PreparedSite, ShowProgress, Simulation
from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_shared.plan import Fitting, JobRequest
from clearradius_shared.progress import OnProgress
from clearradius_site.numerics.compiled import announce_compiling
from clearradius_site.outputs.conclude import conclude, partner_model
from clearradius_site.summarise.build import start_summary, summarise
from clearradius_site.summarise.carry import as_newcomers
from clearradius_site.summarise.ids import Ordered
from clearradius_site.summarise.match_keys import match_keys
from clearradius_site.summarise.transfer import for_describing
from clearradius_site.summary.summary import Scale
from clearradius_site.tables import Table, read_table


@dataclass(frozen=True)
class MemoryTransport:
    sites: Mapping[str, PreparedSite]
    earlier: Mapping[str, FittedSite]

    def run(self, request: JobRequest, on_progress: OnProgress) -> FinishedJob:
        machines = run_machines(
            request,
            {name: site.summary for name, site in self.sites.items()},
            keys={name: match_keys(site.table, site.summary) for name, site in self.sites.items()},
            models={name: site.model for name, site in self.earlier.items()},
            on_progress=on_progress,
        )
        linked = machines[request.target].linked
        outcomes = {name: each.outcome for name, each in machines.items() if each.outcome}
        if not outcomes:
            return FinishedJob(linked)
        target = self.sites[request.target]
        result, model = conclude(outcomes[request.target], target.summary, target.table)
        partners = (name for name in request.clustering_sites if name != request.target)
        models = {name: partner_model(outcomes[name], model) for name in partners}
        return FinishedJob(linked, result, {request.target: model, **models})


@contextmanager
def files_in_memory(simulation: Simulation, show: ShowProgress) -> Iterator[MemoryTransport]:
    """Read and summarise a simulation's files. Large tables stay on disk while this is open."""

    def load(name: str) -> PreparedSite:
        earlier = simulation.earlier.get(name)
        table = read_table(
            simulation.files[name],
            id_column=simulation.id_column,
            encoding=earlier.encoding if earlier else None,
            scratch=Path(mkdtemp(dir=scratch)),
        )
        return prepare(simulation.request, name, table, simulation.scale, earlier=earlier)

    with (
        TemporaryDirectory(prefix="clearradius-", ignore_cleanup_errors=True) as scratch,
        announce_compiling(show),
    ):
        show("Reading and summarising the tables")
        yield MemoryTransport(for_each_site(load, simulation.files), simulation.earlier)


def tables_in_memory(
    request: JobRequest,
    tables: Mapping[str, Table],
    scale: Scale = "auto",
    *,
    order: Ordered | None = None,
    earlier: Mapping[str, FittedSite] | None = None,
) -> MemoryTransport:
    """Summarise tables that are already read. Tables without IDs need an `order` of their rows."""
    fitted = earlier or {}

    def load(name: str) -> PreparedSite:
        return prepare(request, name, tables[name], scale, order=order, earlier=fitted.get(name))

    return MemoryTransport(for_each_site(load, tables), fitted)


def prepare(
    request: JobRequest,
    name: str,
    table: Table,
    scale: Scale,
    *,
    order: Ordered | None = None,
    earlier: FittedSite | None = None,
) -> PreparedSite:
    """Summarise one site's table as its agent would for this request."""
    if name in request.describing:
        return PreparedSite(
            table, for_describing(start_summary(table, scale, MIN_GROUP_SIZE, order))
        )
    table.require_features()
    if earlier:
        return PreparedSite(table, as_newcomers(table, earlier.summary, order))
    if name == request.target and isinstance(request.kind, Fitting):
        checks.check_enough_records(table, request.clusters[0])
    group_size = MIN_GROUP_SIZE if request.partners and not request.exact else 1
    methods = (request.method,)
    summary = summarise(table, scale=scale, group_size=group_size, methods=methods, order=order)
    return PreparedSite(table, summary)
