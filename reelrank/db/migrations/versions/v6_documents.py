"""Documents."""

from alembic import op
from sqlalchemy import Column, Text

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.create_table(
        "documents",
        Column("name", Text, primary_key=True),
        Column("version", Text, nullable=False),
        Column("content", Text, nullable=False),
    )
