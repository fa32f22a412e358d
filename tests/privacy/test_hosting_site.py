"""A site that also runs the coordinator learns no ID beyond its list, and opens no other's mail.

The checker is given one site's keys and files, the coordinator's files and every envelope. All are
taken in mid-job, when the job's secrets still exist.
"""

from contextlib import ExitStack, suppress
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from clearradius.request import build_request
from clearradius_shared.errors import JobError
from clearradius_shared.messages import Channel, EnvelopeHead, parts_of, reaches, unframe
from clearradius_site.agent.policy import settings
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.protocol import psi, sealing
from clearradius_site.protocol.identity import derive_key
from clearradius_site.protocol.matching import ANY_CASE_ID
from clearradius_site.summarise.ids import digests_of
from support.coordinator import read_elsewhere, running
from support.owners import PURPOSE, Owner, eventually, write_table
from support.steps import Step

LISTS = {"clinic": range(60), "lab": range(20, 80), "registry": range(30, 100)}
CANDIDATES = [f"patient-{number:03}" for number in range(120)]


def contents_of(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return b"".join(map(read_elsewhere, files))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A job in which the registry hears the lab, the lab hears nobody, and the target both."""
    folder, state, secrets = tmp_path_factory.mktemp("hosted"), {}, {}
    with running(folder / "coordinator") as coordinator, ExitStack() as stack:
        analyst = coordinator.analyst()
        owners = {
            name: Owner(
                folder / name, write_table(folder / f"{name}.csv", 0, ids), coordinator.invite(name)
            )
            for name, ids in LISTS.items()
        }

        def capture(name, step):
            if step == Step.ROUNDS:
                secrets[name] = list_jobs(owners[name].site)[0].job_key
                state[name] = contents_of(folder / name) + contents_of(coordinator.state)

        for name, owner in owners.items():
            stack.enter_context(owner.site)
            stack.callback(owner.stop)
            for other in owners.keys() - {name}:
                fingerprint = owners[other].site.identity.public.fingerprint
                settings.pin(owner.site.policy, other, fingerprint)
            owner.set(analysts=[analyst.credential.name], targets=["clinic"])
            owner.approve()
            owner.before_send = lambda step, name=name: capture(name, step)
            owner.start()
        request = build_request(
            dict.fromkeys(LISTS, "main"),
            purpose=PURPOSE,
            clusters=3,
            method="classic",
            max_rounds=2,
            alpha=[[0, 1, 1], [0, 0, 0], [1, 1, 0]],
        )
        plan = analyst.submit(request).plan
        eventually(lambda: analyst.status(plan.job, wait=5).state.ended)
        assert analyst.status(plan.job).failure is None
        identities = {name: owner.site.identity for name, owner in owners.items()}
        envelopes = [
            unframe(sent, EnvelopeHead) for each in owners.values() for *_, sent in each.posted
        ]
    parts = [part for head, bodies in envelopes for part in parts_of(head.labels, bodies)]
    return SimpleNamespace(
        plan=plan, parts=parts, identities=identities, secrets=secrets, state=state
    )


def opened_by(job, site):
    """Try every key that the site has, or can unwrap, on every part of the job."""
    seal = sealing.SiteSeal(job.plan, site, job.identities[site], job.secrets[site])
    addresses = {part.label.address for part in job.parts}
    keys = {seal._own_key(address) for address in addresses}
    opened = {}
    for part in sorted(job.parts, key=lambda part: part.label.step):
        context, body = seal._context(part.label.address, part.label.step), bytes(part.body)
        with suppress(JobError):
            opened[part.label] = plain = sealing.decrypt(
                job.identities[site].sealing, context, body
            )
            keys |= {plain[start : start + 32] for start in range(0, len(plain) - 31, 32)}
        for key in keys:
            with suppress(InvalidTag):
                opened[part.label] = AESGCM(key).decrypt(body[:12], body[12:], context)
    return opened


def confirmed_by(job, site, secrets):
    """Find the IDs of which some form, under these secrets' exponents, is in what a site has."""
    exponents = [derive_key(secret, "exponent", ANY_CASE_ID) for secret in secrets]
    opened = opened_by(job, site)
    lists = [
        plain
        for label, plain in opened.items()
        if (label.address.channel, label.step) == (Channel.LINK, Step.LINK)
    ]
    known = job.state[site] + b"".join(bytes(part.body) for part in job.parts)
    known += b"".join([*opened.values(), *(psi.tag(each, e) for each in lists for e in exponents)])
    domain, confirmed = b"clearradius link" + job.plan.digest, set()
    for text in CANDIDATES:
        exact, key = digests_of(pl.Series([text, text.upper()]))[:, 0]
        points = psi.hash_to_curve([domain + key.tobytes()])
        points += [psi.blind(np.array([key]), exponent, domain) for exponent in exponents]
        tags = [psi.tag(point, exponent) for point in points for exponent in exponents]
        forms = [text.encode(), exact.tobytes(), key.tobytes(), *points, *tags]
        if any(form in known for form in forms):
            confirmed.add(int(text[-3:]))
    return confirmed


@pytest.mark.parametrize("site", LISTS)
def test_it_opens_only_its_own_messages_and_those_addressed_to_it(job, site):
    received = {part.label for part in job.parts if reaches(job.plan, part.label.address, site)}
    from_others = {label for label in opened_by(job, site) if label.address.sender != site}
    assert from_others == received
    others = [part for part in job.parts if part.label.address.sender != site]
    assert 0 < len(received) < len(others)


@pytest.mark.parametrize("site", LISTS)
def test_it_confirms_no_id_outside_its_own_list(job, site):
    assert confirmed_by(job, site, [job.secrets[site]]) == set(LISTS[site])
    assert [name for name, secret in job.secrets.items() if secret in job.state[site]] == [site]


def test_the_checker_would_confirm_them_with_the_other_sites_secret(job):
    both = [job.secrets["clinic"], job.secrets["lab"]]
    assert confirmed_by(job, "clinic", both) == {*LISTS["clinic"], *LISTS["lab"]}
