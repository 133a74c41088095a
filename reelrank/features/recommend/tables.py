"""The registry of models."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Table, Text

from reelrank.db.tables import metadata, required

model_versions = Table(
    "model_versions",
    metadata,
    Column("number", Integer, primary_key=True),
    *required(model=Text, created_ms=BigInteger, settings=JSON, data=JSON, scores=JSON),
    sqlite_autoincrement=True,  # impressions name a version long after it was deleted, so no number is used twice
)

# The newest that is not rolled back names the live version.
model_promotions = Table(
    "model_promotions",
    metadata,
    Column("id", Integer, primary_key=True),
    *required(label=Text, reason=Text, promoted_ms=BigInteger, is_rolled_back=Boolean),
)
