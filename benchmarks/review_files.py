"""Generated review files in the shape of a real store's: 31.1 million rows at a scale of 1."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

PRODUCTS, REVIEWS, PHOTOS = 1_000_000, 5_800_000, 2_700_000
POPULAR_SHARE = 100_000 / REVIEWS  # of the reviews, which are all of product 1

_BATCH_PRODUCTS = 10_000
_NAMES = pa.array(["Fit", "Length", "Comfort", "Quality"])
_WORDS = "lorem ipsum dolor sit amet, consectetur adipiscing elit. sed eiusmod tempor très bien magna aliqua"


def write_files(folder: Path, scale: float) -> None:
    """Every row is valid, so that a database's own loader can take them too. Some bodies have quotes and breaks."""
    writers: dict[str, csv.CSVWriter] = {}
    for name, rows in _batches(np.random.default_rng(0), round(PRODUCTS * scale)):
        if name not in writers:
            writers[name] = csv.CSVWriter(folder / f"{name}.csv", rows.schema)
        writers[name].write(rows)
    for writer in writers.values():
        writer.close()


def _batches(random: np.random.Generator, products: int) -> Iterator[tuple[str, pa.Table]]:
    sentences = [" ".join(random.choice(_WORDS.split(), random.integers(10, 50))) for _ in range(1000)]
    bodies = pa.array([*sentences[:-10], *(f'{text}\nThe "end".' for text in sentences[-10:])])
    summaries = pc.utf8_slice_codeunits(bodies, 0, 40)
    next_ids: dict[str, int] = {}

    def numbered(name: str, /, **columns: object) -> tuple[str, pa.Table]:
        rows, first = pa.table(columns), next_ids.get(name, 1)
        next_ids[name] = first + len(rows)
        return name, rows.add_column(0, "id", pa.arange(first, first + len(rows)))

    for first in range(1, products + 1, _BATCH_PRODUCTS):
        product_ids = np.arange(first, min(first + _BATCH_PRODUCTS, products + 1))
        traits = np.where(product_ids % 3 == 0, 4, 3)
        first_traits = next_ids.get("characteristics", 1) + np.cumsum(traits) - traits
        yield numbered("characteristics", product_id=product_ids.repeat(traits), name=_NAMES.take(_counting(traits)))

        counts = random.poisson(REVIEWS / PRODUCTS * (1 - POPULAR_SHARE), len(product_ids))
        if first == 1:
            counts[0] = round(products * REVIEWS / PRODUCTS * POPULAR_SHARE)
        owners = np.arange(len(product_ids)).repeat(counts)
        size = len(owners)
        review_ids = next_ids.get("reviews", 1) + np.arange(size)
        names = pc.binary_join_element_wise("shopper", pa.array(random.integers(0, 4e6, size)).cast(pa.string()), "")
        yield numbered(
            "reviews",
            product_id=product_ids[owners],
            rating=random.integers(1, 6, size),
            date=random.integers(1.5e12, 1.7e12, size),
            summary=summaries.take(random.integers(0, 1000, size)),
            body=bodies.take(random.integers(0, 1000, size)),
            recommend=(random.random(size) < 0.75).astype(int),
            reported=(random.random(size) < 0.05).astype(int),
            reviewer_name=names,
            reviewer_email=pc.binary_join_element_wise(names, "example.com", "@"),
            response=pc.if_else(random.random(size) < 0.1, "Thank you for telling us.", "null"),
            helpfulness=random.integers(0, 30, size),
        )
        pictured = review_ids.repeat(random.poisson(PHOTOS / REVIEWS, size))
        site = "https://images.example.com/photo?ixlib=rb-1.2.1&auto=format&fit=crop&w=1567&q=80&id="
        urls = pc.binary_join_element_wise(site, pa.array(pictured).cast(pa.string()), "")
        yield numbered("reviews_photos", review_id=pictured, url=urls)
        rated = traits[owners]
        yield numbered(
            "characteristic_reviews",
            characteristic_id=first_traits[owners].repeat(rated) + _counting(rated),
            review_id=review_ids.repeat(rated),
            value=random.integers(1, 6, rated.sum()),
        )


def _counting(lengths: np.ndarray) -> np.ndarray:
    """0, 1, 2, 0, 1 for the lengths 3 and 2."""
    return np.arange(lengths.sum()) - (np.cumsum(lengths) - lengths).repeat(lengths)
