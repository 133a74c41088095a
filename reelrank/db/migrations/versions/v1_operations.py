"""Runs, alerts, mended rows and lookups."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "runs",
        Column("id", Integer, primary_key=True),
        *_required(kind=Text, status=Text, started_ms=BigInteger, updated_ms=BigInteger, details=JSON),
    )
    op.create_index("runs_by_kind", "runs", ["kind", "id"])
    op.create_table(
        "alerts",
        Column("key", Text, primary_key=True),
        *_required(kind=Text, message=Text, details=JSON, raised_ms=BigInteger, unsent=JSON),
    )
    op.create_table("mended_rows", Column("row_id", Text, primary_key=True), *_required(load_id=Text))
    op.create_table(
        "lookups",
        *(Column(name, Text, primary_key=True) for name in ("step", "subject", "subject_id")),
        *_required(outcome=Text, fields=JSON, attempts=Integer, updated_ms=BigInteger),
    )


def _required(**types: type) -> list[Column[object]]:
    return [Column(name, column_type, nullable=False) for name, column_type in types.items()]
