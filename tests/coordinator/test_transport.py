"""How a member's client treats the environment's proxies, and a request to wait."""

import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest

from clearradius_site.agent.backoff import retry
from clearradius_site.client import transport
from clearradius_site.client.connection import Unavailable
from clearradius_site.client.proxies import environment_proxy
from support.coordinator import running

PROXY = "http://proxy.invalid:3128"


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("*.nhs.invalid", "a.b.nhs.invalid", "a.notnhs.invalid"),
        (".nhs.invalid", "a.nhs.invalid:8443", "nhs.invalid.test"),
        ("other, NHS.invalid", "nhs.invalid", "anhs.invalid"),
        ("other nhs.invalid", "a.nhs.invalid", "a.invalid"),
        ("nhs.invalid:443", "nhs.invalid", "nhs.invalid:8443"),
        ("*.nhs.invalid:8443", "a.nhs.invalid:8443", "a.nhs.invalid"),
        ("192.0.2.0/25", "192.0.2.7:8443", "192.0.2.200"),
        ("192.0.2.0/25", "192.0.2.7", "nhs.invalid"),
        ("192.0.2.7:443", "192.0.2.7", "192.0.2.7:8443"),
        ("2001:db8::/48", "[2001:db8::5]:8443", "[2001:db8:1::5]"),
        ("[2001:db8::5]:443", "[2001:db8::5]", "[2001:db8::5]:8443"),
    ],
)
def test_no_proxy_takes_wildcards_ranges_and_ports(monkeypatch, no_proxy, exempt, proxied):
    """Only the choice of a proxy is made here; nothing is dialled."""
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", no_proxy)
    assert environment_proxy(httpx.URL(f"https://{exempt}")) is None
    assert environment_proxy(httpx.URL(f"https://{proxied}")) == PROXY


def pause_asked_by(header):
    busy = httpx.MockTransport(lambda _: httpx.Response(503, headers={"retry-after": header}))
    with httpx.Client(transport=busy) as client, pytest.raises(Unavailable) as raised:
        transport.send(client, client.build_request("GET", "https://coordinator.invalid"))
    return raised.value.retry_after


def test_a_proxys_retry_after_is_read_as_seconds_or_a_date_and_is_capped():
    now = datetime.now(UTC)
    assert pause_asked_by("30") == 30
    assert 200 < pause_asked_by(format_datetime(now + timedelta(seconds=300), True)) <= 300
    assert pause_asked_by(format_datetime(now - timedelta(1), True)) == 0
    assert pause_asked_by("86400") == transport.MAX_RETRY_AFTER_SECONDS
    assert pause_asked_by("soon") is None


def test_the_coordinators_own_retry_after_reaches_the_caller(tmp_path):
    with running(tmp_path, requests_per_second=1) as service, pytest.raises(Unavailable) as raised:
        for _ in range(100):
            service.member("a").me()
    assert raised.value.retry_after == 1


def test_the_agent_waits_as_long_as_it_was_asked_to():
    attempts = []

    def busy_at_first():
        attempts.append(time.monotonic())
        if len(attempts) == 1:
            raise Unavailable("Busy.", retry_after=0.4)

    retry(busy_at_first, threading.Event(), when=lambda _: True)
    assert attempts[1] - attempts[0] >= 0.39
