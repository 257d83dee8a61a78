"""Format 2 of the workspace: reads, tags and the viewer's accounts."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    def texts(names: str, *, key: bool = False) -> list[sa.Column[str]]:
        return [sa.Column(x, sa.Text, nullable=False, primary_key=key) for x in names.split()]

    op.create_table(
        "reads",
        sa.Column("number", sa.Integer, primary_key=True),
        *texts("cohort round case_id reader seat answer note time"),
        sa.Column("imported", sa.Boolean, nullable=False),
    )
    op.create_index("reads_by_reader", "reads", ["cohort", "round", "reader", "case_id"])
    op.create_table(
        "tags", sa.Column("number", sa.Integer, primary_key=True), *texts("stays run case_id tag")
    )
    for table in ("reads", "tags"):
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'rows can only be added'); END"
            )
    op.create_table("drafts", *texts("cohort round reader case_id", key=True), *texts("sealed"))
    op.create_table(
        "accounts",
        *texts("name", key=True),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("password", sa.Text),
        sa.Column("one_time_until", sa.Float),
    )
    op.create_table(
        "logins",
        *texts("token", key=True),
        *texts("account"),
        *(sa.Column(x, sa.Float, nullable=False) for x in ("began", "seen")),
    )
    op.create_table(
        "attempts",
        *texts("name", key=True),
        sa.Column("count", sa.Integer, nullable=False),
        sa.Column("last", sa.Float, nullable=False),
    )
