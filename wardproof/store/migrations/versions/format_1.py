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
    texts = ("time", "user", "action", "details", "previous", "hash")
    op.create_table(
        "audit",
        sa.Column("number", sa.Integer, primary_key=True),
        *(sa.Column(x, sa.Text, nullable=False) for x in texts),
    )
    for table in ("records", "audit"):
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'rows can only be added'); END"
            )
