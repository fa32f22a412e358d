"""The speed figures of docs/performance.md, as its tables: ./run bench speed [SECTION...]

Without a section it runs all but the two that cap memory. A ratio is how many times faster we are
than the peer.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import capped
import federation
import fits
import jobs
import rounds

import study

SECTIONS = {
    "start": jobs.start_up,
    "study": study.rows,
    "network": federation.over_the_network,
    "sites": federation.by_number_of_sites,
    "files": jobs.from_files,
    "fits": lambda _: fits.rows(),
    "rounds": lambda _: rounds.rows(),
    "capped": capped.rows,
    "capped-jobs": capped.jobs_at_once,
}


def main(sections: list[str]) -> None:
    if not set(sections) <= SECTIONS.keys():
        raise SystemExit(f"The sections are: {', '.join(SECTIONS)}.")
    for section in sections or [name for name in SECTIONS if "capped" not in name]:
        start = perf_counter()
        with TemporaryDirectory() as folder:
            for number, row in enumerate(SECTIONS[section](Path(folder))):
                print("|", " | ".join(row), "|", flush=True)
                if not number:
                    print("|" + "---|" * len(row))
        print(f"({section} took {perf_counter() - start:.0f} s)\n")


if __name__ == "__main__":
    main(sys.argv[1:])
