"""docker-compose.yml in real containers. The tests share one project and run in order."""

import os
import shutil
import time
from io import StringIO
from itertools import combinations

import pandas as pd
import pytest

from clearradius.demo.datasets import demo_cultivars, write_demo_tables
from support.command import clearradius
from support.containers import Project, docker
from support.owners import eventually, write_table

pytestmark = [pytest.mark.compose, pytest.mark.xdist_group("compose")]

CLUSTERING = ("site-a", "site-b", "site-c")
SITES = (*CLUSTERING, "site-d")
OWNER = os.getuid() or 4321
LISTEN = "import socket, time; held = socket.create_server(('', 9000)); time.sleep(60)"
REACHES = """
import socket
try:
    print(bool(socket.create_connection({!r}, timeout=1)))
except OSError:
    print(False)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("compose"))
    os.chown(project.folder / "docker-compose.yml", OWNER, -1)
    try:
        project.compose("build")
        project.up()
        yield project
    finally:
        project.compose("down", "--volumes", "--timeout", "1")
    assert project.name not in docker("ps", "-a") + docker("volume", "ls") + docker("network", "ls")


@pytest.fixture(scope="module")
def demo_result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    written = zip(CLUSTERING, write_demo_tables(folder).values(), strict=True)
    files = [file.rename(folder / f"{site}.csv") for site, file in written]
    cultivars = ["ABC"[number] for number in demo_cultivars()]
    registry = pd.read_csv(files[0], usecols=["id"]).assign(cultivar=cultivars)
    registry.to_csv(folder / "site-d.csv", index=False)
    return simulated([*files, "--describe", folder / "site-d.csv"], 3, folder)


def simulated(inputs, clusters, folder):
    clearradius("simulate", *inputs, "--clusters", clusters, "--out", folder / "simulated")
    return (folder / "simulated/memberships.csv").read_text()


def result(project):
    return (project.folder / "out/memberships.csv").read_text()


def reaches(project, service, host, port):
    return project.python(service, REACHES.format((host, port))) == "True"


def test_up_leaves_the_result_of_simulate_to_the_owner_of_the_checkout(project, demo_result):
    out = project.folder / "out"
    assert result(project) == demo_result
    assert (out / "report.html").exists()
    assert "site-d,cultivar" in (out / "table1.csv").read_text()
    assert {path.stat().st_uid for path in (out, *out.iterdir())} == {OWNER}
    assert "Compiling" not in docker("logs", project["site-a"])


def test_no_party_is_root_and_the_coordinator_holds_no_site_code(project):
    for service in ("coordinator", "site-a"):
        status = project.python(service, "print(open('/proc/1/status').read())")
        assert "Uid:\t10001" in status and "CapBnd:\t0000000000000000" in status
    for service in ("coordinator", *SITES, "analyst"):
        image = project.inspect(service)["Image"]
        assert docker("inspect", "--format={{.Config.User}}", image).strip() == "10001:10001"
        assert project.inspect(service)["Config"]["User"] == "10001"
    find = "import pathlib; print(*pathlib.Path('/opt/clearradius').glob('clearradius_*'))"
    assert "clearradius_site" in project.python("site-a", find)
    assert "clearradius_site" not in project.python("coordinator", find)
    cache = "import os; print(os.access(os.environ['NUMBA_CACHE_DIR'], os.W_OK))"
    assert project.python("site-a", cache) == "True"


def test_sites_share_only_the_study_code_and_have_no_route_to_each_other(project):
    mounts = {
        service: {each["Source"]: each for each in project.inspect(service)["Mounts"]}
        for service in ("coordinator", *SITES)
    }

    def shared(one, other):
        return sorted(
            mounts[one][path]["Destination"] for path in mounts[one].keys() & mounts[other]
        )

    for one, other in combinations(SITES, 2):
        assert shared(one, other) == ["/code"]
    for site in SITES:
        assert shared(site, "coordinator") == ["/invite"]
        writable = {each["Destination"] for each in mounts[site].values() if each["RW"]}
        assert writable == {"/state"}

    for site, other in zip(SITES, [*SITES[1:], SITES[0]], strict=True):
        (network,) = project.inspect(site)["NetworkSettings"]["Networks"].values()
        listener = network["IPAddress"], 9000
        docker("exec", "--detach", project[site], "python", "-c", LISTEN)
        eventually(lambda listener=listener: reaches(project, "coordinator", *listener))
        assert not reaches(project, other, *listener)


def test_a_job_survives_a_site_being_cut_off_in_its_rounds(project, demo_result):
    def progress():
        return docker("logs", "--tail=1", project["analyst"])

    def hold(site):
        """Freeze only `site`. A job advances one step each time that the frozen site changes."""
        nonlocal frozen
        docker("pause", project[site])
        docker(*(["unpause", project[frozen]] if frozen else ["start", project["analyst"]]))
        frozen = site
        return eventually(lambda: f"waiting for '{site}' since" in (line := progress()) and line)

    shutil.rmtree(project.folder / "out")
    frozen = None
    while not hold("site-b").startswith("Clustering"):
        hold("site-c")
    (network,) = project.inspect("site-b")["NetworkSettings"]["Networks"]
    docker("network", "disconnect", network, project["site-b"])
    docker("unpause", project["site-b"])
    assert not project.inspect("site-b")["NetworkSettings"]["Networks"]
    stalled = progress()
    time.sleep(3)
    assert progress().partition(" since")[0] == stalled.partition(" since")[0]

    docker("network", "connect", network, project["site-b"])
    assert project.wait("analyst") == 0
    docker("start", "--attach", project["report"])
    assert result(project) == demo_result


def test_a_second_up_runs_on_the_users_own_files(project, tmp_path):
    files, variables = [], {"JOB_OPTIONS": "--clusters 3"}
    for seed, site in enumerate(CLUSTERING):
        (project.folder / site).mkdir()
        files.append(write_table(project.folder / site / f"{site}.csv", seed))
        variables[site.upper().replace("-", "_")] = f"./{site}"
    project.compose("stop")
    assert [project.wait(service) for service in ("coordinator", *SITES)] == [0] * 5
    project.up(**variables)
    # The sites remember their earlier tables, so their means may differ a little from fresh ones.
    ours, fresh = (
        pd.read_csv(StringIO(text)) for text in (result(project), simulated(files, 3, tmp_path))
    )
    pd.testing.assert_frame_equal(ours, fresh, atol=1e-3)
