"""The tables. A change here needs a migration."""

import sqlalchemy as sa

metadata = sa.MetaData()

# Times are seconds since 1970.
members = sa.Table(
    "members",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    # NULL while the member is revoked.
    sa.Column("token_hash", sa.Text, unique=True),
    sa.Column("public_keys", sa.Text),
    sa.Column("last_seen", sa.Double),
)

invites = sa.Table(
    "invites",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("code_hash", sa.Text, nullable=False, unique=True),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("spent", sa.Boolean, nullable=False),
    # NULL for an invite that was made before this column.
    sa.Column("issued_at", sa.Double),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("job", sa.Text, nullable=False, unique=True),
    # Text, not JSON: sites sign these very bytes, and a JSON type may reorder keys.
    sa.Column("plan", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("step", sa.Integer, nullable=False),
    sa.Column("submitted_at", sa.Double, nullable=False),
    sa.Column("since", sa.Double, nullable=False),
    sa.Column("sites", sa.Text, nullable=False),
    sa.Column("failure", sa.Text),
)

# Who may see a job: its analyst and its sites.
parties = sa.Table(
    "parties",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("job", sa.Text, primary_key=True),
    # Kept when the name is enrolled again, so that a job planned for the old keys still fails.
    sa.Column("revoked", sa.Boolean, nullable=False, server_default=sa.false()),
)

proposals = sa.Table(
    "proposals",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("code", sa.Text, nullable=False, unique=True),
    sa.Column("analyst", sa.Text, nullable=False, index=True),
    sa.Column("proposal", sa.Text, nullable=False),
)

# One row for each site of a proposal, with what the site last said of it.
approvals = sa.Table(
    "approvals",
    metadata,
    sa.Column("site", sa.Text, primary_key=True),
    sa.Column("code", sa.Text, primary_key=True),
    sa.Column("decision", sa.Text, nullable=False),
)

# A partner's release is deleted once the target has it. The target's stays for the analyst.
releases = sa.Table(
    "releases",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("sender", sa.Text, primary_key=True),
    sa.Column("reader", sa.Text, nullable=False, index=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# The relayed data, as it was uploaded.
chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("step", sa.Integer, primary_key=True),
    sa.Column("site", sa.Text, primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
