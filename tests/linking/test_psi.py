"""The arithmetic of private set intersection, and the matching of keys."""

import hashlib

import numpy as np
import pytest
from nacl import bindings as sodium

from clearradius_shared.errors import JobError, Reason
from clearradius_site.protocol import psi
from clearradius_site.protocol.link_messages import Batch, Holdings, Offer, Schedule
from clearradius_site.protocol.matching import NO_KEY, match, shared_names

A, B = b"a" * 32, b"b" * 32
MESSAGES = [b"%d" % number for number in range(40)]


def test_hashed_points_are_libsodiums_own_conversion_of_elligator():
    edwards = [
        sodium.crypto_core_ed25519_from_uniform(hashlib.sha256(m).digest()) for m in MESSAGES
    ]
    expected = [sodium.crypto_sign_ed25519_pk_to_curve25519(point) for point in edwards]
    assert psi.hash_to_curve(MESSAGES) == expected


def test_no_blinded_point_lies_on_the_twist():
    prime = 2**255 - 19
    points = psi.blind(np.arange(40, dtype=np.uint64), A, b"")
    for start in range(0, len(points), 32):
        u = int.from_bytes(points[start : start + 32], "little")
        assert pow(u**3 + 486662 * u**2 + u, (prime - 1) // 2, prime) == 1


def test_tags_agree_exactly_for_equal_keys_in_one_domain(monkeypatch):
    monkeypatch.setattr(psi, "_BLOCK_POINTS", 4)

    def tags(keys, first, second, domain=b"job"):
        points = psi.blind(np.array(keys, np.uint64), first, domain)
        return np.frombuffer(psi.tag(points, second), "<u8").tolist()

    ours, theirs = tags(range(10), A, B), tags(range(5, 15), B, A)
    assert ours[5:] == theirs[:5] and len({*ours, *theirs}) == 15
    assert not set(ours) & set(tags(range(10), A, B, b"another job"))


def test_two_records_link_only_if_each_is_the_others_sole_best():
    gap = int(NO_KEY)
    target = [[1, 2, 3], [4, 5, 6], [7, 8, gap], [10, 11, 12]]
    partner = [
        [1, 2, 90],  # It beats the next record, two keys to one.
        [91, 92, 3],
        [4, 8, 93],  # It agrees as well with two of the target's records.
        [94, 95, gap],  # A gap is no agreement.
        [96, 11, 97],
    ]
    found = match("xyz", np.array(partner, np.uint64), np.array(target, np.uint64))
    assert (found.partner_rows.tolist(), found.target_rows.tolist()) == ([0, 4], [0, 3])
    linkage = found.linkage
    assert (linkage.agreeing, linkage.ambiguous, linkage.firm) == ((1, 1, 0), 2, 1)


def test_a_key_gives_way_to_a_stricter_one_that_both_sites_have():
    keys = ["email", "email + birth_date", "phone"]
    assert shared_names(keys, keys) == ("email + birth_date", "phone")
    assert shared_names(keys, ["email"]) == ("email",)


@pytest.mark.parametrize(
    "read",
    [
        lambda: psi.tag(bytes(32), A),
        lambda: Offer.read(b'{"records": 0, "keys": ["id"], "kept": []}'),
        lambda: Offer.read(b'{"records": 9, "keys": ["id"], "kept": ["../other"]}'),
        lambda: Batch.read(bytes(64), points=1, tags=0),
        lambda: Schedule.read(bytes(5), listed=9),
        lambda: Holdings.read(Holdings(np.ones(9, bool), (8,), 0).content().body, 9, keys=1),
    ],
    ids=["small order", "no records", "no job ID", "more than offered", "short", "miscounted"],
)
def test_a_malformed_link_message_is_refused(read):
    with pytest.raises(JobError) as refused:
        read()
    assert refused.value.reason == Reason.MALFORMED
