"""Findings and exclusions."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.create_table(
        "findings",
        Column("alert_key", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("subject", Text, nullable=False),
        *_window(),
    )
    op.create_index("findings_by_subject", "findings", ["subject", "kind"])
    op.create_table(
        "exclusions", Column("alert_key", Text, primary_key=True), Column("user_id", Text, primary_key=True), *_window()
    )


def _window() -> list[Column[int]]:
    return [Column(name, BigInteger, nullable=False) for name in ("start_ms", "end_ms")]
