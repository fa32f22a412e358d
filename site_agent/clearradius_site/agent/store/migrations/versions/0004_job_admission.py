"""A job keeps the matrices that it reserved, and what it began to be computed with."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("reserved", sa.Integer, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("software", sa.Text))
    op.add_column("jobs", sa.Column("processor", sa.Text))
