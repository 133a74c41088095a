"""When an alert last grew. An attack that had outgrown its exclusion is open itself, and no other alert counts it."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, column, select, table, update

revision = "14"
down_revision = "13"

_alerts = table("alerts", *map(column, ("key", "kind", "message", "raised_ms", "closed_ms")), column("details", JSON))


def upgrade() -> None:
    op.add_column("alerts", Column("grown_ms", BigInteger))
    connection = op.get_bind()
    for grew in connection.execute(select(_alerts).where(_alerts.c.kind == "attack_grew")).all():
        attack = grew.details["attack"]
        if grew.closed_ms is None:
            connection.execute(update(_alerts).where(_alerts.c.key == attack).values(closed_ms=None))
        kept = {
            "message": f"{grew.message.rpartition(' has grown: ')[0]} grew after it was excluded. See {attack}.",
            "details": {"attack": attack, "movie_id": grew.details["movie_id"]},
            "closed_ms": grew.closed_ms or grew.raised_ms,
        }
        connection.execute(update(_alerts).where(_alerts.c.key == grew.key).values(kept))
