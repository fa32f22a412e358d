"""The demo: a real data set, a real coordinator and three agent processes."""

from pathlib import Path
from tempfile import TemporaryDirectory

from clearradius.cli import terminal
from clearradius.datasets import demo_diagnoses, write_demo_tables
from clearradius.request import build_request
from clearradius.simulation import Simulation
from clearradius.simulation_http import federation_for, run_on


def run_demo(out: Path) -> None:
    with TemporaryDirectory(prefix="clearradius-") as folder, terminal.progress() as progress:
        files = write_demo_tables(Path(folder))
        request = build_request(dict.fromkeys(files, "main"), purpose="Demo", clusters=2)
        simulation = Simulation(request, files, out, progress=progress)
        with federation_for(simulation) as federation:
            together = run_on(federation, simulation).result
            progress("Clustering the target's columns alone, for comparison")
            federation.run(build_request({request.target: "main"}, purpose="Demo", clusters=2))
            alone = federation.result(request.target)
    assert together is not None

    from clearradius.cli.outcome import fuzzy_line
    from clearradius_site.methods.comparing import accuracy, adjusted_rand
    from clearradius_site.outputs.write import REPORT

    truth = demo_diagnoses()
    terminal.say(
        f"Three sites hold ten columns each about {len(truth)} breast tumours (WDBC). "
        "None was given the diagnoses."
    )
    terminal.say("The target holds only the measurements' standard errors, the weakest ten.")
    terminal.say()
    terminal.table(
        [f"Target '{request.target}'", "ARI with the diagnoses", "Accuracy"],
        [
            [name, f"{adjusted_rand(truth, labels):.2f}", f"{accuracy(truth, labels):.1%}"]
            for name, labels in (("alone", alone.labels), ("together", together.labels))
        ],
    )
    terminal.say()
    terminal.say(fuzzy_line(together))
    terminal.say(f"Open {out / REPORT} for the report.")
