"""The database of format 1. No release left one at an earlier revision."""

import secrets
from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Identity, Integer, SmallInteger, Text, UniqueConstraint, text

revision = "5"
down_revision = None

_LAST_UNUSED_ID = 1_000_000_000
_ID = BigInteger().with_variant(Integer, "sqlite")
_KEY = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create_operations()
    _create_models_and_experiments()
    _create_reviews()
    _create_review_totals()
    _create_review_bookkeeping()


def _create_operations() -> None:
    op.create_table(
        "runs",
        Column("id", Integer, primary_key=True),
        *_columns(kind=Text, status=Text, started_ms=BigInteger, updated_ms=BigInteger, details=JSON),
    )
    op.create_index("runs_by_kind", "runs", ["kind", "id"])
    op.create_table(
        "alerts",
        Column("key", Text, primary_key=True),
        *_columns(kind=Text, message=Text, details=JSON, raised_ms=BigInteger, unsent=JSON),
    )
    op.create_table("mended_rows", Column("row_id", Text, primary_key=True), *_columns(load_id=Text))
    op.create_table(
        "lookups",
        *_key(step=Text, subject=Text, subject_id=Text),
        *_columns(outcome=Text, fields=JSON, attempts=Integer, updated_ms=BigInteger),
    )
    op.create_table(
        "findings",
        Column("alert_key", Text, primary_key=True),
        *_columns(kind=Text, subject=Text, start_ms=BigInteger, end_ms=BigInteger),
    )
    op.create_index("findings_by_subject", "findings", ["subject", "kind"])
    op.create_table(
        "exclusions", *_key(alert_key=Text, user_id=Text), *_columns(start_ms=BigInteger, end_ms=BigInteger)
    )


def _create_models_and_experiments() -> None:
    op.create_table(
        "model_versions",
        Column("number", Integer, primary_key=True),
        *_columns(model=Text, created_ms=BigInteger, settings=JSON, data=JSON, scores=JSON),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "model_promotions",
        Column("id", Integer, primary_key=True),
        *_columns(label=Text, reason=Text, promoted_ms=BigInteger, is_rolled_back=Boolean),
    )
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
        *_key(day=Text, delta=Integer, model=Text),
        *_columns(users=BigInteger, users_with_hit=BigInteger, recommended=BigInteger, watched=BigInteger),
        *_columns(complete=Boolean, inputs=Text),
    )


def _create_reviews() -> None:
    _create_counted(
        "reviews",
        *_columns(product_id=_KEY, rating=SmallInteger, recommend=Boolean, reported=Boolean),
        *_columns(time_ms=BigInteger, helpfulness=BigInteger, relevance=BigInteger),
        *_columns(nullable=True, kept_hidden=Boolean, user_id=_KEY),
        *_columns(reviewer_name=Text, summary=Text, body=Text),
        *_columns(nullable=True, reviewer_email=Text, response=Text),
    )
    for sort, column in ("newest", "time_ms"), ("helpful", "helpfulness"), ("relevant", "relevance"):
        op.create_index(f"reviews_{sort}", "reviews", ["product_id", "reported", column, "id"])
    for name, columns in ("reviews_reported", ["kept_hidden", "id"]), ("reviews_by_user", ["user_id"]):
        is_set = text(f"{columns[0]} IS NOT NULL")
        op.create_index(name, "reviews", columns, sqlite_where=is_set, postgresql_where=is_set)
    _create_counted("review_photos", *_columns(review_id=BigInteger, url=Text))
    op.create_table("characteristics", *_key(id=_ID), *_columns(product_id=_KEY, name=Text))
    op.create_index("characteristics_by_product", "characteristics", ["product_id"])
    _create_counted(
        "characteristic_values", *_columns(characteristic_id=BigInteger, review_id=BigInteger, value=SmallInteger)
    )
    op.create_table("review_marks", *_key(user_id=_KEY, review_id=BigInteger))
    for table in "review_photos", "characteristic_values", "review_marks":
        op.create_index(f"{table}_by_review", table, ["review_id"])


def _create_review_totals() -> None:
    counts = [*(f"stars_{stars}" for stars in range(1, 6)), "recommended"]
    columns = [Column(name, Integer, nullable=False) for name in counts]
    op.create_table("review_totals", *_key(product_id=_KEY), *columns, sqlite_with_rowid=False)
    op.create_table(
        "characteristic_totals", *_key(characteristic_id=_ID), *_columns(value_sum=BigInteger, value_count=Integer)
    )


def _create_review_bookkeeping() -> None:
    _create_counted("review_outbox", *_columns(user_id=_KEY, product_id=_KEY, stars=SmallInteger, time_ms=BigInteger))
    op.bulk_insert(op.create_table("review_author_secret", *_key(secret=Text)), [{"secret": secrets.token_hex(32)}])
    op.create_table(
        "review_imports",
        *_key(import_id=_KEY, subject=_KEY),
        *_columns(line=BigInteger, is_done=Boolean, tally=JSON, started_ms=BigInteger),
    )
    op.create_table(
        "review_quarantine",
        *_key(import_id=_KEY, subject=_KEY, line=BigInteger),
        *_columns(reason=Text, detail=Text, raw=Text),
        Column("review_id", BigInteger),
    )


def _create_counted(name: str, *columns: Column[Any]) -> None:
    counted = Column("id", _ID, Identity(start=_LAST_UNUSED_ID + 1), primary_key=True)
    op.create_table(name, counted, *columns, sqlite_autoincrement=True)
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('{name}', {_LAST_UNUSED_ID})")


def _key(**types: Any) -> list[Column[Any]]:
    return [Column(name, column_type, primary_key=True, autoincrement=False) for name, column_type in types.items()]


def _columns(nullable: bool = False, **types: Any) -> list[Column[Any]]:
    return [Column(name, column_type, nullable=nullable) for name, column_type in types.items()]
