"""What `demo` prints when it is done."""

from pathlib import Path

from clearradius.cli.result_views import fuzzy_line
from clearradius.cli.terminal import say, table
from clearradius.demo.paper import Experiments
from clearradius.demo.wines import Scored
from clearradius_site.outputs.report.wording import verdict
from clearradius_site.outputs.write import REPORT

_TITLES = {
    "ninety_points": "90 points, three sites, α = 0.2 "
    "(what follows uses draw {draw}, the median in gain)",
    "table_1": "Memberships of the fuzzy points",
    "equal_alpha": "Equal α",
    "unequal_alpha": "Unequal α summing to 0.8",
    "iris": "Iris, petals onto sepals",
}


def show_demo(alone: Scored, together: Scored, out: Path) -> None:
    result = together.result
    say(
        f"Three laboratories hold different measurements of {len(result.labels)} wines. "
        "None was told the cultivars."
    )
    say("The target holds only acidity and minerals, which tell them apart least.")
    say()
    table(
        [f"Target '{result.findings.site}'", "ARI with the cultivars", "Accuracy"],
        [
            [name, f"{scored.adjusted_rand:.2f}", f"{scored.accuracy:.1%}"]
            for name, scored in (("alone", alone), ("together", together))
        ],
    )
    say()
    say(verdict(result.findings))
    say(fuzzy_line(result))
    say(f"Open {out / REPORT} for the report.")


def show_experiments(experiments: Experiments) -> None:
    for name, title in _TITLES.items():
        say(title.format(draw=experiments.draw))
        table(experiments.tables[name].columns, experiments.tables[name].rows())
        say()
    _, before, after = experiments.tables["time_per_round"].median().row(0)
    say(
        f"Time per round, median: {before:.2f} ms without the clear radius, {after:.2f} ms with it."
    )
