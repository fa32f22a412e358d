"""The demo: a real data set, a real coordinator and three agent processes."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.metrics import adjusted_rand_score

from clearradius.demo.datasets import CULTIVARS, demo_cultivars, write_demo_tables
from clearradius.request import build_request
from clearradius.simulation.http import files_over_http
from clearradius.simulation.runner import plan_simulation, result_of, run_and_write, run_job
from clearradius.simulation.transport import ShowProgress
from clearradius_shared.api import DEFAULT_TABLE
from clearradius_site.jobs.result import Result
from clearradius_site.methods.comparing import accuracy


@dataclass(frozen=True)
class Scored:
    """A result, and how well it matches the cultivars that no site was given."""

    result: Result
    adjusted_rand: float
    accuracy: float


def run_demo(out: Path, show: ShowProgress) -> tuple[Scored, Scored]:
    """Cluster the wines at the target alone and with its partners, and write the second."""
    with TemporaryDirectory(prefix="clearradius-") as folder:
        files = write_demo_tables(Path(folder))
        simulation = plan_simulation(list(files.values()), out, clusters=CULTIVARS)
        target = {simulation.request.target: DEFAULT_TABLE}
        with files_over_http(simulation, show) as transport:
            together = run_and_write(simulation, transport, show)
            show("Clustering the target's columns alone, for comparison")
            request = build_request(target, purpose="Comparison", clusters=CULTIVARS)
            alone = run_job(transport, request)
    return _scored(result_of(alone)), _scored(result_of(together))


def _scored(result: Result) -> Scored:
    truth = demo_cultivars()
    return Scored(result, adjusted_rand_score(truth, result.labels), accuracy(truth, result.labels))
