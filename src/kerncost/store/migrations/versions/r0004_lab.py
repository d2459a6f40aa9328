"""A lab's machines, jobs and notifications, and the limit on logs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    """Creates the tables of a lab, and a column that marks the runs whose logs were pruned."""
    op.add_column("runs", sa.Column("logs_removed", sa.Boolean))
    op.create_table(
        "machines",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("job", sa.BigInteger),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("aside", sa.Text),
    )
    op.create_table(
        "job_notes",
        sa.Column("job", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
    )
    op.create_table(
        "announcements",
        sa.Column("history", sa.Text, primary_key=True),
        sa.Column("workload", sa.Text, primary_key=True),
        sa.Column("revision", sa.Text, primary_key=True),
        sa.Column("is_rise", sa.Boolean, nullable=False),
        sa.Column("commits", sa.JSON, nullable=False),
    )
