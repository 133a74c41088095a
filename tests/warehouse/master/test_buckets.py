import random

import pyarrow as pa

from reelrank.warehouse.master.buckets import spark_hash


def test_the_hash_is_sparks_own(spark):
    rng = random.Random(0)
    ids = pa.array(["".join(rng.choices("019az-é七😀", k=rng.randint(1, 40))) for _ in range(500)])[3:]
    by_spark = spark.createDataFrame(pa.table({"id": ids})).selectExpr("hash(id) AS hash").toArrow()
    assert spark_hash(ids).tolist() == by_spark["hash"].to_pylist()
