"""Who reported a review, when it was cleared, when its stars were last set, and whether a later one replaced it."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, Text, text

revision = "8"
down_revision = "7"

_KEY = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("reviews", Column("cleared_ms", BigInteger))
    op.add_column("reviews", Column("rated_ms", BigInteger))
    op.add_column("reviews", Column("is_superseded", Boolean))
    is_cleared = text("cleared_ms IS NOT NULL")
    op.create_index("reviews_cleared", "reviews", ["id"], sqlite_where=is_cleared, postgresql_where=is_cleared)
    op.create_table(
        "review_reports",
        Column("review_id", BigInteger, primary_key=True, autoincrement=False),
        Column("user_id", _KEY, primary_key=True),
        Column("source", _KEY, nullable=False),
        Column("time_ms", BigInteger, nullable=False),
        Column("is_open", Boolean, nullable=False),
        Column("dismissals", Integer, nullable=False),
    )
    op.create_index("review_reports_by_user", "review_reports", ["user_id"])
    op.create_index("review_reports_open", "review_reports", ["is_open", "review_id"])
