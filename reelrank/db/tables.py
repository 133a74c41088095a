"""The core's tables in the SQL database, as the migrations leave them. A feature's own join `metadata` too."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, MetaData, Table, Text

metadata = MetaData()


def required(**types: Any) -> list[Column[Any]]:
    return [Column(name, column_type, nullable=False) for name, column_type in types.items()]


def key(**types: Any) -> list[Column[Any]]:
    return [Column(name, column_type, primary_key=True) for name, column_type in types.items()]


# What the hosts of a site share, as JSON: see `Document`.
documents = Table(
    "documents",
    metadata,
    Column("name", Text, primary_key=True),
    *required(version=Text, content=Text),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    *required(kind=Text, status=Text, started_ms=BigInteger, updated_ms=BigInteger, details=JSON),
    Column("host", Text),
    Column("pid", Integer),
    Index("runs_by_kind", "kind", "id"),
)

# What a worker is to do: see `JobQueue`.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    *required(kind=Text, due_ms=BigInteger, failures=Integer),
    Column("arguments", JSON(none_as_null=True)),  # null once it is done, since they can name a user
    Column("delay", Text),  # why it was last put off
    Column("outcome", JSON(none_as_null=True)),  # null until it is done
    sqlite_autoincrement=True,  # a request may still be waiting on a number whose row is gone
)

# Which user was merged into which: see `Merge`.
user_merges = Table(
    "user_merges",
    metadata,
    Column("id", Integer, primary_key=True),
    *(Column(name, Text, nullable=False, index=True) for name in ("user_id", "into_id")),
    *required(asked_ms=BigInteger, until_ms=BigInteger, earliest_ms=BigInteger, position=JSON, is_done=Boolean),
    sqlite_autoincrement=True,  # a job may name a number whose row is gone
)

# Who is signed in to the pages: see `Sessions`.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("user_id", Text, nullable=False, index=True),
    Column("expires_ms", BigInteger, nullable=False, index=True),
)

alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),  # what it is about, so that it is raised once
    *required(kind=Text, message=Text, details=JSON, raised_ms=BigInteger),
    Column("unsent", JSON, nullable=False),  # the channels that have yet to take it
    Column("closed_ms", BigInteger),  # null while it is open
    Column("grown_ms", BigInteger),  # when more votes last joined it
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
    *key(step=Text, subject=Text, subject_id=Text),
    *required(outcome=Text, fields=JSON, attempts=Integer, updated_ms=BigInteger),
)

# The accounts and times whose events an alert has taken out of every count.
exclusions = Table(
    "exclusions",
    metadata,
    *key(alert_key=Text, user_id=Text),
    *required(start_ms=BigInteger, end_ms=BigInteger),
)
