"""The manual's commands, run as written."""

import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, chdir
from pathlib import Path

import pandas as pd
import pytest
import typer.main
from typer.testing import CliRunner

from clearradius.cli import app
from support.blobs import blobs, write_sites
from support.command import COMMAND, ENVIRONMENT, clearradius

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SITES = ("clinic", "lab", "imaging")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(*scripts):
    """The arguments of each clearradius command."""
    lines = map(str.strip, "".join(scripts).replace("\\\n", " ").splitlines())
    ours = (line for line in lines if line.startswith(("clearradius ", "./run ")))
    arguments = (shlex.split(line, comments=True)[1:] for line in ours)
    return [each for each in arguments if each[0] not in ("test", "bench", "tool")]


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
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / name if name else page
        assert linked.exists(), name
        assert not anchor or anchor in anchors(linked), f"{name}#{anchor}"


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


def test_four_sites_reach_a_result_in_twenty_commands_and_then_assign_a_record(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    operator, join, propose, approve, submit, results = (
        commands(block) for block in blocks(ROOT / "docs" / "deploy.md", "sh")[:6]
    )
    (update,) = [each for each in blocks(ROOT / "docs" / "site.md", "sh") if "q2.csv" in each]
    sites, typed = (*SITES, "biobank"), []
    for party in ("operator", "ada", *sites):
        (tmp_path / party).mkdir()
    tables = blobs(200, widths=(2, 3, 2, 2))[0]
    for name, rows in (("patients.csv", slice(0, 199)), ("patients-q2.csv", slice(None))):
        files = write_sites(tmp_path, tables, dict.fromkeys(range(4), rows))
        for site, file in zip(sites, files, strict=True):
            file.rename(tmp_path / site / name)

    def run(party, script, **words):
        """Each party has a home folder of its own, so the default state folders are used."""
        home, printed = tmp_path / party, ""
        for arguments in script:
            typed.append(party)
            arguments = [words.get(word, word) for word in arguments]
            if arguments[-1] == "serve":
                where = {"cwd": home, "env": ENVIRONMENT | {"HOME": str(home)}}
                service = subprocess.Popen(
                    [*COMMAND, *arguments], stderr=subprocess.DEVNULL, **where
                )
                stack.callback(stack.enter_context(service).terminate)
            else:
                with chdir(home):
                    done = CliRunner().invoke(app, arguments, env={"HOME": str(home)})
                assert done.exit_code == 0, done.exception
                printed += done.stdout
        return printed.split()

    with ExitStack() as stack:
        url = {"https://coordinator.example.org:8443": f"https://localhost:{port}"}
        invites = dict(zip((*sites, "ada"), run("operator", operator, **url)[-5:], strict=True))
        wait_for(port)
        for site in sites:
            run(site, join, INVITE=invites[site])
        code = run("ada", propose, INVITE=invites["ada"])[-1]
        for site in sites:
            run(site, approve, CODE=code)
        job = run("ada", submit)[0]
        run("clinic", results)
        assert len(typed) <= 20 and typed.count("lab") == 3
        fitted = pd.read_csv(tmp_path / "clinic" / "out" / "memberships.csv")
        for site in sites:
            run(site, commands(update))
        run("ada", [["job", "submit", "--assign", job, "--watch"]])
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
