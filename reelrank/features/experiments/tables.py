"""A/B tests, canaries and daily hit rates."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Table, Text, UniqueConstraint

from reelrank.db.tables import metadata

experiments = Table(
    "experiments",
    metadata,
    Column("name", Text, primary_key=True),
    Column("started_ms", BigInteger, nullable=False),
    Column("running", Boolean),  # true or null, so that the constraint admits one at a time
    Column("state", JSON, nullable=False),  # an `Experiment`
    UniqueConstraint("running", name="one_running_experiment"),
)

hit_rates = Table(
    "hit_rates",
    metadata,
    Column("day", Text, primary_key=True),
    Column("delta", Integer, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("users", BigInteger, nullable=False),
    Column("users_with_hit", BigInteger, nullable=False),
    Column("recommended", BigInteger, nullable=False),
    Column("watched", BigInteger, nullable=False),
    Column("complete", Boolean, nullable=False),
    Column("inputs", Text, nullable=False),  # a digest of what it was computed from
)
