"""The core's tables in the SQL database, as the migrations leave them. A feature's own join `metadata` too."""

from sqlalchemy import JSON, BigInteger, Column, Index, Integer, MetaData, Table, Text

metadata = MetaData()

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("started_ms", BigInteger, nullable=False),
    Column("updated_ms", BigInteger, nullable=False),
    Column("details", JSON, nullable=False),
    Index("runs_by_kind", "kind", "id"),
)

alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),  # what it is about, so that it is raised once
    Column("kind", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("details", JSON, nullable=False),
    Column("raised_ms", BigInteger, nullable=False),
    Column("unsent", JSON, nullable=False),  # the channels that have yet to take it
)

# Quarantined rows that were ingested again.
retried_rows = Table(
    "mended_rows",
    metadata,
    Column("row_id", Text, primary_key=True),
    Column("load_id", Text, nullable=False),
)

# What an enrichment step answered about a user or a movie.
lookups = Table(
    "lookups",
    metadata,
    Column("step", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("subject_id", Text, primary_key=True),
    Column("outcome", Text, nullable=False),
    Column("fields", JSON, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("updated_ms", BigInteger, nullable=False),
)

# The accounts and times whose events an alert has taken out of every count.
exclusions = Table(
    "exclusions",
    metadata,
    Column("alert_key", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("start_ms", BigInteger, nullable=False),
    Column("end_ms", BigInteger, nullable=False),
)
