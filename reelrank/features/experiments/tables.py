"""A/B tests, canaries and daily hit rates."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Table, Text, UniqueConstraint

from reelrank.db.tables import key, metadata, required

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
    *key(day=Text, delta=Integer, model=Text),
    *required(
        users=BigInteger, users_with_hit=BigInteger, recommended=BigInteger, watched=BigInteger, complete=Boolean
    ),
    Column("inputs", Text, nullable=False),  # a digest of what it was computed from
)
