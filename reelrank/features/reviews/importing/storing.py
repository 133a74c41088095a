"""Storing a chunk: checking it against what the database holds, inserting it, and adding it to the totals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.parse.rows import with_columns
from reelrank.features.reviews import tables
from reelrank.features.reviews.importing.bulk import Bulk
from reelrank.features.reviews.importing.chunk import Chunk
from reelrank.features.reviews.importing.subjects import PHOTOS, REVIEWS, VALUES, Subject
from reelrank.features.reviews.quarantine import Reason


def store_chunk(bulk: Bulk, subject: Subject, chunk: Chunk, contested: pa.Array) -> None:
    """`contested` has the ids that two reviews have claimed. Nobody can tell which a photo or a value belongs to."""
    if subject is PHOTOS or subject is VALUES:
        _link_to_reviews(bulk, chunk, contested)
    if subject is VALUES:
        _link_to_characteristics(bulk, chunk)
    _sift_repeats(bulk, subject, chunk)
    if not len(chunk.rows):
        return
    bulk.insert(subject.table, chunk.rows.select([name for name in chunk.rows.column_names if name in subject.table.c]))
    if subject is REVIEWS:
        shown = _shown(chunk, "product_id", "rating", "recommend")
        counts = {name: pc.equal(shown["rating"], stars) for stars, name in tables.STAR_COLUMNS.items()}
        changes = {"product_id": shown["product_id"], **counts, "recommended": shown["recommend"]}
        bulk.add_up(tables.product_totals, pa.table(changes))
    elif subject is VALUES:
        shown = _shown(chunk, "characteristic_id", "value").rename_columns({"value": "value_sum"})
        bulk.add_up(tables.characteristic_totals, shown.append_column("value_count", pa.repeat(1, len(shown))))


def _shown(chunk: Chunk, *names: str) -> pa.Table:
    return chunk.rows.select(names).filter(pc.invert(chunk["reported"]))


def _link_to_reviews(bulk: Bulk, chunk: Chunk, contested: pa.Array) -> None:
    """Adds the review's `product_id` and `reported` to each row."""
    if len(contested):
        chunk.reject(pc.is_in(chunk["review_id"], contested), Reason.ORPHAN, "two reviews have this review_id")
    found = bulk.fetch(tables.reviews, ["id", "product_id", "reported"], chunk["review_id"])
    places = pc.index_in(chunk["review_id"], found["id"])
    chunk.rows = with_columns(chunk.rows, **{name: found[name].take(places) for name in ("product_id", "reported")})
    chunk.require("product_id", Reason.ORPHAN, "no review has this review_id")


def _link_to_characteristics(bulk: Bulk, chunk: Chunk) -> None:
    found = bulk.fetch(tables.characteristics, ["id", "product_id"], chunk["characteristic_id"])
    owners = found["product_id"].take(pc.index_in(chunk["characteristic_id"], found["id"]))
    chunk.rows = chunk.rows.append_column("owner", owners)
    chunk.require("owner", Reason.ORPHAN, "no characteristic has this characteristic_id")
    is_foreign = pc.not_equal(chunk["owner"], chunk["product_id"])
    chunk.reject(is_foreign, Reason.OTHER_PRODUCT, "the characteristic and the review are of different products")


def _sift_repeats(bulk: Bulk, subject: Subject, chunk: Chunk) -> None:
    """The first row with an id keeps it, whether it is stored or in this chunk."""
    names = ["id", *subject.identity]
    stored = bulk.fetch(subject.table, names, chunk["id"])
    if not len(stored) and (np.diff(chunk["id"].to_numpy()) > 0).all():
        return
    both = pa.concat_tables([stored, chunk.rows.select(names)])
    firsts = pc.index_in(chunk["id"], both["id"])
    is_repeat = firsts.to_numpy() != np.arange(len(stored), len(both))
    is_same = np.all([np.asarray(pc.equal(both[name].take(firsts), chunk[name])) for name in subject.identity], axis=0)
    chunk.drop_duplicates(pa.array(is_repeat & is_same))
    chunk.reject(pa.array(is_repeat[~(is_repeat & is_same)]), Reason.ID_TAKEN, "a different row has this id")
