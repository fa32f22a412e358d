"""Who is calling, whether they may, and how often."""

import time
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from clearradius_coordinator.refusal import Refusal
from clearradius_coordinator.service import Service
from clearradius_coordinator.web.listener import ON_AUTHENTICATED
from clearradius_shared.api import PROTOCOL_HEADER, Member, Role, version_mismatch
from clearradius_shared.limits import PROTOCOL_VERSION

ANONYMOUS_REQUESTS_PER_SECOND = 20
BURST_SECONDS = 10


class RateLimit:
    """A token bucket per caller."""

    MAX_CALLERS = 10_000

    def __init__(self, per_second: float) -> None:
        self._cost = 1 / per_second
        self._paid_until: dict[str, float] = {}

    def spend(self, caller: str) -> None:
        now = time.monotonic()
        until = max(now, self._paid_until.get(caller, now)) + self._cost
        if until - now > BURST_SECONDS:
            raise Refusal("rate_limited", "Too many requests; try again in a moment.")
        if len(self._paid_until) >= self.MAX_CALLERS:
            self._paid_until.clear()
        self._paid_until[caller] = until


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def count_anonymous(request: Request) -> None:
    """Count by address. Members are counted by name, so these calls cannot crowd them out."""
    request.app.state.anonymous_rate.spend(request.client.host if request.client else "")


def check_version(request: Request, oldest: int) -> None:
    """Refuse a caller that names a protocol version before `oldest`, or one after this one."""
    version = request.headers.get(PROTOCOL_HEADER, str(PROTOCOL_VERSION))
    if version not in map(str, range(oldest, PROTOCOL_VERSION + 1)):
        theirs = version[:9] if version.isdecimal() else "unknown"
        raise Refusal("protocol", version_mismatch(PROTOCOL_VERSION, theirs))


async def identify(request: Request, token: str | None, *roles: Role) -> Member:
    service = service_of(request)
    member = await service.run(service.authenticate, token) if token else None
    if member is None:
        count_anonymous(request)
        raise Refusal(
            "unauthorized", "The coordinator does not know this credential, or revoked it."
        )
    request.scope["member"] = member.name
    request.scope["state"][ON_AUTHENTICATED]()
    request.app.state.member_rate.spend(member.name)
    if member.role == Role.SITE:
        # The versions differ only in what sites send, so other members' programs keep working.
        check_version(request, oldest=PROTOCOL_VERSION)
    if member.role not in roles:
        raise Refusal(
            "forbidden", f"Only {' and '.join(f'{role}s' for role in roles)} may do this."
        )
    return member


class _Bearer(HTTPBearer):
    def __init__(self, *roles: Role) -> None:
        super().__init__(scheme_name="token", auto_error=False)
        self._roles = roles

    async def __call__(self, request: Request) -> Member:  # type: ignore[override]
        given = await super().__call__(request)
        return await identify(request, given.credentials if given else None, *self._roles)


Anyone = Annotated[Member, Depends(_Bearer(*Role))]
Site = Annotated[Member, Depends(_Bearer(Role.SITE))]
Analyst = Annotated[Member, Depends(_Bearer(Role.ANALYST))]
Operator = Annotated[Member, Depends(_Bearer(Role.OPERATOR))]
AnalystOrOperator = Annotated[Member, Depends(_Bearer(Role.ANALYST, Role.OPERATOR))]
