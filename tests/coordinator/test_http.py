"""Limits, bad requests and monitoring."""

import asyncio
import logging
from contextlib import suppress

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies
from hypothesis.errors import Unsatisfiable
from prometheus_client.parser import text_string_to_metric_families

from clearradius_coordinator.web import access
from clearradius_shared.api import PROTOCOL_HEADER, Invite
from clearradius_shared.errors import ClearRadiusError
from clearradius_shared.limits import CHUNK_BYTES
from clearradius_site.client import transport
from clearradius_site.client.connection import Unavailable
from support.coordinator import envelope, running


async def reply_to(coordinator, head, body=b""):
    """Leaves the request unfinished: a reply shows that the server did not wait for the rest."""
    reader, writer = await asyncio.open_connection("127.0.0.1", coordinator.port)
    writer.write(f"POST /v1/enrol HTTP/1.1\r\nhost: here\r\n{head}\r\n\r\n".encode() + body)
    line = await asyncio.wait_for(reader.readline(), 10)
    writer.close()
    return line


async def test_an_oversized_body_is_refused_before_it_is_sent(coordinator):
    assert b" 413 " in await reply_to(coordinator, "content-length: 10000000000")


async def test_a_body_of_undeclared_length_is_refused_at_the_limit(coordinator):
    start = b"ffffffff\r\n" + bytes(CHUNK_BYTES + 1)
    assert b" 413 " in await reply_to(coordinator, "transfer-encoding: chunked", start)


async def test_shutdown_answers_open_long_polls(coordinator):
    plan = coordinator.submit("a", "b")
    post = asyncio.create_task(
        asyncio.to_thread(coordinator.member("a").exchange, plan.job, 0, envelope(plan, 0, "a"))
    )
    while "a" in coordinator.analyst().status(plan.job).awaiting:
        await asyncio.sleep(0.01)
    await asyncio.to_thread(coordinator.stop)
    with pytest.raises(Unavailable, match="shutting down"):
        await post


async def test_twenty_sites_waiting_at_once_all_get_their_inboxes(coordinator):
    plan = coordinator.submit(*(f"site {number}" for number in range(20)))

    async def post(client, site):
        body = envelope(plan, 0, site)
        return await client.put(
            f"/v1/jobs/{plan.job}/steps/0",
            params={"size": len(body), "wait": 20},
            headers={"authorization": f"Bearer {coordinator.member(site).credential.token}"},
            content=body,
        )

    async with httpx.AsyncClient(base_url=coordinator.url, trust_env=False, timeout=30) as client:
        replies = await asyncio.gather(*(post(client, site) for site in plan.sites))
    assert [reply.content.count(b"sealed by") for reply in replies] == [19] + [1] * 19


@pytest.mark.parametrize(
    "body",
    [
        '{"purpose": ["PLANTED"]}',
        '{"purpose": "x", "tables": {"PLANTED\\u0000": "main"}}',
        '{"purpose": "x", "tables": {"a": "a"}, "target": "a", "clusters": [2], "alpha": [[NaN]]}',
        '{"purpose": "x", "tables": {"a": "a"}, "target": "a", "clusters": [2], "alpha": [[0]],'
        ' "PLANTED": 1}',
        '{"purpose": "PLANTED \\ud800"}',
        "PLANTED",
        "[" * 100_000,
    ],
    ids=range(7),
)
def test_a_bad_request_is_refused_without_being_echoed(shared, body):
    headers = {"content-type": "application/json"}
    shared.analyst()
    reply = shared.raw("ana").post("/v1/jobs", content=body, headers=headers)
    assert reply.status_code in (400, 422) and reply.json()["code"] == "invalid"
    assert "PLANTED" not in reply.text


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running(tmp_path_factory.mktemp("http")) as started:
        yield started


def test_a_version_mismatch_is_named_on_both_sides(shared, monkeypatch):
    reply = shared.raw().get("/v1/me", headers={PROTOCOL_HEADER: "3"})
    assert reply.status_code == 400
    assert "version 2 and this installation speaks version 3" in reply.json()["message"]
    analyst = shared.analyst()
    monkeypatch.setattr(transport, "PROTOCOL_VERSION", 3)
    with pytest.raises(ClearRadiusError, match="coordinator speaks protocol version 2") as raised:
        analyst.me()
    assert not isinstance(raised.value, Unavailable)


def test_an_analysts_program_may_name_the_first_protocol_version_and_a_site_may_not(shared):
    shared.analyst()
    shared.member("a")
    headers = {PROTOCOL_HEADER: "1"}
    assert shared.raw("ana").get("/v1/jobs", headers=headers).status_code == 200
    assert shared.raw("a").get("/v1/work", headers=headers).json()["code"] == "protocol"


def test_one_callers_flood_does_not_slow_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "ANONYMOUS_REQUESTS_PER_SECOND", 1)
    with running(tmp_path, requests_per_second=1) as service:
        noisy, quiet = service.member("noisy"), service.member("quiet")
        with pytest.raises(Unavailable, match="Too many requests"):
            for _ in range(100):
                noisy.me()
        assert {service.raw().get("/v1/me").status_code for _ in range(30)} == {401, 429}
        assert quiet.me().name == "quiet"


def test_metrics_count_jobs_and_logs_hold_no_secret(coordinator, caplog):
    caplog.set_level(logging.DEBUG, "clearradius_coordinator")
    invite = coordinator.invite("late")
    coordinator.finish(plan := coordinator.submit("a", "b"))
    coordinator.submit("a", "b")
    coordinator.operator()
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(coordinator.raw("olu").get("/metrics").text)
        for sample in family.samples
    }
    sent = sum(site.bytes_sent for site in coordinator.analyst().status(plan.job).sites.values())
    assert samples["clearradius_relayed_bytes_total",] == sent
    assert samples["clearradius_jobs", "running"] == 1
    assert samples["clearradius_jobs_ended_total", "finished"] == 1
    assert samples["clearradius_step_seconds_count",] == 5
    assert samples["clearradius_sites_online",] == 2
    assert samples["clearradius_requests_total", "submit", "201"] == 2
    logged = repr([vars(record) for record in caplog.records])
    assert "job finished" in logged and "post_envelope" in logged
    secrets = [member.credential.token for member in coordinator.members.values()]
    assert not [
        word for word in (*secrets, Invite.decode(invite).code, "sealed by") if word in logged
    ]


def test_schemathesis_gets_no_server_error(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "ANONYMOUS_REQUESTS_PER_SECOND", 1000)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    statuses = set()
    with running(tmp_path, max_running_jobs=99) as service:
        schema = schemathesis.openapi.from_dict(service.app.openapi())
        for found in schema.get_all_operations():
            operation = found.ok()
            caller = service.analyst()
            if operation.path.endswith(("{step}", "work", "token")):
                caller = service.member("rotated" if operation.path.endswith("token") else "a")
            for mode in schemathesis.GenerationMode:
                # A route without inputs has no invalid case.
                with suppress(Unsatisfiable):
                    fuzz(service, operation.as_strategy(generation_mode=mode), caller, statuses)
    assert {200, 202, 404, 410, 422} <= statuses
    assert max(statuses) < 500


def fuzz(service, cases, caller, statuses):
    plan = service.submit("a", "b")

    @settings(
        max_examples=8,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, strategies.booleans())
    def check(case, random_job):
        # Random IDs alone would never get past the first lookup, and real waits would be slow.
        if "{job}" in case.path and not random_job:
            case.path_parameters = {"job": plan.job, "step": 0}
        if isinstance((case.query or {}).get("wait"), int | float) and 0 < case.query["wait"] <= 25:
            case.query["wait"] = 0.001
        token = {"Authorization": f"Bearer {caller.credential.token}"}
        reply = case.call(base_url=service.url, headers=token)
        statuses.add(reply.status_code)
        assert reply.status_code < 500, reply.text

    check()
