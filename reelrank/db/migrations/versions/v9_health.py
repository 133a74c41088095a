"""An alert is open until it has been dealt with, and a run names its process."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision = "9"
down_revision = "8"


def upgrade() -> None:
    op.add_column("alerts", Column("closed_ms", BigInteger))
    op.add_column("runs", Column("host", Text))
    op.add_column("runs", Column("pid", Integer))
    op.execute("UPDATE alerts SET closed_ms = raised_ms WHERE key IN (SELECT alert_key FROM exclusions)")
