"""Revocations that depend on no clock, the time of an invite, and proposed studies."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # The times of earlier revocations mattered only to open jobs, which this upgrade ends.
    with op.batch_alter_table("members") as members:
        members.drop_column("revoked_at")
    with op.batch_alter_table("chunks") as chunks:
        chunks.drop_column("kind")
    op.add_column(
        "parties", sa.Column("revoked", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("invites", sa.Column("issued_at", sa.Double))
    op.create_table(
        "proposals",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("code", sa.Text, nullable=False, unique=True),
        sa.Column("analyst", sa.Text, nullable=False, index=True),
        sa.Column("proposal", sa.Text, nullable=False),
    )
    op.create_table(
        "approvals",
        sa.Column("site", sa.Text, primary_key=True),
        sa.Column("code", sa.Text, primary_key=True),
        sa.Column("decision", sa.Text, nullable=False),
    )
