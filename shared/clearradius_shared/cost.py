"""The most that a job can send from a table, which is known from its request alone."""

from clearradius_shared.methods import METHODS
from clearradius_shared.plan import Assignment, Fitting, JobRequest, Linking

MOST_OPENINGS = 2
"""A partner opens some records, and more only if the first do not settle the target's tests."""
# This is room for heads, keys and scores, and for openings and links, which cover few records.
_OTHER_BYTES = 2_000_000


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


def largest_envelope_bytes(request: JobRequest, records: int) -> int:
    """Bound the size of any site's envelope, given how many records the target has."""
    if not request.partners or isinstance(request.kind, Linking):
        return _OTHER_BYTES
    c = request.clusters[-1]
    if request.exact:
        cell_bits = 64
    else:
        cell_bits = 2 if METHODS[request.method].answers_target else max(8, 2 * c).bit_length()
    # Beside a row of the partition, a record may have a working label and a final one.
    return records * (c * cell_bits + 2 * c.bit_length()) // 8 + _OTHER_BYTES
