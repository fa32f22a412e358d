"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "versions",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.Text, "table_name", "digest", "choices", "stamp", "copy"),
        *_required(sa.Integer, "number", "records", "matrices"),
        *_required(sa.Boolean, "approved"),
        sa.UniqueConstraint("table_name", "number"),
    )
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("version", sa.Integer, sa.ForeignKey("versions.id"), nullable=False),
        *_required(sa.Text, "purpose", "table_name", "partners"),
        *_required(sa.Integer, "max_jobs", "jobs"),
        *_required(sa.Date, "until"),
        *_required(sa.Boolean, "share_labels", "withdrawn"),
        sa.UniqueConstraint("purpose", "table_name"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.Text, "plan", "started", "state"),
        sa.Column("study", sa.Integer, sa.ForeignKey("studies.id")),
        sa.Column("version", sa.Integer, sa.ForeignKey("versions.id")),
        sa.Column("job_key", sa.LargeBinary),
        sa.Column("failed_step", sa.Integer),
        *(sa.Column(name, sa.Text) for name in ("copy", "reason", "detail")),
    )
    op.create_index("ix_jobs_state", "jobs", ["state"])
    op.create_table(
        "steps",
        sa.Column("job", sa.Text, sa.ForeignKey("jobs.id"), primary_key=True),
        sa.Column("step", sa.Integer, primary_key=True),
        *_required(sa.Text, "kind", "plain_digest"),
        *(sa.Column(name, sa.LargeBinary) for name in ("inbox", "outgoing")),
    )
    op.create_table(
        "ledger",
        sa.Column("number", sa.Integer, primary_key=True),
        *_required(sa.Text, "time", "job", "kind", "contents", "sha256", "hash"),
        *_required(sa.Integer, "step", "matrices", "size"),
    )
    op.create_table("forgotten", sa.Column("keyed_hash", sa.LargeBinary, primary_key=True))


def _required(kind: type, *names: str) -> list[sa.Column[object]]:
    return [sa.Column(name, kind, nullable=False) for name in names]
