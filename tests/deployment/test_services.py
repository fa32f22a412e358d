"""Jobs through a forward proxy, behind nginx and on PostgreSQL, set up as the manual says."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from clearradius import Client
from clearradius_shared.limits import CHUNK_BYTES
from support.command import clearradius
from support.institutions import MANUAL, PURPOSE, SITES, Institutions, documented, side_by_side
from support.owners import write_table
from support.postgres import postgres_server
from support.servers import free_port, nginx, private_certificate, tinyproxy

pytestmark = pytest.mark.services


def shell(script, folder, **variables):
    subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | variables, check=True)


def memberships(folder):
    return pl.read_csv(folder / "memberships.csv")


def simulated(tables, out):
    clearradius("simulate", *tables.values(), "--clusters", 3, "--out", out)
    return memberships(out)


def back_up(deployment, party):
    archive = deployment.folder / f"{party}-backup"
    archive.mkdir()
    shell(documented("tar -czf"), archive, STATE=str(deployment.state(party)))
    assert (archive / "backup.tar.gz").stat().st_mode & 0o077 == 0
    return archive


def lose_and_restore(deployment, party, archive):
    shutil.rmtree(deployment.state(party))
    shell(documented("tar -xzf"), archive, STATE=str(deployment.state(party)))


def test_a_study_through_a_forward_proxy_with_a_private_authority(tmp_path):
    port, tls = free_port(), private_certificate(tmp_path)
    tables = {name: write_table(tmp_path / f"{name}.csv", seed) for seed, name in enumerate(SITES)}
    with Institutions(tmp_path, port) as deployment:
        with tinyproxy(tmp_path, port) as (proxy, proxy_log):
            own = ["--tls-certificate", tls.chain, "--tls-key", tls.key]
            deployment.run("coordinator", "init", "--url", f"https://127.0.0.1:{port}", *own)
            deployment.serve("coordinator")
            doubtful = ["join", deployment.invite("ada"), "--proxy", proxy]
            assert "private authority" in deployment.run("ada", *doubtful, check=False).stderr
            deployment.enrol(tables, "--proxy", proxy, "--ca-file", tls.ca)
            assert "All checks passed" in deployment.run("lab", "check").stdout

            job = deployment.cluster()
            assert memberships(deployment.results(job)).equals(simulated(tables, tmp_path / "out"))
            assert f"CONNECT 127.0.0.1:{port}" in proxy_log.read_text()
            share_labels(deployment)
            survive_the_loss_of_every_state_folder(deployment, job)
            assign_new_records(deployment, job)
        # With the proxy gone the coordinator is out of reach, so nothing went round it.
        assert "Cannot reach" in deployment.run("lab", "check", check=False).stderr


def share_labels(deployment):
    refused = deployment.submit("--clusters", 3, "--watch", "--share-labels", check=False)
    assert "does not allow sharing labels" in refused.stderr
    side_by_side(lambda name: deployment.run(name, "approve", PURPOSE, "--share-labels"))
    job = deployment.cluster("--share-labels")
    clinic, lab = (memberships(deployment.results(job, site)) for site in SITES)
    assert lab["id", "cluster"].equals(clinic["id", "cluster"])
    assert (deployment.results(job, "lab") / "profiles.csv").exists()


def survive_the_loss_of_every_state_folder(deployment, earlier):
    """The backup is taken while a job is open, and that job finishes after the restore."""
    deployment.stop("lab")
    job = deployment.submit("--clusters", 3).stdout.strip()
    deployment.stop("clinic", "coordinator")
    for party in ("coordinator", *SITES):
        lose_and_restore(deployment, party, back_up(deployment, party))
    deployment.serve("coordinator", *SITES)
    deployment.run("ada", "watch", job)
    assert memberships(deployment.results(job)).equals(memberships(deployment.results(earlier)))
    assert "verifies" in deployment.run("clinic", "ledger").stdout


def assign_new_records(deployment, earlier):
    def update(name):
        newer = write_table(deployment.folder / f"{name}-q2.csv", SITES.index(name), range(120))
        deployment.run(name, "table", "main", newer)

    side_by_side(update)
    assign = ["submit", "--assign", earlier[:8], "--watch"]
    assert "has not approved yet" in deployment.run("ada", *assign, check=False).stderr
    side_by_side(lambda name: deployment.run(name, "approve", PURPOSE))
    job = deployment.run("ada", *assign).stdout.split()[0]
    # Record i lies in the cluster of record i mod 3.
    numbers = memberships(deployment.results(earlier))["cluster"][:3].to_list()
    assert sorted(numbers) == [1, 2, 3]
    assert memberships(deployment.results(job))["cluster"].to_list() == numbers * 40


def write_long_table(path, seed):
    """Write so many records that linking them takes several steps, each of several chunks."""
    rows = np.arange(20_000)
    values = np.random.default_rng(seed).normal(size=(len(rows), 2)) + 8 * (rows % 3)[:, None]
    pl.DataFrame({"id": rows, "x": values[:, 0], "y": values[:, 1]}).write_csv(path)
    return path


def test_long_tables_behind_nginx_with_postgresql(tmp_path):
    public, inner, tls = free_port(), free_port(), private_certificate(tmp_path)
    configuration = (
        documented("proxy_pass")
        .replace("listen 443", f"listen 127.0.0.1:{public}")
        .replace(":8080", f":{inner}")
        .replace("/etc/ssl/clearradius", str(tmp_path))
    )
    tables = {name: write_long_table(tmp_path / f"{name}.csv", i) for i, name in enumerate(SITES)}
    with (
        postgres_server() as url,
        nginx(tmp_path, configuration, public) as access_log,
        Institutions(tmp_path, inner) as deployment,
    ):
        database = url.replace("+psycopg", "")
        options = ["--behind-proxy", "--port", inner, "--database", database]
        deployment.run("coordinator", "init", "--url", f"https://127.0.0.1:{public}", *options)
        deployment.serve("coordinator")
        deployment.enrol(tables, "--ca-file", tls.ca)

        job = deployment.cluster()
        assert memberships(deployment.results(job)).equals(simulated(tables, tmp_path / "out"))
        with Client(deployment.state("ada")) as client:
            client.connection.call("PUT", "probe", content=bytes(CHUNK_BYTES))
        requests = [line.split() for line in access_log.read_text().splitlines()]
        assert max(int(size) for _, size in requests) > CHUNK_BYTES
        assert all(status.startswith("2") for status, _ in requests)
        assert not list(deployment.state("coordinator").glob("*.db"))

        deployment.stop("coordinator")
        archive = back_up(deployment, "coordinator")
        empty = 'psql -qc "DROP SCHEMA public CASCADE; CREATE SCHEMA public" $CLEARRADIUS_DATABASE'
        for script in (documented("pg_dump"), empty, documented("pg_restore")):
            shell(script, archive, CLEARRADIUS_DATABASE=database)
        lose_and_restore(deployment, "coordinator", archive)
        deployment.serve("coordinator")
        assert job[:8] in deployment.run("ada", "list").stdout
        assert "20,000" in deployment.submit("--link-only", "--watch").stdout


def test_systemd_accepts_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    unit = (MANUAL.parents[1] / "deploy/clearradius@.service").read_text()
    installed = unit.replace("/opt/clearradius/bin", str(Path(sys.executable).parent))
    (tmp_path / "clearradius@.service").write_text(installed)
    verify = ["systemd-analyze", "verify", tmp_path / "clearradius@site.service"]
    checked = subprocess.run(verify, capture_output=True, text=True, check=True)
    assert "clearradius" not in checked.stderr
