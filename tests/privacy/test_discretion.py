"""A partner describes a record only where that could change the target's mind."""

import numpy as np
import pytest

from clearradius_shared.messages import Channel
from clearradius_site.jobs import course
from clearradius_site.methods.joint.discretion import discreet
from clearradius_site.methods.messages import Evidence
from clearradius_site.protocol.rounding import decode
from clearradius_site.summarise.build import summarise
from support.federation import plan_of, run_job, table_of

PAIR = ("clinic", "lab")
AT_PROTOTYPES = -np.array([[0, 3, 3], [3, 0, 1.25], [3, 1.25, 0]])


def answer(lead, own):
    lead, own = (Evidence(cells=np.array([row], np.uint8), scale=1) for row in (lead, own))
    return discreet(own, lead, 1.0, np.full(3, 1 / 3), AT_PROTOTYPES).cells[0].tolist()


@pytest.mark.parametrize(
    ("lead", "own", "sent"),
    [
        ([0, 3, 3], [0, 1, 3], [0, 2, 2]),
        ([3, 0, 3], [1, 1, 0], [2, 0, 1]),
        ([0, 1, 1], [0, 3, 3], [0, 2, 2]),
        ([0, 1, 1], [0, 1, 1], [0, 1, 1]),
        ([0, 3, 3], [2, 0, 3], [2, 0, 3]),
        ([1, 0, 3], [0, 3, 3], [0, 3, 3]),
    ],
    ids=["agrees", "hardly doubts", "settles it", "still unclear", "objects", "overturns"],
)
def test_a_row_is_replaced_by_its_clusters_only_if_that_changes_nothing(lead, own, sent):
    assert answer(lead, own) == sent


@pytest.mark.parametrize("alpha", [None, 0.1, [[0, 1], [0, 0]]], ids=str)
@pytest.mark.parametrize("sample", [20_000, 100], ids=["in the sample", "beyond the sample"])
def test_a_partner_that_bears_the_target_out_sends_little_but_labels(monkeypatch, sample, alpha):
    monkeypatch.setattr(course, "_SAMPLE", sample)
    random, truth = np.random.default_rng(0), np.arange(900) % 3
    summaries = {
        site: summarise(table_of(random.normal(size=(900, 3)) + apart * np.eye(3)[truth]))
        for site, apart in zip(PAIR, (9, 3), strict=True)
    }
    plan = plan_of(PAIR, alpha=alpha)
    sent = run_job(plan, summaries).plain["lab"]
    *_, last = (body for _, channel, body in sent if channel == Channel.PARTITION and body)
    cells = decode(plan, "lab", last)[0].cells
    counts = np.unique(cells, axis=0, return_counts=True)[1]
    assert len(cells) == 900 and np.sort(counts)[-3:].sum() > 0.95 * 900
