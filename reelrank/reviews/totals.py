"""Counting one review into its product's totals, or out of them."""

from functools import cache
from typing import Literal

from sqlalchemy import Connection, Executable, Table, select
from sqlalchemy.dialects import postgresql, sqlite

from reelrank.db.tables.reviews import STAR_COLUMNS, characteristic_totals, product_totals, reviews, values


def count_review(connection: Connection, review_id: int, sign: Literal[1, -1]) -> None:
    """Hold `TOTALS_LOCK`. The product's row goes first, which keeps its writers from deadlocking over the rest."""
    rows = connection.execute(
        select(reviews.c.product_id, reviews.c.rating, reviews.c.recommend, values.c.characteristic_id, values.c.value)
        .outerjoin(values, values.c.review_id == reviews.c.id)
        .where(reviews.c.id == review_id)
    ).all()
    product_id, rating, recommend, *_ = rows[0]
    counts = {name: sign * (stars == rating) for stars, name in STAR_COLUMNS.items()}
    dialect = connection.dialect.name
    connection.execute(
        _adding(dialect, product_totals), {"product_id": product_id, "recommended": sign * recommend, **counts}
    )
    for *_, characteristic_id, value in rows:
        if characteristic_id is not None:
            change = {"characteristic_id": characteristic_id, "value_sum": sign * value, "value_count": sign}
            connection.execute(_adding(dialect, characteristic_totals), change)


@cache
def _adding(dialect: str, table: Table) -> Executable:
    statement = (postgresql if dialect == "postgresql" else sqlite).insert(table)
    sums = {column.name: column + statement.excluded[column.name] for column in table.c if not column.primary_key}
    adding: Executable = statement.on_conflict_do_update(index_elements=table.primary_key, set_=sums)
    return adding
