"""Adding a review or a helpful mark, and keeping its product's totals in step."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Executable,
    Table,
    bindparam,
    delete,
    exists,
    insert,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite

from reelrank.db.database import Database
from reelrank.db.server import hold_lock, insert_if_new, insert_numbered
from reelrank.domain.errors import InvalidValue
from reelrank.domain.ids import is_id
from reelrank.features.reviews.rules import TOTALS_LOCK, NewReview, NoSuchReview, OwnReview, Reader, boost_ms
from reelrank.features.reviews.tables import (
    STAR_COLUMNS,
    bans,
    characteristic_totals,
    characteristics,
    holds,
    marks,
    outbox,
    photos,
    product_totals,
    reviews,
    values,
)

RESUBMITTED = {"reported": True, "kept_hidden": False, "is_resubmitted": True}  # hidden, and in the queue

_THIS = reviews.c.id == bindparam("review_id")
_HELPFULNESS = select(reviews.c.time_ms, reviews.c.helpfulness).where(_THIS).with_for_update()
_SET_COLUMNS = update(reviews).where(_THIS)
_CHARACTERISTICS = select(characteristics.c.id).where(characteristics.c.product_id == bindparam("product_id"))


def add_review(database: Database, review: NewReview, user_id: str, time_ms: int, *, is_trusted: bool) -> int:
    """Store a `checked` review with its photos, values and vote, all or nothing. Returns its id.

    Anyone can give any address or `user_id`, so only a trusted caller's review is a vote.
    """
    with database.transaction() as connection:
        hold_lock(connection, TOTALS_LOCK, shared=True)
        review_id = insert_review(connection, review, user_id, [str(review.product_id)], time_ms)
        if is_trusted:
            queue_vote(connection, review, user_id, time_ms)
        elif review.user_id is not None and is_id(claimed := str(review.user_id).strip()):
            set_columns(connection, review_id, claimed_user_id=claimed)
        return review_id


def insert_review(
    connection: Connection, review: NewReview, user_id: str, products: Sequence[str], time_ms: int
) -> int:
    """Hold `TOTALS_LOCK`. It waits for an operator if it follows a review of theirs of `products` that was hidden."""
    is_their_hold = (holds.c.user_id == user_id) & holds.c.product_id.in_(products)
    is_held = connection.execute(delete(holds).where(is_their_hold)).rowcount or connection.scalar(
        select(exists().where(is_by(user_id, products), reviews.c.kept_hidden, reviews.c.is_superseded.is_(None)))
    )
    row = content_of(review) | {
        "product_id": review.product_id,
        "user_id": user_id,
        "time_ms": time_ms,
        "helpfulness": 0,
        "relevance": time_ms,
        "reviewer_email": review.email,
        **(RESUBMITTED if is_held else {"reported": is_banned(connection, user_id)}),
    }
    review_id = insert_numbered(connection, reviews, row)
    attach_details(connection, review_id, review)
    if not row["reported"]:
        count_review(connection, review_id, 1)
    return review_id


def is_by(user_id: str | BindParameter[str], products: Sequence[str] | BindParameter[str]) -> ColumnElement[bool]:
    # Spelled so that no planner takes an index of the product, and reads all of a popular movie's reviews.
    return (reviews.c.user_id == user_id) & (reviews.c.product_id + "").in_(products)


def content_of(review: NewReview) -> dict[str, object]:
    """The columns that its author decides."""
    return {
        "rating": review.rating,
        "recommend": review.recommend,
        "reviewer_name": review.name,
        "summary": review.summary,
        "body": review.body,
    }


def attach_details(connection: Connection, review_id: int, review: NewReview) -> None:
    if review.photos:
        connection.execute(insert(photos), [{"review_id": review_id, "url": url} for url in review.photos])
    if rated := _rated_characteristics(connection, review):
        connection.execute(insert(values), [value | {"review_id": review_id} for value in rated])


def queue_vote(
    connection: Connection, review: NewReview, user_id: str, time_ms: int, held_until_ms: int | None = None
) -> int:
    """Returns its id in the outbox."""
    vote = {"user_id": user_id, "product_id": review.product_id, "stars": review.rating, "time_ms": time_ms}
    return insert_numbered(connection, outbox, vote | {"held_until_ms": held_until_ms})


def lock_review(connection: Connection, review_id: int) -> Any:
    """Its row, which nobody else can change until the transaction ends."""
    hold_lock(connection, TOTALS_LOCK, shared=True)
    if (row := connection.execute(select(reviews).where(reviews.c.id == review_id).with_for_update()).first()) is None:
        raise NoSuchReview
    return row


@contextmanager
def recounting(connection: Connection, review_id: int) -> Iterator[None]:
    """Around any change to a locked review, so that the totals have it as it then is, if it is on show."""
    is_shown = select(~reviews.c.reported).where(reviews.c.id == review_id)
    if connection.scalar(is_shown):
        count_review(connection, review_id, -1)
    yield
    if connection.scalar(is_shown):
        count_review(connection, review_id, 1)


def set_columns(connection: Connection, review_id: int, **columns: object) -> None:
    connection.execute(_SET_COLUMNS, {"review_id": review_id, **columns})


def is_banned(connection: Connection, user_id: str | None) -> bool:
    return connection.scalar(select(bans.c.user_id).where(bans.c.user_id == user_id)) is not None


def mark_helpful(database: Database, review_id: int, reader: Reader | None) -> None:
    """A reader's source counts once, and nobody marks their own review. Without a reader, every call counts."""
    with database.transaction() as connection:
        if reader is not None:
            if lock_review(connection, review_id).user_id == reader.user_id:
                raise OwnReview
            was_counted = _is_marked(connection, review_id, reader.source)
            if not insert_if_new(connection, marks, {"review_id": review_id, **reader._asdict()}) or was_counted:
                return
        add_helpfulness(connection, review_id, 1)


def remove_marks(connection: Connection, condition: ColumnElement[bool]) -> int:
    """Hold `TOTALS_LOCK` alone. Returns how many there were."""
    removed = connection.execute(select(marks.c.review_id, marks.c.source).where(condition)).all()
    connection.execute(delete(marks).where(condition))
    for review_id, source in set(removed):
        if not _is_marked(connection, review_id, source):
            add_helpfulness(connection, review_id, -1)
    return len(removed)


def _is_marked(connection: Connection, review_id: int, source: str) -> bool:
    return bool(connection.scalar(select(exists().where(marks.c.review_id == review_id, marks.c.source == source))))


def add_helpfulness(connection: Connection, review_id: int, change: int) -> None:
    # The read locks the row, so no other vote can come before the write.
    if (row := connection.execute(_HELPFULNESS, {"review_id": review_id}).first()) is None:
        raise NoSuchReview
    helpfulness = row.helpfulness + change
    set_columns(connection, review_id, helpfulness=helpfulness, relevance=row.time_ms + int(boost_ms(helpfulness)))


def marked_by(database: Database, user_id: str, review_ids: Collection[int]) -> set[int]:
    query = select(marks.c.review_id).where(marks.c.user_id == user_id, marks.c.review_id.in_(review_ids))
    return {review_id for (review_id,) in database.query(query)}


def _rated_characteristics(connection: Connection, review: NewReview) -> list[dict[str, int]]:
    if not review.characteristics:
        return []
    own = {str(key) for key in connection.scalars(_CHARACTERISTICS, {"product_id": review.product_id})}
    if foreign := sorted(review.characteristics.keys() - own):
        raise InvalidValue("characteristics", f"has the id {foreign[0][:20]!r}, which is not one of this product's")
    return [{"characteristic_id": int(key), "value": value} for key, value in review.characteristics.items()]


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
