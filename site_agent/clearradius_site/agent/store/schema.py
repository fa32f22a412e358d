"""The site's database. A change here needs a migration under migrations/versions/."""

from sqlalchemy import (
    Boolean,
    Column,
    Date,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()

versions = Table(
    "versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("table_name", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("digest", Text, nullable=False),
    # The columns and types that the table's description chose.
    Column("choices", Text, nullable=False),
    # Of the source files when they last held this version; empty once they no longer do.
    Column("stamp", Text, nullable=False),
    # The folder under tables/ that holds the prepared table and its summary.
    Column("copy", Text, nullable=False),
    Column("records", Integer, nullable=False),
    Column("approved", Boolean, nullable=False),
    Column("matrices", Integer, nullable=False),
    UniqueConstraint("table_name", "number"),
)

studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("purpose", Text, nullable=False),
    Column("table_name", Text, nullable=False),
    Column("version", ForeignKey("versions.id"), nullable=False),
    Column("partners", Text, nullable=False),  # a JSON list
    Column("max_jobs", Integer, nullable=False),
    Column("jobs", Integer, nullable=False),
    Column("until", Date, nullable=False),
    Column("share_labels", Boolean, nullable=False),
    Column("withdrawn", Boolean, nullable=False),
    # The JSON of the proposal, for a study that was approved by its code.
    Column("proposal", Text),
    UniqueConstraint("purpose", "table_name"),
)

# Rows stay for ever, so that a job ID is used once.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("plan", Text, nullable=False),
    Column("started", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("study", ForeignKey("studies.id")),
    Column("version", ForeignKey("versions.id")),
    Column("copy", Text),
    Column("job_key", LargeBinary),
    # The failure that this site sent, if it sent one.
    Column("failed_step", Integer),
    Column("reason", Text),
    # The matrices that a running job may still release.
    Column("reserved", Integer, nullable=False, server_default="0"),
    # What the job began to be computed with, to explain a replay that differs.
    Column("software", Text),
    Column("processor", Text),
    # For the owner only.
    Column("detail", Text),
)

# Only for running jobs. A null message is too large for a row, and lies under spool/.
steps = Table(
    "steps",
    metadata,
    Column("job", ForeignKey("jobs.id"), primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("plain_digest", Text, nullable=False),
    Column("inbox", LargeBinary),
    Column("outgoing", LargeBinary),
)

# How many records a peer listed when a job linked afresh. `max_listed` caps their sum per study.
listings = Table(
    "listings",
    metadata,
    Column("job", ForeignKey("jobs.id"), primary_key=True),
    Column("peer", Text, primary_key=True),
    Column("study", ForeignKey("studies.id"), nullable=False),
    Column("records", Integer, nullable=False),
)

ledger = Table(
    "ledger",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("time", Text, nullable=False),
    Column("job", Text, nullable=False),
    Column("step", Integer, nullable=False),
    Column("kind", Text, nullable=False),
    Column("contents", Text, nullable=False),
    Column("matrices", Integer, nullable=False),
    Column("size", Integer, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("hash", Text, nullable=False),
)

forgotten = Table("forgotten", metadata, Column("keyed_hash", LargeBinary, primary_key=True))
