"""The operator's and the analyst's commands."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from typer.testing import CliRunner

from clearradius.cli import app
from clearradius_shared.api import Invite, Role
from clearradius_shared.cost import most_matrices
from clearradius_shared.errors import Reason
from support.coordinator import DONE, Coordinator, envelope, failure, running
from support.steps import Step

# As in the coordinator's container image, which has no site code.
WITHOUT_SITE_CODE = (
    "import sys; sys.modules['clearradius_site'] = None; from clearradius.cli import main; main()"
)


def run(*words, state):
    return CliRunner().invoke(app, [*words, "--state", str(state)])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running(tmp_path_factory.mktemp("commands"), "https", max_running_jobs=99) as started:
        for name in ("a", "b", "lab:2"):
            started.member(name)
        started.analyst()
        yield started


@pytest.fixture
def job(service):
    return lambda *words: run("job", *words, state=service.credential_path("ana").parent)


def test_invite_join_rotate_and_revoke(service, tmp_path):
    invited = run("coordinator", "invite", "bo", "--role", "analyst", state=service.state)
    assert "job join" in invited.stderr
    assert "the analyst 'bo'" in run("job", "join", invited.stdout, state=tmp_path).stdout
    assert run("job", "rotate", state=tmp_path).exit_code == 0
    assert run("job", "list", state=tmp_path).stdout == "No jobs yet.\n"
    assert "lab:2" in run("job", "sites", state=tmp_path).stdout
    assert run("coordinator", "revoke", "bo", state=service.state).exit_code == 0
    assert "revoked" in str(run("job", "list", state=tmp_path).exception)
    listed = run("coordinator", "members", state=service.state).stdout
    assert ["bo", Role.ANALYST, "revoked"] in [line.split()[:3] for line in listed.splitlines()]


def test_several_names_get_an_invite_each_or_none_does(service, tmp_path):
    def invite(*names):
        return run("coordinator", "invite", *names, "--role", "analyst", state=service.state)

    invites = invite("cy", "di").stdout.splitlines()
    assert [Invite.decode(text).name for text in invites] == ["cy", "di"]
    assert "'ana' has already joined" in str(invite("cy", "ana").exception)
    assert "given twice" in str(invite("cy", "cy").exception)
    assert "the analyst 'cy'" in run("job", "join", invites[0], state=tmp_path).stdout


def test_submit_assign_list_and_cancel(service, job):
    sites = ["--site", "b:visits", "--site", "a", "--site", "lab:2"]
    options = ["--clusters", "2..4", "--method", "classic", "--no-refine", "--share-labels"]
    submitted = job("submit", *sites, *options, "--purpose", "[red]Sub\u202etypes")
    plan = service.analyst().status(submitted.stdout.strip()).plan
    assert plan.tables == {"b": "visits", "a": "main", "lab:2": "main"}
    assert (plan.target, plan.clusters, plan.method) == ("b", (2, 3, 4), "classic")
    assert plan.share_labels and not plan.refine
    assert f"at most: {most_matrices(plan, 'b')} at 'b', " in submitted.stderr
    listed = job("list").stdout
    assert "[red]Sub\\u202etypes" in listed and "waiting for 'a', 'b', 'lab:2' since" in listed
    service.finish(plan)

    assigned = job("submit", "--assign", plan.job[:8], "--site", "b", "--site", "a:new")
    later = service.analyst().status(assigned.stdout.strip()).plan
    assert (later.assign, later.tables) == (plan.job, {"b": "visits", "a": "new"})
    assert (later.method, later.purpose) == ("classic", plan.purpose)
    assert later.weights("b") == {"a": 0.25}
    assert later.job in job("cancel", later.job[:8]).stdout
    assert "'ana' cancelled the job." in job("list").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("submit --purpose x --clusters 2", "--site NAME"),
        ("submit --site a --clusters 2", "--purpose"),
        ("submit --site a --purpose x", "--clusters"),
        ("submit --site a --site a:other --purpose x", "named twice"),
        ("submit --site c --purpose x --link-only", "No site named 'c' has joined (sites: a, b,"),
        ("submit --assign abc --clusters 3", "takes --clusters from the earlier job"),
        ("watch nonsense", "You have no job 'nonsense'"),
    ],
)
def test_mistakes_are_named(job, words, cause):
    assert cause in str(job(*words.split()).exception)


def test_watch_outlasts_a_restart_and_explains_a_failure(service):
    plan = service.submit("a", "b")
    service.member("a").exchange(plan.job, 0, envelope(plan, 0, "a"), 0)
    state = service.credential_path("ana").parent
    command = [sys.executable, "-m", "clearradius", "job", "watch", "--state", state]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as watch:
        try:
            assert watch.stderr.readline().startswith("Signing the plan: waiting for 'b' since ")
            service.stop()
            assert any("Trying again" in line for line in watch.stderr)
            service.start()
            service.member("b").post_failure(plan.job, 0, failure(Reason.TARGETS))
            assert watch.wait(30) == 1
            assert watch.stderr.read().endswith(f"failed: {Reason.TARGETS.explain('b')}\n")
        finally:
            watch.kill()


def test_watch_ends_with_the_counts(service, job):
    plan = service.submit("b", "a")
    service.play(plan, range(Step.ROUNDS), partial(envelope, counts=(10, 10)))
    service.play(plan, [Step.ROUNDS], lambda *_: DONE)
    watched = job("watch", plan.job)
    assert watched.stdout.splitlines()[1].split()[:3] == ["a", "10", "10"]
    assert "The result is at 'b'" in watched.stdout


def test_serve_needs_no_site_code_logs_json_and_stops_cleanly_on_sigterm(tmp_path):
    service = Coordinator(tmp_path, "https")
    command = [sys.executable, "-c", WITHOUT_SITE_CODE, "coordinator", "serve", "--verbose"]
    with (
        subprocess.Popen([*command, "--state", service.state], stderr=subprocess.PIPE) as server,
        ThreadPoolExecutor(1) as threads,
    ):
        try:
            assert json.loads(server.stderr.readline())["message"] == "serving"
            plan = service.submit("a", "b")
            poll = threads.submit(service.member("a").exchange, plan.job, 0, envelope(plan, 0, "a"))
            while "a" in service.analyst().status(plan.job).awaiting:
                assert not poll.done()
            server.send_signal(signal.SIGTERM)
            assert "shutting down" in str(poll.exception(15))
            lines = [json.loads(line) for line in server.stderr]
            assert server.wait(15) == 0
        finally:
            server.kill()
            service.close()
    assert lines[-1]["message"] == "stopped"
    assert "error" not in {line["level"] for line in lines}
