"""Invites, credentials and the trust between a member and its coordinator."""

import json
import stat
import time

import pytest
import trustme

from clearradius_coordinator import admin, certificate
from clearradius_shared.api import Invite, Role
from clearradius_shared.errors import ClearRadiusError, InputError
from clearradius_shared.limits import CHUNK_BYTES
from clearradius_site.client import connection
from clearradius_site.client.connection import Connection, Unauthorized, Unavailable, enrol
from clearradius_site.client.credential import Credential
from support.coordinator import made_up_keys, read_elsewhere, running


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running(tmp_path_factory.mktemp("membership"), "https") as started:
        yield started


@pytest.fixture
def path(tmp_path):
    return tmp_path / "member" / "credential.json"


@pytest.fixture
def lose_a_reply(monkeypatch):
    """The next request that is not a GET takes effect, but its caller never hears so."""
    send = connection.send

    def lossy(client, request):
        reply = send(client, request)
        if request.method != "GET":
            monkeypatch.setattr(connection, "send", send)
            raise Unavailable("The reply was lost.")
        return reply

    return lambda: monkeypatch.setattr(connection, "send", lossy)


def name_at(path):
    with Connection(path) as member:
        return member.me().name


def test_an_invite_works_once_but_its_owner_may_repeat_it(service, path, tmp_path):
    invite, keys = service.invite("once"), made_up_keys()
    first = enrol(f" '{invite[:70]}\r\n{invite[70:]}'\n", path, keys=keys)
    with pytest.raises(Unauthorized, match="has been used"):
        enrol(invite, tmp_path / "second.json", keys=keys)
    assert enrol(invite, path, keys=keys) == first
    with pytest.raises(InputError, match="already joined"):
        service.invite("once")


def test_enrolment_survives_a_lost_reply(service, path, lose_a_reply):
    invite = service.invite("unlucky", Role.ANALYST)
    lose_a_reply()
    with pytest.raises(Unavailable):
        enrol(invite, path)
    enrol(invite, path)
    assert name_at(path) == "unlucky"


def test_expired_replaced_and_withdrawn_invites_are_refused(service, path):
    expired = service.invite("slow", Role.ANALYST, hours=1e-9)
    replaced, withdrawn = (service.invite("twice", Role.ANALYST) for _ in range(2))
    admin.revoke(service.state, "twice")
    time.sleep(0.001)
    for invite, cause in ((expired, "expired"), (replaced, "unknown"), (withdrawn, "withdrawn")):
        with pytest.raises(Unauthorized, match=cause):
            enrol(invite, path)
    with pytest.raises(InputError, match="join with an invite"):
        Connection(path.with_name("absent.json"))


def test_a_wrong_invite_harms_neither_the_invite_nor_the_credential(service, path, tmp_path):
    enrol(service.invite("settled", Role.ANALYST), path)
    for_site, for_other = service.invite("a site"), service.invite("another", Role.ANALYST)
    elsewhere = Invite(url="http://127.0.0.1:1", name="settled", role="analyst", code="x").encode()
    for text, cause in (
        (for_site, "use 'site join'"),
        (for_other, "already belongs to the analyst 'settled'"),
        (elsewhere, f"'settled' of {service.url}"),
        (for_other[:-20], "not a whole invite"),
        ("", "not a whole invite"),
    ):
        with pytest.raises(InputError, match=cause):
            enrol(text, path)
    assert name_at(path) == "settled"
    assert enrol(for_other, tmp_path / "other.json").name == "another"


@pytest.mark.parametrize("name", ["coordinator", "", " padded", "line\nbreak", "x" * 201])
def test_unusable_names_are_refused(service, name):
    with pytest.raises(InputError, match="name"):
        service.invite(name)


@pytest.mark.parametrize("lost", [False, True])
def test_rotation_ends_the_old_token_and_a_running_agent_follows(service, path, lose_a_reply, lost):
    name = f"rotating {lost}"
    old = enrol(service.invite(name, Role.ANALYST), path).token
    with Connection(path) as agent, Connection(path) as command:
        if lost:
            lose_a_reply()
            with pytest.raises(Unavailable):
                command.rotate()
        else:
            command.rotate()
        assert service.server.service.members.authenticate(old) is None
        assert agent.me().name == name_at(path) == name
        command.rotate()
        assert agent.me().name == name


def test_secrets_are_hashed_at_rest_and_files_are_private(service, path):
    invite = service.invite("private", Role.ANALYST)
    token = enrol(invite, path).token
    stored = b"".join(map(read_elsewhere, service.state.iterdir()))
    assert b"private" in stored
    assert token.encode() not in stored and Invite.decode(invite).code.encode() not in stored
    names = ("key.pem", "coordinator.toml", "coordinator.db")
    for file in (path, *(service.state / name for name in names)):
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert token not in repr(Credential.load(path))


def test_when_a_site_was_last_seen_survives_a_restart(coordinator):
    site, analyst = coordinator.member("a"), coordinator.analyst()
    assert analyst.sites()[0].last_seen is None
    site.work(wait=0)
    seen = analyst.sites()[0].last_seen
    coordinator.restart()
    assert abs(analyst.sites()[0].last_seen - seen).total_seconds() < 0.001


def test_a_newer_or_damaged_credential_is_a_clear_error(tmp_path):
    path = tmp_path / "credential.json"
    for text, cause in ((json.dumps({"version": 2}), "newer"), ("{", "not a readable")):
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            Connection(path)


def test_only_the_pinned_certificate_is_trusted(tmp_path):
    with running(tmp_path, "https") as service:
        site = service.member("a")
        assert site.probe() == CHUNK_BYTES
        service.stop()
        with pytest.raises(Unavailable, match="Cannot reach the coordinator"):
            site.me()
        for name, pem in zip(
            ("certificate", "key"), certificate.generate("127.0.0.1"), strict=True
        ):
            (service.state / f"{name}.pem").write_bytes(pem)
        service.start()
        with pytest.raises(ClearRadiusError, match="not the pinned one") as raised:
            site.me()
        assert not isinstance(raised.value, Unavailable)


def test_the_operators_own_certificate_needs_a_trusted_authority(tmp_path, path, monkeypatch):
    authority, ca_file, pem = trustme.CA(), tmp_path / "ca.pem", str(tmp_path / "server.pem")
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with running(tmp_path, "https", tls_certificate=pem, tls_key=pem) as service:
        invite = service.invite("ana", Role.ANALYST)
        with pytest.raises(ClearRadiusError, match="not trusted"):
            enrol(invite, path)
        misnamed = Invite.decode(invite).model_copy(
            update={"url": f"https://localhost:{service.port}"}
        )
        with pytest.raises(ClearRadiusError, match="mismatch"):
            enrol(misnamed.encode(), path, ca_file=ca_file)
        enrol(invite, path, ca_file=ca_file)
        assert name_at(path) == "ana"
        # OpenSSL's own way of naming the system's trust store.
        monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
        assert service.operator().me().role == Role.OPERATOR


def test_loopback_ignores_the_environments_proxy_but_not_an_explicit_one(
    service, coordinator, monkeypatch
):
    # A second coordinator stands in for a proxy that refuses to connect.
    for variable in ("https_proxy", "http_proxy", "all_proxy"):
        monkeypatch.setenv(variable, coordinator.url)
    monkeypatch.setenv("no_proxy", "")
    assert service.member("direct").me().name == "direct"
    with (
        Connection(service.credential_path("direct"), proxy=coordinator.url) as proxied,
        pytest.raises(Unavailable, match="The proxy refused"),
    ):
        proxied.me()


def test_plain_http_is_refused_off_loopback_by_both_sides(tmp_path, path):
    url = "http://coordinator.invalid:8080"
    with pytest.raises(InputError, match="only on loopback"):
        enrol(Invite(url=url, name="a", role=Role.ANALYST, code="x").encode(), path)
    with pytest.raises(InputError, match="only on loopback"):
        admin.init(tmp_path, url)
    with pytest.raises(InputError, match="only on loopback"):
        admin.init(tmp_path, "http://127.0.0.1:8080", host="0.0.0.0")
    assert list(tmp_path.iterdir()) == []
