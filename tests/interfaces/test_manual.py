"""The manual's commands, run as written."""

import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
import typer.main

from clearradius.cli import app
from support.blobs import blobs, write_sites
from support.command import COMMAND, ENVIRONMENT, clearradius

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SITES = ("clinic", "lab", "imaging")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(*scripts):
    """The arguments of each clearradius command."""
    lines = "".join(scripts).replace("\\\n", " ").splitlines()
    words = (shlex.split(line, comments=True) for line in lines if line.strip())
    return [
        rest
        for first, *rest in words
        if first in ("clearradius", "./run") and rest[0] not in ("test", "bench", "tool")
    ]


def write_named(folder, rows):
    files = write_sites(folder, blobs(200)[0], dict.fromkeys(range(3), rows))
    return [file.rename(folder / f"{site}.csv") for site, file in zip(SITES, files, strict=True)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_exists_and_every_link_leads_somewhere(page):
    for arguments in commands(*blocks(page, "sh")):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        options = {name for each in command.params for name in each.opts + each.secondary_opts}
        assert {word for word in arguments if word.startswith("--")} <= options
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link


def test_three_files_become_a_report_and_new_records_are_assigned(tmp_path):
    write_named(tmp_path, slice(0, 150))
    write_named(tmp_path / "next", slice(150, None))
    pages = ROOT / "README.md", ROOT / "docs" / "simulate.md"
    for page in pages:
        for arguments in commands(*blocks(page, "sh")):
            if arguments[0] == "simulate":
                clearradius(*arguments, cwd=tmp_path)
        assert "3 clusters" in (tmp_path / "result" / "report.html").read_text()
    assert len(pd.read_csv(tmp_path / "assigned" / "memberships.csv")) == 50
    script = "".join(block for page in pages for block in blocks(page, "python"))
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True, capture_output=True)


def test_a_deployment_from_nothing_to_an_assigned_record(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (init, invite, join), owner, (enrol, submit, results) = (
        commands(block) for block in blocks(ROOT / "docs" / "deploy.md", "sh")[:3]
    )
    (update,) = [each for each in blocks(ROOT / "docs" / "site.md", "sh") if "q2.csv" in each]
    sites = SITES[:2]
    for party in ("operator", "ada", *sites):
        (tmp_path / party).mkdir()
    for name, rows in (("patients.csv", slice(0, 199)), ("patients-q2.csv", slice(None))):
        for site, file in zip(sites, write_named(tmp_path, rows), strict=False):
            file.rename(tmp_path / site / name)

    def run(party, arguments, **words):
        """Each party has a home folder of its own, so the default state folders are used."""
        arguments = [words.get(word, word) for word in arguments]
        home = {"cwd": tmp_path / party, "env": ENVIRONMENT | {"HOME": str(tmp_path / party)}}
        if arguments[-1] != "serve":
            return clearradius(*arguments, **home).stdout
        service = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL, **home)
        stack.enter_context(service)
        return stack.callback(service.terminate)

    with ExitStack() as stack:
        run("operator", [*init[:-1], f"https://localhost:{port}", "--host", "127.0.0.1"])
        run("operator", ["coordinator", "serve"])
        invites = {site: run("operator", invite, clinic=site).strip() for site in sites}
        wait_for(port)
        printed = {site: run(site, join, INVITE=invites[site]) for site in sites}
        for site, other in (sites, sites[::-1]):
            fingerprint = re.search(r"Fingerprint: (\w+)", printed[other])[1]
            for arguments in owner:
                run(site, arguments, FINGERPRINT=fingerprint, clinic=other)
        analyst = run("operator", [*invite, "--role", "analyst"], clinic="ada").strip()
        run("ada", enrol, INVITE=analyst)
        job = run("ada", submit).split()[0]
        run("clinic", results)
        fitted = pd.read_csv(tmp_path / "clinic" / "out" / "memberships.csv")
        for site in sites:
            for arguments in commands(update):
                run(site, arguments)
        run("ada", ["job", "submit", "--assign", job, "--watch"])
        run("clinic", results)
    assigned = pd.read_csv(tmp_path / "clinic" / "out" / "memberships.csv")
    assert assigned["cluster"].tolist() == [*fitted["cluster"], fitted["cluster"][199 % 3]]


def wait_for(port):
    for _ in range(600):
        with socket.socket() as client:
            if not client.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.1)
    pytest.fail("The coordinator did not start.")
