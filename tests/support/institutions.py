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
    """A coordinator on `port`, the analyst `ada`, and `sites`, of which `clinic` is the target."""

    def __init__(self, folder, port, sites=SITES, command=COMMAND):
        super().__init__()
        self.sites, self._command = sites, command
        self.folder, self._port, self._serving = folder, port, {}
        self.callback(lambda: self.stop(*self._serving))

    def state(self, party):
        return self.folder / party

    def run(self, party, *arguments, **options):
        return clearradius(*self._arguments(party, *arguments), command=self._command, **options)

    def serve(self, *parties):
        for party in parties:
            with (self.folder / f"{party}.log").open("a") as log:
                command = [*self._command, *self._arguments(party, "serve")]
                self._serving[party] = subprocess.Popen(command, stderr=log)
        eventually(lambda: listening(self._port))

    def stop(self, *parties):
        processes = [self._serving.pop(party) for party in parties]
        for process in processes:
            process.terminate()
        assert [process.wait(30) for process in processes] == [0] * len(parties)

    def invite(self, name):
        role = "site" if name in self.sites else "analyst"
        return self.run("coordinator", "invite", name, "--role", role).stdout.strip()

    def enrol(self, tables, *route):
        """`route` holds the options that every member gives to `join`."""

        def join(name):
            table = ["--table", tables[name]] if name in self.sites else []
            return self.run(name, "join", self.invite(name), *table, *route).stdout

        def consent(name):
            for other in set(self.sites) - {name}:
                self.run(name, "pin", other, re.search(r"Fingerprint: (\w+)", joined[other])[1])
            self.run(name, "accept", "--analyst", "ada", "--target", "clinic")
            self.run(name, "approve", PURPOSE)

        joined = side_by_side(join, (*self.sites, "ada"))
        side_by_side(consent, self.sites)
        self.serve(*self.sites)

    def submit(self, *options, **expected):
        sites = [word for site in self.sites for word in ("--site", site)]
        return self.run("ada", "submit", *sites, "--purpose", PURPOSE, *options, **expected)

    def cluster(self, *options):
        """Run a job to its end and return its ID."""
        return self.submit("--clusters", 3, "--watch", *options).stdout.split()[0]

    def results(self, job, site="clinic"):
        """The folder of a job's files at a site."""
        return self.state(site) / "results" / job

    def _arguments(self, party, *arguments):
        group = {"coordinator": "coordinator", "ada": "job"}.get(party, "site")
        return [group, *arguments, "--state", self.state(party)]
