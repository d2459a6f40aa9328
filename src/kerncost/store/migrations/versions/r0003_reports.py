"""The logs of builds and boots, the details of commits, and a campaign's values by workload."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Adds what a report needs in order to be written quickly, and without the repository."""
    op.add_column("workloads", sa.Column("counted", sa.JSON(none_as_null=True)))
    op.create_table(
        "run_logs",
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "commits",
        sa.Column("history", sa.Text, primary_key=True),
        sa.Column("revision", sa.Text, primary_key=True),
        sa.Column("details", sa.LargeBinary, nullable=False),
    )
