"""The history of edits, sign-in links, erasures that wait, and banned authors."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Integer, Text

revision = "7"
down_revision = "6"


def upgrade() -> None:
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
