"""A whole job on tables that are already in this process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from clearradius import diagnosis
from clearradius.fitted import FittedSite
from clearradius.memory import Member, run_in_memory
from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_shared.plan import JobRequest
from clearradius_site.jobs.result import Result
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.outputs.conclude import conclude
from clearradius_site.summarise.build import summarise
from clearradius_site.summarise.ids import Ordered
from clearradius_site.summary.summary import Scale
from clearradius_site.tables import Table


@dataclass(frozen=True)
class Finished:
    linked: dict[str, int]
    result: Result | None = None
    """None when the job only linked."""
    sites: dict[str, FittedSite] | None = None


def prepare(
    request: JobRequest, site: str, table: Table, scale: Scale, order: Ordered | None = None
) -> Member:
    if site == request.target and not request.link_only:
        diagnosis.check_enough_records(table, request.clusters[0])
    group_size = MIN_GROUP_SIZE if request.partners and not request.exact else 1
    methods = (request.method,)
    return Member(
        summarise(table, scale=scale, group_size=group_size, methods=methods, order=order)
    )


@single_threaded_blas()
def run_locally(
    request: JobRequest,
    tables: Mapping[str, Table],
    members: Mapping[str, Member],
    on_step: Callable[[int], None] = lambda step: None,
) -> Finished:
    target = request.target
    diagnosis.check_clusterable(request, tables)
    machines = run_in_memory(request, members, on_step)
    outcomes = {site: machine.outcome for site, machine in machines.items() if machine.outcome}
    if not outcomes:
        return Finished(machines[target].linked)
    result, model = conclude(outcomes[target], members[target].summary, tables[target])
    sites = {}
    for site, table in tables.items():
        fitted = outcomes[site].clustering
        own = replace(model, space=fitted.seat.view.fingerprint, model=fitted.verdict.fit.model)
        sites[site] = FittedSite.of(table, members[site].summary, own)
    return Finished(machines[target].linked, result, sites)
