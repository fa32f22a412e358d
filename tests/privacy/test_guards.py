"""A dishonest coordinator is refused. Each check is run again without its guard, and must fail."""

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Channel, InboxHead, Part, frame, parts_of, unframe
from clearradius_shared.plan import Plan
from clearradius_site.agent.policy import consent, settings
from clearradius_site.protocol import guards, sealing
from clearradius_site.protocol.identity import Identity
from clearradius_site.protocol.sealing import SiteSeal
from support.federation import identity_of, job_secret, plan_of, run_job
from support.steps import Step

# In `classic`, the two steps from here on carry partitions of one shape. The openings precede them.
ROUND = Step.ROUNDS + 3
PLAN = plan_of(method="classic", tol=0, max_rounds=3)


def parts_in(transcript, site, step):
    head, bodies = unframe(transcript.inboxes[site, step], InboxHead)
    return parts_of(head.labels, bodies)


def changing(victim, at, change):
    """Options of `run_job` under which `change(parts, transcript)` rewrites one inbox."""

    def tamper(transcript, site, step):
        if (site, step) != (victim, at):
            return transcript.inboxes[site, step]
        parts = change(parts_in(transcript, site, step), transcript)
        head = InboxHead(labels=tuple(part.label for part in parts))
        return frame(head, [part.body for part in parts])

    return {"tamper": tamper}


def flip_bits(parts, transcript):
    """Clear the last bits of the clinic's partition through its ciphertext, so it stays valid."""
    sent = {(step, channel): content for step, channel, content in transcript.plain["clinic"]}
    body = np.frombuffer(parts[0].body, np.uint8).copy()
    body[-56:-16] ^= np.frombuffer(sent[ROUND, Channel.PARTITION][-40:], np.uint8)
    return [Part(parts[0].label, body.tobytes()), *parts[1:]]


def forge(parts, transcript):
    """The registry, which has the key of the clinic's partitions, speaks in the clinic's name."""
    seal = SiteSeal(PLAN, "registry", identity_of("registry"), job_secret("clinic"))
    (content,) = (
        content
        for step, channel, content in transcript.plain["registry"]
        if (step, channel) == (ROUND, Channel.PARTITION)
    )
    return [seal.close(parts[0].label.address, ROUND, content), *parts[1:]]


def replay(parts, transcript):
    return parts_in(transcript, "lab", ROUND)


def relabelled_replay(parts, transcript):
    old = parts_in(transcript, "lab", ROUND)
    return [Part(each.label.model_copy(update={"step": ROUND + 1}), each.body) for each in old]


def add_its_own(parts, transcript):
    theirs = parts_in(transcript, "registry", ROUND)
    return [*parts, *(part for part in theirs if part.label.address.sender == "lab")]


def swap_senders(parts, _):
    first, call, last = parts
    return [
        Part(last.label.model_copy(update={"address": first.label.address}), last.body),
        call,
        Part(first.label.model_copy(update={"address": last.label.address}), first.body),
    ]


def link_of_another(parts, transcript):
    return [parts_in(transcript, "registry", Step.TAGS)[0], *parts[1:]]


def shift_the_tags(parts, _):
    return [Part(parts[0].label, bytes(parts[0].body[8:]) + bytes(8)), *parts[1:]]


class WithoutTag:
    """AES-GCM's counter mode alone."""

    def __init__(self, key):
        self._key = key

    def encrypt(self, nonce, content, context):
        cipher = Cipher(algorithms.AES(self._key), modes.CTR(bytes(nonce) + bytes(4)))
        return cipher.encryptor().update(content) + bytes(16)

    def decrypt(self, nonce, body, context):
        return self.encrypt(nonce, body[:-16], context)[:-16]


def skip(*_):
    pass


def context_without_step(seal, address, step, context=SiteSeal._context):
    return context(seal, address, 0)


SIGNATURE = sealing, "verify", skip
TAG = sealing, "AESGCM", WithoutTag
ADDRESSES = guards, "check_addresses", skip
PLAN_DIGEST = Plan, "digest", property(lambda plan: bytes(32))
OTHER_KEYS = PLAN.keys | {"lab": Identity.generate().public}

# What the coordinator does, then who must refuse it, in which step and why, and the guards.
ATTACKS = {
    "altered": (
        changing("lab", ROUND, flip_bits),
        ("lab", ROUND + 1, Reason.ALTERED),
        [SIGNATURE, TAG],
    ),
    "forged by another reader": (
        changing("lab", ROUND, forge),
        ("lab", ROUND + 1, Reason.ALTERED),
        [SIGNATURE],
    ),
    "replayed": (
        changing("lab", ROUND + 1, replay),
        ("lab", ROUND + 2, Reason.REPLAYED),
        [(guards, "check_step", skip)],
    ),
    "replayed under the new step's number": (
        changing("lab", ROUND + 1, relabelled_replay),
        ("lab", ROUND + 2, Reason.ALTERED),
        [(SiteSeal, "_context", context_without_step)],
    ),
    "reordered": (
        changing("lab", ROUND, lambda parts, _: parts[::-1]),
        ("lab", ROUND + 1, Reason.MISADDRESSED),
        [ADDRESSES],
    ),
    "dropped": (
        changing("lab", Step.TAGS, lambda parts, _: parts[:1]),
        ("lab", Step.CONFIRM, Reason.MISADDRESSED),
        [ADDRESSES],
    ),
    "signed for another plan": (
        {"shown": {"lab": plan_of(method="classic", tol=0, max_rounds=3, seed=1)}},
        ("clinic", Step.LINK, Reason.ALTERED),
        [PLAN_DIGEST],
    ),
}


def refusal(transcript):
    if transcript.failure:
        site, step, error = transcript.failure
        assert str(error) == f"This site {error.reason.sentence}."
        assert transcript.plain[site][-1][:2] == (step, "failure")
        return site, step, error.reason
    return None


def test_an_honest_coordinator_is_not_refused(summaries):
    assert refusal(run_job(PLAN, summaries, **changing("lab", ROUND, lambda p, _: p))) is None


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_message_is_refused_and_passes_without_its_guard(attack, summaries, monkeypatch):
    options, expected, removals = ATTACKS[attack]
    for removal in removals:
        assert refusal(run_job(PLAN, summaries, **options)) == expected
        monkeypatch.setattr(*removal)
    assert refusal(run_job(PLAN, summaries, **options)) is None


@pytest.mark.parametrize(
    ("step", "change", "reason"),
    [
        (ROUND, swap_senders, Reason.ALTERED),
        (ROUND, add_its_own, Reason.MISADDRESSED),
        (Step.TAGS, link_of_another, Reason.MISADDRESSED),
        (Step.TAGS, shift_the_tags, Reason.ALTERED),
        (Step.PLAN, lambda parts, _: parts[:1], Reason.MISADDRESSED),
    ],
)
def test_a_message_that_could_not_be_opened_is_refused_by_name(summaries, step, change, reason):
    job = run_job(PLAN, summaries, **changing("lab", step, change))
    assert refusal(job) == ("lab", step + 1, reason)


def test_a_message_from_another_job_is_refused(summaries, monkeypatch):
    def outcome():
        earlier = run_job(plan_of(method="classic", tol=0, max_rounds=3, job="1" * 32), summaries)
        replayed = changing("lab", ROUND, lambda *_: parts_in(earlier, "lab", ROUND))
        return refusal(run_job(PLAN, summaries, **replayed))

    assert outcome() == ("lab", ROUND + 1, Reason.ALTERED)
    monkeypatch.setattr(*PLAN_DIGEST)
    assert outcome() is None


def test_a_site_signs_no_plan_that_lists_another_key_for_it(summaries, monkeypatch):
    plan = Plan(**PLAN.model_dump() | {"keys": OTHER_KEYS})
    with pytest.raises(JobError) as refused:
        run_job(plan, summaries)
    assert refused.value.reason == Reason.KEY_SUBSTITUTED
    monkeypatch.setattr(guards, "check_own_key", skip)
    assert run_job(plan, summaries).plain["lab"][0][:2] == (Step.PLAN, Channel.CONSENT)


@pytest.mark.parametrize("reason", [Reason.PARTNERS, Reason.PARTNER_KEY])
def test_an_unpinned_partner_and_a_substituted_key_are_refused(pair, monkeypatch, reason):
    """The site that the coordinator calls the clinic is not one that the lab's owner pinned."""
    if reason == Reason.PARTNERS:
        with pair.lab.site.policy.edit() as policy:
            del policy["partners"]["clinic"]
    else:
        settings.pin(pair.lab.site.policy, "clinic", Identity.generate().public.fingerprint)
    status = pair.run()
    assert (status.failure.party, status.failure.reason) == ("lab", reason)
    assert "rule 'partners'" in status.failure.explain()
    assert [entry.kind for entry in pair.lab.site.ledger.entries()] == ["failure"]

    def trusting(plan, site, policy, study, check=consent.check_plan):
        pins = {name: keys.fingerprint for name, keys in plan.keys.items()}
        return check(plan, site, policy.model_copy(update={"partners": pins}), study)

    monkeypatch.setattr(consent, "check_plan", trusting)
    assert pair.run().failure is None
