"""Format 1 of the workspace."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "records",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(x, sa.Text, nullable=False) for x in ("kind", "scope", "name", "version")),
        sa.Column("hash", sa.Text, nullable=False),
        *(sa.Column(x, sa.JSON, nullable=False) for x in ("details", "artefacts")),
        sa.UniqueConstraint("kind", "scope", "name", "version"),
    )
    for change in ("UPDATE", "DELETE"):
        op.execute(
            f"CREATE TRIGGER records_no_{change.lower()} BEFORE {change} ON records "
            "BEGIN SELECT RAISE(ABORT, 'records are immutable'); END"
        )
