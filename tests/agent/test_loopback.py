"""The federation of real processes behind `simulate --transport http`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from clearradius.request import build_request
from clearradius.simulation.loopback import COORDINATOR, loopback
from clearradius_shared.errors import ClearRadiusError, InputError
from support.owners import eventually, write_table

HOLD = """
import pathlib, sys, time
from clearradius.simulation.loopback import loopback
with loopback({"a": pathlib.Path(sys.argv[1])}) as federation:
    print(federation.state, flush=True)
    time.sleep(120)
"""


def request(**options):
    return build_request({"a": "main", "b": "main"}, purpose="Trial", **{"clusters": 3} | options)


@pytest.fixture
def files(tmp_path):
    return {name: write_table(tmp_path / f"{name}.csv", seed) for seed, name in enumerate("ab")}


def test_jobs_run_fail_with_their_cause_and_survive_restarts(files, tmp_path):
    with loopback(files, state=tmp_path / "kept", write_files=["a"]) as federation:
        assert federation.run(request()).sites["b"].linked == 90
        labels = federation.result("a").labels
        assert len({(label, row % 3) for row, label in enumerate(labels)}) == 3
        assert (federation.results_folder("b") / "memberships.csv").exists()
        assert federation.prepared("b").table.name == "b"
        assert federation.model("b").plan.job == federation.job

        with pytest.raises(ClearRadiusError, match="too few"):
            federation.run(request(clusters=150))

        federation.kill("b")
        job = federation.submit(request())
        federation.kill(COORDINATOR)
        federation.restart(COORDINATOR)
        federation.restart("b")
        federation.wait(job)
        assert (federation.result("a").labels == labels).all()

        children = [federation.pid(party) for party in (COORDINATOR, "a", "b")]
        os.kill(federation.pid("b"), signal.SIGKILL)
        with pytest.raises(ClearRadiusError, match="'b' was killed"):
            federation.run(request())
    assert not any(map(psutil.pid_exists, children))
    assert (tmp_path / "kept/sites/a/results" / job / "report.html").exists()


def test_a_tables_own_error_reaches_the_user(files):
    files["b"].write_text(files["b"].read_text() + "patient-007,1,2\n")
    with pytest.raises(InputError, match="patient-007"), loopback(files):
        pass


def test_a_state_folder_that_is_not_a_simulations_is_left_alone(files, tmp_path):
    (tmp_path / "sites").mkdir()
    with pytest.raises(InputError, match="is in use"), loopback(files, state=tmp_path):
        pass


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGTERM", "SIGKILL"])
def test_no_process_or_folder_outlives_the_parent(files, how):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    command = [sys.executable, "-c", HOLD, files["a"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as parent:
        state = parent.stdout.readline().strip()
        children = psutil.Process(parent.pid).children(recursive=True)
        if how == "Ctrl-C":
            os.killpg(parent.pid, signal.SIGINT)
        else:
            parent.send_signal(signal.Signals[how])
    assert len(children) >= 2
    eventually(lambda: not any(map(alive, children)))
    assert not Path(state).exists()
