"""The registry of models."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "model_versions",
        Column("number", Integer, primary_key=True),
        Column("model", Text, nullable=False),
        Column("created_ms", BigInteger, nullable=False),
        *(Column(name, JSON, nullable=False) for name in ("settings", "data", "scores")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "model_promotions",
        Column("id", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("label", "reason")),
        Column("promoted_ms", BigInteger, nullable=False),
        Column("is_rolled_back", Boolean, nullable=False),
    )
