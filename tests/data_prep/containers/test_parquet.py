import io
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reelrank.domain.errors import ReelrankError
from tests.data_prep.formats.suite import AnyFormatSuite
from tests.data_prep.support import read, write

MIDNIGHT = datetime(2019, 12, 25, tzinfo=UTC)
SECONDS = 1577232000
COLUMNS = {"userId": [1, 12345678901], "movieId": [10, 20], "rating": [4.5, 3.0], "timestamp": [SECONDS] * 2}
TYPED = {
    "float ids": {"userId": [1.0, 12345678901.0]},
    "text ids": {"movieId": pa.array(["10", "20"], pa.large_string())},
    "categories": {"movieId": pa.array(["10", "20"]).dictionary_encode()},
    "float32": {"rating": pa.array([4.5, 3], pa.float32())},
    "decimals": {"rating": [Decimal("4.5"), Decimal("3.0")]},
    "decimal ids": {"movieId": pa.array([10, 20], pa.decimal128(38, 10))},
    "no zone": {"timestamp": pa.array([SECONDS * 10**9 + 1] * 2, pa.timestamp("ns"))},
    "zone": {"timestamp": pa.array([MIDNIGHT] * 2, pa.timestamp("us", "Asia/Tokyo"))},
    "dates": {"timestamp": [date(2019, 12, 25)] * 2},
    "unused nested column": {"tags": [["a"], []]},
}


def parquet(columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


class TestParquet(AnyFormatSuite):
    format = "ratings"
    container = "parquet"
    file_name = "ratings.parquet"
    expected = (
        {"user_id": "1", "movie_id": "10", "steps": 8, "time_ms": SECONDS * 1000, "position": 1},
        {"user_id": "12345678901", "movie_id": "20", "steps": 5, "time_ms": SECONDS * 1000, "position": 2},
    )

    def example(self):
        return parquet(COLUMNS)

    def example_with_bad_row(self):
        return parquet(
            {name: [*values, float("nan") if name == "rating" else None] for name, values in COLUMNS.items()}
        )

    @pytest.mark.parametrize("form", TYPED)
    def test_any_type_gives_the_same_rows(self, tmp_path, form):
        self.check(tmp_path / self.file_name, parquet(COLUMNS | TYPED[form]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: parquet(COLUMNS)[:-20], "as Parquet"),
        (lambda: parquet(COLUMNS | {"rating": [[1], [2]]}), "must be a number"),
        (lambda: parquet(COLUMNS | {"userId": [b"\xff", b"a"]}), "as Parquet"),
        (lambda: parquet({"movieId": [1], "gross": [5]}), "it has 'movieId, gross'"),
        (lambda: parquet({name: pa.repeat(pa.scalar(1, pa.int8()), 3_000_000) for name in COLUMNS}), "bomb"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(ReelrankError, match=cause):
        read(write(tmp_path / "file.parquet", content()))
