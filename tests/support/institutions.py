"""A deployment that is set up and run by the documented commands alone."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from support.command import COMMAND, clearradius
from support.owners import eventually
from support.servers import listening

MANUAL = Path(__file__).parents[2] / "docs" / "deploy.md"
PURPOSE = "Sepsis subtypes"
SITES = ("clinic", "lab")


def documented(text):
    """The manual's one code block that holds `text`."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)
    (block,) = [block for block in blocks if text in block]
    return block


def side_by_side(work, names=SITES):
    with ThreadPoolExecutor() as pool:
        return dict(zip(names, pool.map(work, names), strict=True))


class Institutions(ExitStack):
    """A coordinator on `port`, the analyst `ada`, the target `clinic` and its partner `lab`."""

    def __init__(self, folder, port):
        super().__init__()
        self.folder, self._port, self._serving = folder, port, {}
        self.callback(lambda: self.stop(*self._serving))

    def state(self, party):
        return self.folder / party

    def run(self, party, *arguments, **options):
        return clearradius(*self._arguments(party, *arguments), **options)

    def serve(self, *parties):
        for party in parties:
            with (self.folder / f"{party}.log").open("a") as log:
                command = [*COMMAND, *self._arguments(party, "serve")]
                self._serving[party] = subprocess.Popen(command, stderr=log)
        eventually(lambda: listening(self._port))

    def stop(self, *parties):
        processes = [self._serving.pop(party) for party in parties]
        for process in processes:
            process.terminate()
        assert [process.wait(30) for process in processes] == [0] * len(parties)

    def invite(self, name):
        role = "site" if name in SITES else "analyst"
        return self.run("coordinator", "invite", name, "--role", role).stdout.strip()

    def enrol(self, tables, *route):
        """`route` holds the options that every member gives to `join`."""

        def join(name):
            table = ["--table", tables[name]] if name in SITES else []
            return self.run(name, "join", self.invite(name), *table, *route).stdout

        def consent(name):
            (other,) = set(SITES) - {name}
            self.run(name, "pin", other, re.search(r"Fingerprint: (\w+)", joined[other])[1])
            self.run(name, "accept", "--analyst", "ada", "--target", "clinic")
            self.run(name, "approve", PURPOSE)

        joined = side_by_side(join, (*SITES, "ada"))
        side_by_side(consent)
        self.serve(*SITES)

    def submit(self, *options, **expected):
        sites = ["--site", "clinic", "--site", "lab", "--purpose", PURPOSE]
        return self.run("ada", "submit", *sites, *options, **expected)

    def cluster(self, *options):
        """Run a job to its end and return its ID."""
        return self.submit("--clusters", 3, "--watch", *options).stdout.split()[0]

    def results(self, job, site="clinic"):
        """The folder of a job's files at a site."""
        return self.state(site) / "results" / job

    def _arguments(self, party, *arguments):
        group = {"coordinator": "coordinator", "ada": "job"}.get(party, "site")
        return [group, *arguments, "--state", self.state(party)]
