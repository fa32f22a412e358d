"""Errors that users see, and the fixed list of reasons for which a job can fail."""

from enum import StrEnum


class ClearRadiusError(Exception):
    """A failure that one sentence explains."""


class InputError(ClearRadiusError, ValueError):
    """A table, option or setting that cannot be used as given."""


class Reason(StrEnum):
    """Why a job failed. Only the code travels; exception text stays where it was raised."""

    sentence: str

    def __new__(cls, code: str, sentence: str = "") -> "Reason":
        reason = str.__new__(cls, code)
        reason._value_ = code
        reason.sentence = sentence
        return reason

    # A rule of the site's policy. The code is the rule's name.
    PARTNERS = "partners", "refused by its rule 'partners': a site in the plan is not pinned"
    PARTNER_KEY = "partner_key", "refused by its rule 'partners': a key is not the pinned one"
    ANALYSTS = (
        "analysts",
        "refused by its rule 'analysts': it has approved no such study for this analyst",
    )
    TARGETS = "targets", "refused by its rule 'targets': this target is not accepted"
    MAX_CLUSTERS = "max_clusters", "refused by its rule 'max_clusters': too many clusters"
    ALLOW_EXACT = "allow_exact", "refused by its rule 'allow_exact': exact jobs are not allowed"
    MIN_OVERLAP = "min_overlap", "refused by its rule 'min_overlap': too few records are linked"
    MAX_LISTED = (
        "max_listed",
        "refused by its rule 'max_listed': another site has listed too many IDs in this study",
    )
    MAX_MATRICES = "max_matrices", "refused by its rule 'max_matrices': the table's cap is reached"
    STUDY = "study", "has approved no study with this purpose, table and partners"
    STUDY_ENDED = "study_ended", "refused because the study's end date has passed"
    STUDY_JOBS = "study_jobs", "refused because the study's job cap is reached"
    STUDY_LABELS = "study_labels", "refused because the study does not allow sharing labels"
    STUDY_KEY = "study_key", "refused because a key is not the one that the study code covers"
    STUDY_DESCRIBING = "study_describing", "refused to cluster on a site that may only describe"
    TABLE_UNKNOWN = "table_unknown", "does not serve a table of that name"
    TABLE_CHANGED = "table_changed", "has a changed table that its owner has not approved yet"
    POLICY_UNREADABLE = (
        "policy_unreadable",
        "cannot read its policy file, so it refuses every job (see 'site check')",
    )
    JOB_REUSED = "job_reused", "refused a job ID that was used before"

    # The data cannot support the job.
    TABLE_UNREADABLE = "table_unreadable", "cannot read its table (its owner can run 'site check')"
    NO_OVERLAP = (
        "no_overlap",
        "shares almost no records with the target; the IDs are spelled differently, a table "
        "needs transposed = true, or the columns under [link] are mixed up",
    )
    LINK_FIELDS = (
        "link_fields",
        "cannot link with another site: either both link by ID, or both map enough of the same "
        "fields under [link] in their tables' descriptions",
    )
    TOO_FEW_RECORDS = (
        "too_few_records",
        "has too few distinct records for that many clusters (similar ones travel as groups of "
        "at least 5); if its table holds one column per record, it is transposed",
    )
    COLLAPSED = (
        "collapsed",
        "found that the classic method's memberships collapsed to 1/c, "
        "as they do on wide or unclustered tables; use the joint method",
    )
    UNRELATED = (
        "unrelated",
        "found that no partner's records bear any relation to its own, so the IDs may not mean the "
        "same people at each site; to insist, use --keep-unrelated (keep_unrelated=True)",
    )
    NO_MODEL = "no_model", "holds no model of that job that fits this table and these sites"

    # A guard of the protocol.
    KEY_SUBSTITUTED = "key_substituted", "found that the plan lists a key that is not its own"
    ALTERED = "altered", "refused a message that was altered or signed for another plan"
    REPLAYED = "replayed", "refused a message replayed from another step"
    MISADDRESSED = "misaddressed", "refused messages that were misaddressed, missing or reordered"
    # Only stored jobs of protocol version 1 have this reason.
    MISLINKED = "mislinked", "found that the coordinator linked records wrongly"
    MALFORMED = "malformed", "sent or received a malformed message"
    DIVERGED = "diverged", "could not resume the job, because its software or stored state changed"
    OTHER_PROCESSOR = (
        "other_processor",
        "could not resume the job, because it moved to a kind of processor that rounds differently",
    )
    OUT_OF_STEP = (
        "out_of_step",
        "is out of step with the coordinator: two agents run on copies of its state folder, or one "
        "party was restored from a backup",
    )

    # Operations.
    DISK_FULL = "disk_full", "has a full disk"
    OUT_OF_MEMORY = "out_of_memory", "has too little memory for this job"
    NOT_STORED = "not_stored", "could not store its result; its owner can see why in 'site status'"
    TOO_LARGE = (
        "too_large",
        "would have to send a message over the size limit; ask for fewer clusters or starts",
    )
    UPGRADED = "upgraded", "was upgraded while the job was open; submit the job again"
    DEADLINE = "deadline", "did not answer before the deadline"
    REVOKED = "revoked", "had its credential revoked"
    CANCELLED = "cancelled", "cancelled the job"
    INTERNAL = "internal", "met an unexpected error; the details are in its own log"

    def explain(self, party: str) -> str:
        return f"'{party}' {self.sentence}."


class JobError(ClearRadiusError, ValueError):
    """Ends a job. `reason` may be sent on; `detail` is for this party's own user and log."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail or f"This site {self.reason.sentence}."
