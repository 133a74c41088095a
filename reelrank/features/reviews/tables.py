"""The tables of reviews. They have no foreign keys: writers check the links, an import a whole chunk's at once."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Identity, Index, Integer, SmallInteger, Table, Text, text

from reelrank.db.tables import key, metadata, required

FIRST_POSTED_ID = 1_000_000_001  # so that what is posted before or during an import takes none of its ids

_ID = BigInteger().with_variant(Integer, "sqlite")  # which makes it SQLite's row id
_KEY = Text().with_variant(Text(collation="C"), "postgresql")  # compared as bytes


def _counted_id() -> Column[int]:
    return Column("id", _ID, Identity(start=FIRST_POSTED_ID), primary_key=True)


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


reviews = Table(
    "reviews",
    metadata,
    _counted_id(),
    # `reported` hides it. Its author's ban sets that too, as does a later review that supersedes it.
    *required(product_id=_KEY, rating=SmallInteger, recommend=Boolean, reported=Boolean),
    *required(time_ms=BigInteger, helpfulness=BigInteger, relevance=BigInteger),
    Column("kept_hidden", Boolean),  # null unless it was reported; then true once an operator has agreed
    Column("user_id", _KEY),  # null for an imported review that is no vote
    Column("claimed_user_id", _KEY),  # whom an untrusted caller named. Only export and erasure go by it
    *required(reviewer_name=Text, summary=Text, body=Text),
    Column("reviewer_email", Text),
    Column("response", Text),
    Column("cleared_ms", BigInteger),  # when an operator last dismissed the reports of it
    Column("rated_ms", BigInteger),  # when its stars were last set, if that was after `time_ms`
    Column("is_superseded", Boolean),  # true or null
    Column("edited_ms", BigInteger),  # when its author last changed anything but the stars
    Column("is_resubmitted", Boolean),  # true while it waits as the new text of a review that was hidden
    Index("reviews_newest", "product_id", "reported", "time_ms", "id"),
    Index("reviews_helpful", "product_id", "reported", "helpfulness", "id"),
    Index("reviews_relevant", "product_id", "reported", "relevance", "id"),
    Index("reviews_reported", "kept_hidden", "id", **_where("kept_hidden IS NOT NULL")),
    Index("reviews_by_user", "user_id", **_where("user_id IS NOT NULL")),
    Index("reviews_by_claim", "claimed_user_id", **_where("claimed_user_id IS NOT NULL")),
    Index("reviews_cleared", "id", **_where("cleared_ms IS NOT NULL")),
    sqlite_autoincrement=True,
)

photos = Table(
    "review_photos",
    metadata,
    _counted_id(),
    *required(review_id=BigInteger, url=Text),
    Index("review_photos_by_review", "review_id"),
    sqlite_autoincrement=True,
)

characteristics = Table(
    "characteristics",
    metadata,
    Column("id", _ID, primary_key=True, autoincrement=False),
    *required(product_id=_KEY, name=Text),
    Index("characteristics_by_product", "product_id"),
)

values = Table(
    "characteristic_values",
    metadata,
    _counted_id(),
    *required(characteristic_id=BigInteger, review_id=BigInteger, value=SmallInteger),
    Index("characteristic_values_by_review", "review_id"),
    sqlite_autoincrement=True,
)

STAR_COLUMNS = {stars: f"stars_{stars}" for stars in range(1, 6)}

# Both totals cover the reviews that are not reported, and change in the same transaction as they do.
product_totals = Table(
    "review_totals",
    metadata,
    Column("product_id", _KEY, primary_key=True),
    *required(**dict.fromkeys(STAR_COLUMNS.values(), Integer), recommended=Integer),
    sqlite_with_rowid=False,
)

characteristic_totals = Table(
    "characteristic_totals",
    metadata,
    Column("characteristic_id", _ID, primary_key=True, autoincrement=False),
    *required(value_sum=BigInteger, value_count=Integer),
)

# Who found a review helpful, where that is known. Those of one `source` count once.
marks = Table(
    "review_marks",
    metadata,
    *key(user_id=_KEY, review_id=BigInteger),
    Column("source", _KEY),
    Index("review_marks_by_review", "review_id"),
)

# Those of one `source` count once, and not at all once an operator has dismissed one of them.
reports = Table(
    "review_reports",
    metadata,
    *key(review_id=BigInteger, user_id=_KEY),
    *required(source=_KEY, time_ms=BigInteger, is_open=Boolean, dismissals=Integer),
    Index("review_reports_by_user", "user_id"),
    Index("review_reports_open", "is_open", "review_id"),
)

bans = Table("review_bans", metadata, Column("user_id", Text, primary_key=True))

# Its author deleted a review that was hidden, so their next of that product waits for an operator.
holds = Table("review_holds", metadata, *key(user_id=_KEY, product_id=_KEY))

# Votes that have yet to reach the event log.
outbox = Table(
    "review_outbox",
    metadata,
    _counted_id(),
    *required(user_id=_KEY, product_id=_KEY, stars=SmallInteger, time_ms=BigInteger),
    Column("held_until_ms", BigInteger),  # a page is sending it, and the relay only steps in after this
    sqlite_autoincrement=True,
)

# Its one row keys the hash that turns an e-mail address into a user id.
author_secret = Table("review_author_secret", metadata, *key(secret=Text), info={"is_seeded": True})

# How far each file of an import has got.
imports = Table(
    "review_imports",
    metadata,
    *key(import_id=_KEY, subject=_KEY),
    *required(line=BigInteger, is_done=Boolean, tally=JSON, started_ms=BigInteger),
)

quarantine = Table(
    "review_quarantine",
    metadata,
    *key(import_id=_KEY, subject=_KEY, line=BigInteger),
    *required(reason=Text, detail=Text, raw=Text),
    Column("review_id", BigInteger),
    Column("reviewer_email", Text),  # null unless the row is a review that could be cut into cells
)
