"""A partner describes a record only where that could change the target's mind."""

import numpy as np
import pytest

from clearradius_shared.codec import Note, unpack
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Channel
from clearradius_site.methods.interface import Seat
from clearradius_site.methods.joint import method
from clearradius_site.methods.joint.discretion import discreet
from clearradius_site.summarise.build import summarise
from support.federation import plan_of, run_job, table_of

PAIR = ("clinic", "lab")
AT_PROTOTYPES = -np.array([[0, 3, 3], [3, 0, 1.25], [3, 1.25, 0]])


def answer(lead, own):
    seat = Seat(plan_of(PAIR), "lab", None, None, {})
    lead, own = (Note(np.array([row], np.uint8), 4, (1.0,)) for row in (lead, own))
    sent = discreet(seat, own, {"clinic": lead}, np.full(3, 1 / 3), AT_PROTOTYPES)
    return sent.matrix[0].tolist()


@pytest.mark.parametrize(
    ("lead", "own", "sent"),
    [
        ([0, 3, 3], [0, 1, 3], [0, 2, 2]),
        ([3, 0, 3], [1, 1, 0], [2, 0, 1]),
        ([0, 1, 1], [0, 3, 3], [0, 2, 2]),
        ([0, 1, 3], [0, 1, 3], [0, 1, 3]),
        ([0, 3, 3], [2, 0, 3], [2, 0, 3]),
        ([1, 0, 3], [0, 3, 3], [0, 3, 3]),
    ],
    ids=["agrees", "hardly doubts", "settles it", "still unclear", "objects", "overturns"],
)
def test_a_row_is_replaced_by_its_clusters_only_if_that_changes_nothing(lead, own, sent):
    assert answer(lead, own) == sent


@pytest.mark.parametrize("lead", [[0, 3], [0, 3, 3, 3]])
def test_a_lead_of_another_shape_is_refused(lead):
    with pytest.raises(JobError) as raised:
        answer(lead, [0, 1, 3])
    assert raised.value.reason == Reason.MALFORMED


@pytest.mark.parametrize("sample", [20_000, 100], ids=["searched", "beyond the sample"])
def test_a_partner_that_bears_the_target_out_sends_little_but_labels(monkeypatch, sample):
    monkeypatch.setattr(method, "_SAMPLE", sample)
    random, truth = np.random.default_rng(0), np.arange(900) % 3
    summaries = {
        site: summarise(table_of(random.normal(size=(900, 3)) + apart * np.eye(3)[truth]))
        for site, apart in zip(PAIR, (9, 3), strict=True)
    }
    sent = run_job(plan_of(PAIR), summaries).plain["lab"]
    notes = [unpack(content) for _, channel, content in sent if channel == Channel.PARTITION]
    last = [note.rows for note in notes if note.rows is not None][-1]
    counts = np.unique(last, axis=0, return_counts=True)[1]
    assert len(last) == 900 and np.sort(counts)[-3:].sum() > 0.95 * 900
