"""The owner's commands, in the order of the manual."""

import json
import re
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from clearradius.cli import app
from clearradius.cli.site_check import run_checks
from clearradius_shared.errors import ClearRadiusError, Reason
from clearradius_site.tables import description_path
from support.owners import PURPOSE, eventually, write_table


def command(state, *words):
    arguments = ["site", *map(str, words), "--state", str(state)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_a_site_is_set_up_without_an_editor_and_serves_until_sigterm(pair, coordinator, tmp_path):
    state, source = tmp_path / "registry", write_table(tmp_path / "registry.csv", 2)
    invite = coordinator.invite("registry")
    joined = command(state, "join", invite, "--table", source)
    assert command(state, "join", invite, "--table", source) == joined
    fingerprint = re.search("Fingerprint: (.*)", joined)[1]
    assert "x: used as numbers" in command(state, "check")
    command(state, "pin", "clinic", pair.clinic.site.identity.public.fingerprint)
    command(state, "accept", "--analyst", pair.analyst.credential.name, "--target", "clinic")
    assert "90 records" in command(state, "approve", PURPOSE, "--max-jobs", "3")
    description_path(source).unlink()
    assert "Drafted" in command(state, "check")
    assert "version 1, approved" in command(state, "check")
    command(pair.clinic.site.folder, "pin", "registry", fingerprint)
    command(pair.clinic.site.folder, "approve", PURPOSE, "--partner", "registry")

    serve = [sys.executable, "-m", "clearradius", "site", "serve", "--state", state]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as agent:
        try:
            eventually(lambda: json.loads(agent.stderr.readline())["message"] == "Connected")
            command(state, "rotate")
            job = pair.run(partner="registry").plan.job
            eventually(lambda: "finished" in command(state, "status"))
            assert "Agent: running" in command(state, "status")
            command(state, "withdraw", PURPOSE)
            assert pair.run(partner="registry").failure.reason == Reason.STUDY
        finally:
            agent.send_signal(signal.SIGTERM)
        log = [json.loads(line) for line in agent.stderr]
    assert agent.returncode == 0
    assert log[-1]["message"] == "Stopped"
    assert any(line.get("job") == job for line in log)

    assert re.search("1 of 3 .* withdrawn", command(state, "status"))
    assert "entries verifies" in command(state, "ledger")
    entries = [
        json.loads(line) for line in command(state, "ledger", job[:8], "--json").splitlines()
    ]
    assert [entry["step"] for entry in entries] == list(range(len(entries)))
    assert "verifies" in command(state, "ledger", "--expect", entries[0]["hash"])
    assert "Results rewritten: 1" in command(state, "forget", "patient-007")
    command(state, "results", job[:6], "--out", tmp_path / "out")
    assert len((tmp_path / "out/memberships.csv").read_text().splitlines()) == 1 + 89


def test_mistakes_get_one_sentence(pair, coordinator, tmp_path):
    lab, nowhere = pair.lab.site.folder, tmp_path / "nowhere"
    for state, words, message in [
        (nowhere, ["status"], "holds no site"),
        (nowhere, ["join", "cr1.cut"], "not a whole invite"),
        (nowhere, ["join", coordinator.invite("x"), "--table", "no.csv"], "no file no.csv"),
        (lab, ["join", coordinator.invite("y"), "--table", pair.clinic.source], "already belongs"),
        (lab, ["approve", PURPOSE, "--partner", "stranger"], "Pin 'stranger' first"),
        (lab, ["approve", PURPOSE, "--until", "2020-01-01"], "has passed"),
        (lab, ["approve", PURPOSE, "--table", "other"], "no table named 'other'"),
        (lab, ["approve", "two\nlines"], "Invalid purpose"),
        (lab, ["withdraw", "Other"], "No study has"),
        (lab, ["table", "other"], "Give the file"),
        (lab, ["results"], "no result yet"),
        (lab, ["results", "abc"], "No job here"),
        (lab, ["forget", " "], "cannot be blank"),
    ]:
        with pytest.raises(ClearRadiusError, match=message):
            command(state, *words)
    assert not nowhere.exists()
    assert pair.run().failure is None


def test_check_reports_the_table_and_the_connection_when_both_fail(pair, coordinator, capsys):
    pair.lab.source.unlink()
    coordinator.stop()
    with pytest.raises(ClearRadiusError, match=r"lab\.csv"):
        run_checks(pair.lab.site, None)
    assert "Failed: Cannot reach the coordinator" in capsys.readouterr().out


def test_an_analysts_text_cannot_turn_the_owners_terminal_round(pair):
    pair.clinic.stop()
    pair.lab.ended(pair.run(purpose="Audit \u202e[red]").plan.job)
    assert "Audit \\u202e[red]" in command(pair.lab.site.folder, "status")


def test_the_disclosure_page_holds_the_policy_and_sends_nothing(pair, tmp_path):
    command(pair.lab.site.folder, "disclosure", "--clusters", 3, "--out", tmp_path / "page.html")
    assert "Pinned partners: clinic." in (tmp_path / "page.html").read_text()
    assert pair.lab.site.ledger.entries() == []
