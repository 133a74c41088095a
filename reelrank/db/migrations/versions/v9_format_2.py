"""From format 1 to format 2. No release left a database in between."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Text, text

revision = "9"
down_revision = "5"

_KEY = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "documents",
        Column("name", Text, primary_key=True),
        Column("version", Text, nullable=False),
        Column("content", Text, nullable=False),
    )
    op.create_table(
        "edit_history",
        Column("id", Integer, primary_key=True),
        Column("movie_id", Text, nullable=False),
        Column("editor", Text, nullable=False),
        Column("time_ms", BigInteger, nullable=False),
        Column("fields", JSON, nullable=False),
        Column("before", JSON, nullable=False),
    )
    op.create_index("edit_history_by_movie", "edit_history", ["movie_id", "id"])
    op.create_table(
        "sign_in_links",
        Column("digest", Text, primary_key=True),
        Column("user_id", Text, nullable=False),
        Column("expires_ms", BigInteger, nullable=False),
    )
    op.create_table("waiting_erasures", Column("user_id", Text, primary_key=True))
    op.create_table("review_bans", Column("user_id", Text, primary_key=True))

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

    # An alert is open until it has been dealt with, and a run names its process.
    op.add_column("alerts", Column("closed_ms", BigInteger))
    op.add_column("runs", Column("host", Text))
    op.add_column("runs", Column("pid", Integer))
    op.execute("UPDATE alerts SET closed_ms = raised_ms WHERE key IN (SELECT alert_key FROM exclusions)")
