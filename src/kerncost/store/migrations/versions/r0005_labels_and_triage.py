"""Labels of runs and campaigns, and what a team has decided about changes."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    """Creates the tables of labels and of triage."""
    op.create_table(
        "labels",
        sa.Column("label", sa.Text, primary_key=True),
        sa.Column("uuid", sa.Text, nullable=False, unique=True),
    )
    op.create_table(
        "triage",
        sa.Column("change", sa.Text, primary_key=True),
        sa.Column("history", sa.Text, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
    )
