"""Whole jobs in one process: private and direct linking agree, and partners stay apart."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from clearradius_shared.messages import Channel
from clearradius_site.protocol import intersection
from clearradius_site.protocol.direct import direct_machines
from clearradius_site.protocol.links import LinkStore
from clearradius_site.protocol.matching import shared_names
from clearradius_site.summarise.build import summarise
from clearradius_site.summarise.match_keys import match_keys
from support.federation import SITES, blobs, plan_of, run_job, run_machines, table_of
from support.people import read_people, some_people
from support.steps import Step


def star(count):
    return [[int((row == 0) != (column == 0)) for column in range(count)] for row in range(count)]


@pytest.fixture(scope="module", params=["id", "person"])
def sites(request, tmp_path_factory):
    """Three lists of different lengths that overlap in part. One lacks a field and some names."""
    people = some_people(70).hstack(pl.DataFrame(blobs(0, 70, 2), ["x", "y"], orient="row"))
    lists = {"clinic": people[:45], "lab": people[10:], "registry": people[5:35]}
    if request.param == "id":
        lists = {site: each.select("id", "x", "y") for site, each in lists.items()}
        lists["lab"] = lists["lab"].with_columns(pl.col("id").str.to_uppercase())
    else:
        blank = pl.when(pl.int_range(pl.len()) % 3 > 0).then("given_name")
        lists["lab"] = lists["lab"].with_columns(blank, id="lab" + pl.col("id")).drop("town")
    folder = tmp_path_factory.mktemp("people")
    tables = {site: read_people(folder / f"{site}.csv", each) for site, each in lists.items()}
    summaries = {site: summarise(table) for site, table in tables.items()}
    return tables, summaries, {site: match_keys(tables[site], summaries[site]) for site in tables}


def test_private_linking_in_batches_gives_the_result_of_direct_linking(sites, monkeypatch):
    monkeypatch.setattr(intersection, "BATCH_POINTS", 25)
    tables, summaries, keys = sites
    plan = plan_of(method="classic", max_rounds=3)
    private = run_job(plan, summaries, keys=keys)
    direct = run_machines(plan, direct_machines(plan, summaries, keys, {}))
    assert private.machines["clinic"].linked == {"clinic": 45, "lab": 35, "registry": 30}
    for site in SITES:
        first, second = (
            job.conclude(site, summaries[site], tables[site])[0] for job in (private, direct)
        )
        assert first.memberships.tobytes() == second.memberships.tobytes()
        assert first.findings.linkage == second.findings.linkage != {}


def test_a_kept_link_takes_two_steps_also_beside_a_new_one(sites):
    _, summaries, keys = sites
    stores = {site: LinkStore(site.encode()) for site in SITES}

    def link(names, job):
        plan = plan_of(names, job * 32, link_only=True)
        ran = run_job(plan, summaries, keys=keys, stores=stores)
        blinded = {
            site
            for site in names
            for _, channel, content in ran.plain[site]
            if channel == Channel.LINK and content
        }
        return ran.machines["clinic"].linked["lab"], ran.plain["lab"][-1][0], blinded

    assert link(SITES[:2], "1") == (35, Step.ROUNDS, {"clinic", "lab"})
    assert link(SITES, "2") == (35, Step.ROUNDS, {"clinic", "registry"})
    assert link(SITES, "3") == (35, 2, set())


def test_blinded_keys_show_no_blank_detail_and_no_repeat(sites):
    _, summaries, keys = sites
    job = run_job(plan_of(SITES[:2], link_only=True), summaries, keys=keys)
    slots = len(shared_names(keys["lab"].names, keys["clinic"].names))
    (points,) = (sent for step, _, sent in job.plain["lab"] if step == Step.LINK)
    assert len(np.unique(np.frombuffer(points, "V32"))) == len(points) // 32 == 60 * slots


def test_a_partners_traffic_is_the_same_among_3_and_50_sites():
    # Clusters this clear need no second opening, however many sites there are.
    apart = 9 * (np.arange(120) % 3)[:, None]
    summaries = [summarise(table_of(blobs(seed) + apart)) for seed in range(50)]

    def traffic(count):
        names = [f"s{number:02}" for number in range(count)]
        plan = plan_of(names, method="classic", alpha=star(count), max_rounds=1)
        job = run_job(plan, dict(zip(names, summaries, strict=False)))
        assert not job.failure
        received = [len(inbox) for (site, _), inbox in job.inboxes.items() if site == "s01"]
        calls = Counter(step for step, channel, _ in job.plain["s00"] if channel == Channel.CALL)
        assert set(calls.values()) == {1}
        return received, [len(content) for *_, content in job.plain["s01"]]

    assert traffic(3) == traffic(50)
