"""Every speed figure, beside the peers': ./run bench speed [SECTION...]

Sections: rounds, fits, files, network, capped, start. A ratio is how many times faster we are.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import capped
import federation
import fits
import jobs
import rounds


def network(_: Path) -> Iterator[list[str]]:
    yield ["Over HTTP, with durable writes", "Figures"]
    for name, measure in {
        "A round, three sites": federation.round_time,
        "A job under added delay": federation.delayed_job,
        "One job, many sites": federation.many_sites,
        "Queued jobs": federation.queued_jobs,
    }.items():
        yield [name, ", ".join(f"{what}: {value:.3g}" for what, value in measure().items())]


SECTIONS = {
    "rounds": lambda _: rounds.rows(),
    "fits": lambda _: fits.rows(),
    "files": jobs.from_files,
    "network": network,
    "capped": capped.rows,
    "start": jobs.start_up,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        with TemporaryDirectory() as folder:
            for number, row in enumerate(SECTIONS[section](Path(folder))):
                print("|", " | ".join(row), "|", flush=True)
                if not number:
                    print("|" + "---|" * len(row))
        print()
