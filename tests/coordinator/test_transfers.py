"""Large messages get through slow lines and cutting proxies, and never fill the memory."""

import gc
import http.client
import random
import tracemalloc

import httpx
import pytest

from clearradius_coordinator import protocol
from clearradius_coordinator.jobs import envelopes
from clearradius_coordinator.store.jobs import Slot
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import CHUNK_BYTES
from clearradius_site.client import connection, transfers
from clearradius_site.client.connection import Connection, Unavailable
from support.coordinator import envelope, running
from support.relays import relay_to


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running(tmp_path_factory.mktemp("transfers"), max_running_jobs=99) as started:
        yield started


@pytest.fixture
def line(service):
    """A relay, with the connection of the site `a` that goes through it as `line.site`."""
    with relay_to(service.port) as relay:
        held = service.member("a").credential
        relayed = held.model_copy(update={"url": f"http://127.0.0.1:{relay.port}"})
        with Connection(service.credential_path("a"), credential=relayed) as relay.site:
            yield relay


def first_step(service, size):
    """A new job in which `b` has posted; with the envelope that `a` owes, and its inbox."""
    plan = service.submit("a", "b")
    posts = {site: envelope(plan, 0, site, random.Random(site).randbytes(size)) for site in "ab"}
    service.member("b").exchange(plan.job, 0, posts["b"], 0)
    sent = {site: len(post) for site, post in posts.items()}
    return plan.job, posts["a"], protocol.inbox(plan, "a", posts.get, sent)


def persist(call, attempts=12):
    """Repeat a call as the agent does."""
    for _ in range(attempts - 1):
        try:
            return call()
        except Unavailable:
            pass
    return call()


@pytest.mark.parametrize(("cut", "size"), [(1_500_000, 5_000_000), (100_000, 600_000)])
def test_a_proxy_that_cuts_every_connection_passes_the_check_and_a_job(service, line, cut, size):
    job, post, inbox = first_step(service, size)
    line.cut_after = cut
    assert persist(lambda: line.site.exchange(job, 0, post)) == inbox
    assert line.cuts > 3
    assert line.site.probe() == CHUNK_BYTES


def test_a_download_resumes_after_an_outage_without_a_new_upload(service, line, monkeypatch):
    job, post, inbox = first_step(service, 2_000_000)
    send, requests = connection.send, []

    def failing_twice(client, request):
        requests.append((request.method, int(request.url.params["offset"])))
        if [method for method, _ in requests].count("GET") in (2, 3):
            raise Unavailable("The line is down.")
        return send(client, request)

    monkeypatch.setattr(connection, "send", failing_twice)
    with pytest.raises(Unavailable):
        line.site.exchange(job, 0, post)
    interrupted = len(requests)
    assert line.site.exchange(job, 0, post) == inbox
    assert requests[interrupted] == requests[interrupted - 1] and requests[interrupted][1] > 0


def test_an_uplink_too_slow_for_a_whole_chunk_still_carries_an_envelope(service, line):
    """As 12 kB/s is to the real time-out of a minute, only sixty times as fast."""
    job, post, inbox = first_step(service, 1_100_000)
    line.upload_rate = 720_000
    line.site._client.timeout = httpx.Timeout(1)
    assert persist(lambda: line.site.exchange(job, 0, post), attempts=30) == inbox


def test_the_check_fails_where_no_job_could_run(line):
    line.cut_after = transfers.SMALLEST_CHUNK_BYTES // 2
    assert line.site.me().name == "a"
    with pytest.raises(Unavailable):
        line.site.probe()


def test_chunks_may_be_cut_and_repeated_anywhere(service):
    job, post, inbox = first_step(service, 300)
    draw, received, route = random.Random(0), 0, f"/v1/jobs/{job}/steps/0"
    while received < len(post):
        start = draw.randint(max(received - 9, 0), received)
        chunk = post[start : start + draw.randint(1, 40)]
        query = {"offset": start, "size": len(post)}
        assert service.raw("a").put(route, params=query, content=chunk).is_success
        received = max(received, start + len(chunk))
    service.restart()
    queries = [{"offset": start, "limit": 37} for start in range(0, len(inbox), 37)]
    assert b"".join(service.raw("a").get(route, params=each).content for each in queries) == inbox


def test_fetching_further_puts_the_deadline_off_and_fetching_again_does_not(service):
    job, post, _ = first_step(service, 300)
    service.member("a").exchange(job, 0, post)
    upload = service.server.service.scheduler.envelopes.uploads[Slot(job, 0, "a")]
    times = [upload.advanced_at]
    for offset in (100, 100, 200):
        service.raw("a").get(f"/v1/jobs/{job}/steps/0", params={"offset": offset})
        times.append(upload.advanced_at)
    assert times[0] < times[1] == times[2] < times[3]


def test_the_coordinator_never_holds_an_envelope_or_an_inbox(service, monkeypatch):
    monkeypatch.setattr(envelopes, "CACHE_BYTES", CHUNK_BYTES)
    job, post, inbox = first_step(service, 30 * CHUNK_BYTES)
    headers = {"authorization": f"Bearer {service.member('a').credential.token}"}
    # Unlike httpx, this client leaves no garbage that would be counted as the coordinator's.
    client = http.client.HTTPConnection("127.0.0.1", service.port)

    def call(method, offset, body=None):
        route = f"/v1/jobs/{job}/steps/0?offset={offset}&size={len(post)}"
        client.request(method, route, body, headers)
        return client.getresponse().read()

    gc.disable()
    tracemalloc.start()
    try:
        for start in range(0, len(post), CHUNK_BYTES):
            call("PUT", start, post[start : start + CHUNK_BYTES])
        for start in range(0, len(inbox), CHUNK_BYTES):
            assert call("GET", start) == inbox[start : start + CHUNK_BYTES]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()
        client.close()
    assert peak < len(inbox) / 2


def test_an_envelope_over_the_limit_is_refused_by_name_before_it_is_sent(service, monkeypatch):
    plan = service.submit("a", "b")
    monkeypatch.setattr(connection, "MAX_MESSAGE_BYTES", 100)
    with pytest.raises(JobError) as refused:
        service.member("a").exchange(plan.job, 0, envelope(plan, 0, "a"))
    assert refused.value.reason == Reason.TOO_LARGE
