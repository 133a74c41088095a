"""Members' sessions, and what came of each visitor's latest upload."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Text

revision = "13"
down_revision = "12"


def upgrade() -> None:
    op.create_table(
        "sessions",
        Column("digest", Text, primary_key=True),
        Column("user_id", Text, nullable=False, index=True),
        Column("expires_ms", BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "upload_results",
        Column("user_id", Text, primary_key=True),
        Column("time_ms", BigInteger, nullable=False),
        Column("result", JSON, nullable=False),
    )
