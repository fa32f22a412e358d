"""Every route against every kind of caller."""

import pytest

from clearradius.request import build_request
from clearradius_coordinator import admin
from clearradius_coordinator.web.app import ROUTERS
from clearradius_coordinator.web.console import COOKIE
from clearradius_shared.api import Invite, Role, hash_secret
from clearradius_shared.study import StudyRequest
from support.coordinator import envelope, running

CALLERS = {
    "nobody": None,
    "forged": None,
    "revoked site": Role.SITE,
    "revoked analyst": Role.ANALYST,
    "revoked operator": Role.OPERATOR,
    "other job's site": Role.SITE,
    "other analyst": Role.ANALYST,
    "site": Role.SITE,
    "ana": Role.ANALYST,
    "operator": Role.OPERATOR,
}
STRANGERS = 5

# The status for: any stranger; another job's site; another analyst; then the job's own site, its
# analyst, and an operator.
ROUTES = {
    "POST /v1/enrol": (401, 401, 401, 401, 401, 401),
    "GET /v1/me": (401, 200, 200, 200, 200, 200),
    "PUT /v1/me/token": (401, 409, 409, 409, 409, 409),
    "PUT /v1/probe": (401, 200, 200, 200, 200, 200),
    "GET /v1/probe": (401, 200, 200, 200, 200, 200),
    "GET /v1/sites": (401, 403, 200, 403, 200, 200),
    "POST /v1/studies": (401, 403, 201, 403, 201, 403),
    "GET /v1/studies": (401, 200, 200, 200, 200, 200),
    "PUT /v1/studies/{code}/decision": (401, 404, 403, 204, 403, 403),
    "GET /v1/work": (401, 200, 403, 200, 403, 403),
    "POST /v1/jobs": (401, 403, 201, 403, 201, 403),
    "GET /v1/jobs": (401, 200, 200, 200, 200, 200),
    "GET /v1/jobs/{job}": (401, 404, 404, 200, 200, 200),
    "POST /v1/jobs/{job}/cancel": (401, 403, 404, 403, 200, 410),
    "PUT /v1/jobs/{job}/steps/{step}": (401, 404, 403, 202, 403, 403),
    "GET /v1/jobs/{job}/steps/{step}": (401, 404, 403, 202, 403, 403),
    "PUT /v1/jobs/{job}/release": (401, 404, 403, 409, 403, 403),
    "GET /v1/jobs/{job}/release": (401, 404, 404, 404, 200, 404),
    "DELETE /v1/jobs/{job}/release": (401, 204, 204, 204, 204, 204),
    "GET /v1/releases": (401, 200, 403, 200, 403, 403),
    "GET /metrics": (401, 403, 403, 403, 403, 200),
    "GET /console/": (303, 303, 303, 303, 303, 200),
    "GET /console/jobs/{job}": (303, 303, 303, 303, 303, 200),
    "POST /console/sign-in": (401, 401, 401, 401, 401, 401),
    "GET /console/sign-in": (200,) * 6,
    "GET /console": (303,) * 6,
    "GET /": (303,) * 6,
    "GET /health/live": (200,) * 6,
    "GET /health/ready": (200,) * 6,
    "GET /docs": (200,) * 6,
    "GET /openapi.json": (200,) * 6,
    "GET /style.css": (200,) * 6,
    # Last, because it ends the operator's credential.
    "POST /console/sign-out": (303,) * 6,
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("clearradius_coordinator.web.access.ANONYMOUS_REQUESTS_PER_SECOND", 1000)
        with running(tmp_path_factory.mktemp("access"), max_running_jobs=99) as started:
            for name, role in CALLERS.items():
                if role:
                    started.member(name, role)
                if name.startswith("revoked"):
                    admin.revoke(started.state, name)
            started.submit("other job's site", "partner")
            yield started


def test_the_table_has_a_row_for_every_route(service):
    own = [route for route in service.app.routes if hasattr(route, "methods")]
    served = {
        f"{method} {route.path}"
        for route in (*own, *(route for router in ROUTERS for route in router.routes))
        for method in route.methods - {"HEAD"}
    }
    assert served == ROUTES.keys()


@pytest.mark.parametrize("route", ROUTES)
def test_each_caller_gets_what_its_role_allows(service, route):
    plan = service.submit("site", "partner", purpose=f"confidential purpose of {route}")
    post = envelope(plan, 0, "site")
    taken = hash_secret(service.member("partner").credential.token)
    request = build_request({"partner": "main"}, clusters=2, purpose="Another")
    terms = StudyRequest(purpose="confidential study", sites={"site": ["main"]}, target="site")
    code = service.analyst().propose(terms).code
    service.app.state.service.releases.put(plan.job, "site", "ana", b"confidential report")
    extras = {
        "GET /v1/jobs/{job}/release": {"params": {"sender": "site"}},
        "DELETE /v1/jobs/{job}/release": {"params": {"sender": "site"}},
        "POST /v1/studies": {"json": {"purpose": "x", "sites": {"site": ["x"]}, "target": "site"}},
        "PUT /v1/studies/{code}/decision": {"json": {"decision": "approved"}},
        "POST /v1/enrol": {"json": {"code": "guessed", "token_hash": "0" * 64}},
        # A token that is in use is refused only once the caller is known.
        "PUT /v1/me/token": {"json": {"token_hash": taken}},
        "POST /v1/jobs": {"json": request.model_dump(mode="json")},
        "PUT /v1/jobs/{job}/steps/{step}": {"content": post, "params": {"size": len(post)}},
    }.get(route, {})
    method, path = route.format(job=plan.job, step=0, code=code).split()
    statuses = []
    for caller, role in CALLERS.items():
        token = service.member(caller).credential.token if role else "x" * 43
        headers = {"authorization": f"Bearer {token}", "cookie": f"{COOKIE}={token}"}
        reply = service.raw().request(
            method, path, headers=None if caller == "nobody" else headers, **extras
        )
        statuses.append(reply.status_code)
        if caller not in ("site", "ana", "operator"):
            assert plan.job not in reply.text and "confidential" not in reply.text
    stranger, *members = ROUTES[route]
    assert statuses == [stranger] * STRANGERS + members


def test_a_console_cookie_is_no_key_to_the_api_and_a_sites_invite_none_to_the_console(service):
    token = service.operator("second operator").credential.token
    assert service.raw().get("/v1/jobs", headers={"cookie": f"{COOKIE}={token}"}).status_code == 401
    invite = Invite.decode(service.invite("newcomer", Role.ANALYST))
    relabelled = invite.model_copy(update={"role": Role.OPERATOR}).encode()
    reply = service.raw().post("/console/sign-in", data={"invite": relabelled})
    assert reply.status_code == 401 and "set-cookie" not in reply.headers
