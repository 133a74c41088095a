"""The record of users' merges, a job that recovers the earlier ones, and a time for each erasure that waits."""

import time

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Text, column, table, text

revision = "12"
down_revision = "11"


def upgrade() -> None:
    op.create_table(
        "user_merges",
        Column("id", Integer, primary_key=True),
        *(Column(name, Text, nullable=False, index=True) for name in ("user_id", "into_id")),
        *(Column(name, BigInteger, nullable=False) for name in ("asked_ms", "until_ms", "earliest_ms")),
        Column("position", JSON, nullable=False),
        Column("is_done", Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    connection, now = op.get_bind(), str(time.time_ns() // 1_000_000)
    jobs = table("jobs", *map(column, ("id", "kind", "due_ms", "failures")), column("arguments", JSON))
    for job in connection.execute(jobs.select().where(jobs.c.kind == "erase")).all():
        if job.arguments:
            connection.execute(jobs.update().where(jobs.c.id == job.id).values(arguments=[*job.arguments, now]))
    if connection.scalar(text("SELECT count(*) FROM documents WHERE name = 'manifest'")):
        op.bulk_insert(jobs, [{"kind": "recover_merges", "arguments": [], "due_ms": 0, "failures": 0}])
