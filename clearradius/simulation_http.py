"""`simulate` through a real coordinator and one agent process per site."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from clearradius.loopback import Earlier, Federation, loopback
from clearradius.simulation import Simulation

if TYPE_CHECKING:
    from clearradius.local_job import Finished


def simulate_over_http(simulation: Simulation, state: Path | None = None) -> "Finished":
    with federation_for(simulation, state) as federation:
        return run_on(federation, simulation)


def federation_for(
    simulation: Simulation, state: Path | None = None
) -> AbstractContextManager[Federation]:
    earlier = {
        name: Earlier(site.model.plan.job, site.encoding, site.summary, site.model)
        for name, site in (simulation.earlier or {}).items()
    }
    return loopback(
        simulation.files,
        id_column=simulation.id_column,
        scale=simulation.scale,
        state=state,
        say=simulation.progress,
        methods=(simulation.request.method,),
        # This process writes the result once, with every site's columns in it.
        write_files=None if state else (),
        earlier=earlier,
    )


def run_on(federation: Federation, simulation: Simulation) -> "Finished":
    from clearradius import diagnosis
    from clearradius.fitted import FittedSite
    from clearradius.local_job import Finished

    request = simulation.request
    simulation.check_out()
    copies = {site: federation.prepared(site) for site in request.tables}
    tables = {site: copy.table for site, copy in copies.items()}
    diagnosis.check_clusterable(request, tables)
    with diagnosis.naming_respelled_ids(tables, request.target):
        status = federation.run(request, lambda status: simulation.on_step(status.step))
    if request.link_only:
        counts = {site: status.sites[site].linked or 0 for site in request.partners}
        return Finished({request.target: len(tables[request.target].values)} | counts)
    result = federation.result(request.target)
    sites = {
        site: FittedSite.of(copy.table, copy.summary, federation.model(site))
        for site, copy in copies.items()
    }
    finished = Finished(result.findings.linked, result, sites)
    simulation.write(finished, tables)
    return finished
