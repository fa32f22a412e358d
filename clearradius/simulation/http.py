"""The transport that runs a real coordinator and one agent process per site."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clearradius.simulation.loopback import Federation, loopback
from clearradius.simulation.transport import FinishedJob, PreparedSite, ShowProgress, Simulation
from clearradius_shared.api import JobStatus
from clearradius_shared.plan import JobRequest, Linking
from clearradius_shared.progress import OnProgress


class HttpTransport:
    def __init__(self, federation: Federation, names: list[str]) -> None:
        self._federation = federation
        copies = {name: federation.prepared(name) for name in names}
        self.sites = {name: PreparedSite(copy.table, copy.summary) for name, copy in copies.items()}

    def run(self, request: JobRequest, on_progress: OnProgress) -> FinishedJob:
        def on_status(status: JobStatus) -> None:
            if status.progress:
                on_progress(status.progress)

        federation = self._federation
        status = federation.run(request, on_status)
        if isinstance(request.kind, Linking):
            listed = len(self.sites[request.target].summary.rows)
            linked = {name: status.sites[name].linked or 0 for name in request.partners}
            return FinishedJob({request.target: listed, **linked})
        result = federation.result(request.target)
        models = {name: federation.model(name) for name in request.clustering_sites}
        return FinishedJob(result.findings.linked, result, models)


@contextmanager
def files_over_http(
    simulation: Simulation, show: ShowProgress, state: Path | None = None
) -> Iterator[HttpTransport]:
    """Start a coordinator and the agents. Their folders are kept in `state`, if it is given."""
    show("Starting the coordinator and the sites")
    with loopback(
        simulation.files,
        id_column=simulation.id_column,
        scale=simulation.scale,
        state=state,
        on_notice=show,
        methods=(simulation.request.method,),
        # The runner writes the result once, with every site's columns in it.
        write_files=None if state else (),
        earlier=simulation.earlier,
    ) as federation:
        yield HttpTransport(federation, list(simulation.files))
