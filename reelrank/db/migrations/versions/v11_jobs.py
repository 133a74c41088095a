"""One table of jobs, which takes in the erasures that wait and the request for a batch."""

import json

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Integer, Text, text

revision = "11"
down_revision = "10"


def upgrade() -> None:
    jobs = op.create_table(
        "jobs",
        Column("id", Integer, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("due_ms", BigInteger, nullable=False),
        Column("failures", Integer, nullable=False),
        Column("arguments", JSON),
        Column("delay", Text),
        Column("outcome", JSON),
        sqlite_autoincrement=True,
    )
    connection = op.get_bind()
    asked = [("erase", user_id) for user_id in connection.scalars(text("SELECT user_id FROM waiting_erasures"))]
    stored = connection.scalar(text("SELECT content FROM documents WHERE name = 'batch-request'"))
    op.execute("DELETE FROM documents WHERE name = 'batch-request'")
    if request := json.loads(stored or "null"):
        asked.append(("batch", request["reason"]))
    op.bulk_insert(jobs, [{"kind": kind, "arguments": [what], "due_ms": 0, "failures": 0} for kind, what in asked])
    op.drop_table("waiting_erasures")
