"""Where a helpful mark came from, whom a keyless review named, and the address in a rejected review."""

from alembic import op
from sqlalchemy import Column, Text, text

revision = "10"
down_revision = "9"

_KEY = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("review_marks", Column("source", _KEY))
    op.execute("UPDATE review_marks SET source = user_id")
    op.add_column("reviews", Column("claimed_user_id", _KEY))
    has_claim = text("claimed_user_id IS NOT NULL")
    op.create_index(
        "reviews_by_claim", "reviews", ["claimed_user_id"], sqlite_where=has_claim, postgresql_where=has_claim
    )
    op.add_column("review_quarantine", Column("reviewer_email", Text))
