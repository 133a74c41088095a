"""A/B tests, canaries and daily hit rates."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Text, UniqueConstraint

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.create_table(
        "experiments",
        Column("name", Text, primary_key=True),
        Column("started_ms", BigInteger, nullable=False),
        Column("running", Boolean),
        Column("state", JSON, nullable=False),
        UniqueConstraint("running", name="one_running_experiment"),
    )
    op.create_table(
        "hit_rates",
        Column("day", Text, primary_key=True),
        Column("delta", Integer, primary_key=True),
        Column("model", Text, primary_key=True),
        *(Column(name, BigInteger, nullable=False) for name in ("users", "users_with_hit", "recommended", "watched")),
        Column("complete", Boolean, nullable=False),
        Column("inputs", Text, nullable=False),
    )
