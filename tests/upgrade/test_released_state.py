"""What the release stored opens, whole, with today's code."""

import re
import shutil

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from clearradius_site.agent.state import Site
from clearradius_site.agent.table_store import TableStore
from support.blobs import blobs, write_sites
from support.command import clearradius
from support.institutions import PURPOSE, Institutions
from support.released import released_command
from support.servers import free_port

pytestmark = [pytest.mark.upgrade, pytest.mark.xdist_group("upgrade")]
SITES = ("clinic", "lab", "imaging")


def write_tables(folder, rows):
    # The release saved a partner's model wrongly, which showed if the target was wider.
    files = write_sites(folder, blobs(240, widths=(4, 3, 2))[0], dict.fromkeys(range(3), rows))
    return {
        site: file.rename(folder / f"{site}.csv") for site, file in zip(SITES, files, strict=True)
    }


def memberships(folder):
    return pd.read_csv(folder / "memberships.csv", index_col=0)


def summary_at(state):
    """Read the table again, as `site check` does, and return its approved summary."""
    with Site(state) as site:
        store = TableStore(site)
        version = store.reread("main")
        assert version.approved
        return store.open(version.copy).summary


def test_a_released_deployment_carries_on(tmp_path):
    port = free_port()
    with Institutions(tmp_path, port, SITES, released_command()) as old:
        old.run("coordinator", "init", "--url", f"https://127.0.0.1:{port}")
        old.serve("coordinator")
        old.enrol(write_tables(tmp_path / "first", slice(0, 200)))
        job = old.cluster()
        forgotten = memberships(old.results(job)).index[0]
        for site, table in write_tables(tmp_path / "second", slice(None)).items():
            old.run(site, "table", "main", table)
            old.run(site, "approve", PURPOSE)
            old.run(site, "forget", forgotten)
        old.run("clinic", "results", job, "--out", tmp_path / "before")
        ledgers = {site: old.run(site, "ledger", "--json").stdout for site in SITES}
        head = re.findall(r"\b[0-9a-f]{64}\b", old.run("lab", "ledger").stdout)[-1]
        unspent = old.invite("latecomer")
        old.stop(*SITES)
        left_open = old.submit("--link-only").stdout.split()[0]
    before = memberships(tmp_path / "before")

    with Institutions(tmp_path, port, SITES) as new:
        new.serve("coordinator")
        assert job[:8] in new.run("ada", "list").stdout
        assert all(site in new.run("coordinator", "members").stdout for site in SITES)
        assert "was upgraded" in new.run("ada", "watch", left_open, check=False).stderr
        joined = clearradius("job", "join", unspent, "--state", new.state("latecomer"))
        assert "the analyst 'latecomer'" in joined.stdout
        for site in SITES:
            assert job[:8] in new.run(site, "status").stdout
            assert new.run(site, "ledger", "--json").stdout == ledgers[site]
        new.run("lab", "ledger", "--expect", head)
        new.run("lab", "results", job, "--out", tmp_path / "partner")
        new.run("clinic", "results", job, "--out", tmp_path / "after")
        pd.testing.assert_frame_equal(memberships(tmp_path / "after")[before.columns], before)

        released = summary_at(new.state("lab"))
        new.serve(*SITES)
        placing = new.run("ada", "submit", "--assign", job, "--watch").stdout.split()[0]
        assigned, fresh = (memberships(new.results(each)) for each in (placing, new.cluster()))

        kept = summary_at(new.state("lab"))
        new.run("lab", "approve", PURPOSE, "--refit")
        refitted, after_refit = (
            summary_at(new.state("lab")),
            memberships(new.results(new.cluster())),
        )
    assert (kept.groups == released.groups).all()
    assert (kept.views["joint"].means == released.views["joint"].means).all()
    assert refitted.views["joint"].fingerprint != released.views["joint"].fingerprint
    # Each released group lies whole in one group of the refitted version.
    assert len(set(zip(released.groups, refitted.groups, strict=True))) == len(set(released.groups))
    assert adjusted_rand_score(after_refit["cluster"], fresh["cluster"]) == 1
    assert len(assigned) == len(fresh) == 239
    assert forgotten not in assigned.index and forgotten not in fresh.index
    assert assigned["cluster"][before.index].equals(before["cluster"])
    assert adjusted_rand_score(assigned["cluster"], fresh["cluster"]) == 1


@pytest.mark.parametrize("method", ["joint", "classic"])
def test_a_released_simulation_still_assigns(tmp_path, method):
    release, result = released_command(), tmp_path / "result"
    fitted = write_tables(tmp_path / "first", slice(0, 200)).values()
    later = write_tables(tmp_path / "second", slice(200, None)).values()
    options = ["--clusters", 3, "--method", method, "--out", result]
    clearradius("simulate", *fitted, *options, command=release)
    clearradius("simulate", *later, "--assign", result, "--out", tmp_path / "old", command=release)
    expected = memberships(tmp_path / "old")["cluster"]
    for transport in ("memory", "http"):
        out = tmp_path / "new"
        clearradius("simulate", *later, "--assign", result, "--out", out, "--transport", transport)
        assert memberships(out)["cluster"].equals(expected)
        shutil.rmtree(out)
