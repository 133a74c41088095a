"""The registry of models."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Table, Text

from reelrank.db.tables import metadata

model_versions = Table(
    "model_versions",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("model", Text, nullable=False),
    Column("created_ms", BigInteger, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("data", JSON, nullable=False),
    Column("scores", JSON, nullable=False),
    sqlite_autoincrement=True,  # impressions name a version long after it was deleted, so no number is used twice
)

# The newest that is not rolled back names the live version.
model_promotions = Table(
    "model_promotions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("label", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("promoted_ms", BigInteger, nullable=False),
    Column("is_rolled_back", Boolean, nullable=False),
)
