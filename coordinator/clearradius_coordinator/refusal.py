"""The coordinator's ways of saying no."""

from clearradius_shared.api import COORDINATOR, Failure, Problem, ProblemCode
from clearradius_shared.errors import ClearRadiusError, Reason

HTTP_STATUS: dict[ProblemCode, int] = {
    "protocol": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "ended": 410,
    "too_large": 413,
    "invalid": 422,
    "rate_limited": 429,
    "internal": 500,
    "unavailable": 503,
    "disk_full": 507,
}


class Refusal(ClearRadiusError):
    """A request cannot be met. The caller is sent its `problem`."""

    def __init__(self, code: ProblemCode, message: str, failure: Failure | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(code=code, message=message, failure=failure)


class DiskFull(Refusal):
    """A write was rolled back for lack of space."""

    def __init__(self) -> None:
        failure = Failure(party=COORDINATOR, reason=Reason.DISK_FULL)
        super().__init__("disk_full", "The coordinator has a full disk.", failure)


class DatabaseDown(Refusal):
    """The database failed, and a write may or may not have been kept."""

    def __init__(self) -> None:
        super().__init__("unavailable", "The coordinator cannot use its database at the moment.")
