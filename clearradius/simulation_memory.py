"""`simulate` in one process."""

from pathlib import Path
from tempfile import TemporaryDirectory

from clearradius.diagnosis import naming_respelled_ids
from clearradius.local_job import Finished, prepare, run_locally
from clearradius.memory import Member, side_by_side
from clearradius.simulation import Simulation
from clearradius_site.numerics.compiled import announce_compiling
from clearradius_site.tables import Table, read_table


def simulate_in_memory(simulation: Simulation) -> Finished:
    request, earlier = simulation.request, simulation.earlier

    def load(site: str) -> tuple[Table, Member]:
        folder = Path(scratch, str(request.sites.index(site)))
        folder.mkdir()
        table = read_table(
            simulation.files[site],
            id_column=simulation.id_column,
            encoding=earlier[site].encoding if earlier else None,
            scratch=folder,
        )
        if earlier:
            return table, earlier[site].member(table)
        return table, prepare(request, site, table, simulation.scale)

    simulation.check_out()
    with (
        TemporaryDirectory(prefix="clearradius-", ignore_cleanup_errors=True) as scratch,
        announce_compiling(simulation.progress),
    ):
        simulation.progress("Reading and summarising the tables")
        loaded = dict(zip(simulation.files, side_by_side(load, simulation.files), strict=True))
        tables = {site: table for site, (table, _) in loaded.items()}
        members = {site: member for site, (_, member) in loaded.items()}
        with naming_respelled_ids(tables, request.target):
            finished = run_locally(request, tables, members, simulation.on_step)
        simulation.write(finished, tables)
    return finished
