"""The most that a job can send from a table, which is known from its request alone."""

from clearradius_shared.methods import METHODS
from clearradius_shared.plan import Assignment, Fitting, JobRequest, Linking

MOST_OPENINGS = 2
"""A partner opens some records, and more only if the first do not settle the target's tests."""


def most_matrices(request: JobRequest, site: str) -> int:
    """The most matrices that the job can count against the cap of this site's table."""
    if not request.partners or site in request.describing:
        return 0
    is_target = site == request.target
    final_labels = int(is_target and request.share_labels)
    match request.kind:
        case Linking():
            return 0
        case Assignment():
            return 1 + final_labels
        case Fitting():
            method = METHODS[request.method]
            openings = 0 if is_target else MOST_OPENINGS
            rounds = method.most_matrices(request.max_rounds, request.stability, is_target)
            return openings + rounds + method.closing_rounds + final_labels
