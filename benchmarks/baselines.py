"""What the batch is compared with. Each runs in a process of its own, validates nothing and publishes nothing."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import click

_RATINGS = click.argument("ratings", type=click.Path(exists=True, resolve_path=True, path_type=Path))


@click.group()
def baselines() -> None:
    pass


@baselines.command()
@_RATINGS
def hive(ratings: Path) -> None:
    """The textbook: a CSV table, its copy in ORC, and a window for each user's latest vote. Prints the votes."""
    from pyspark.sql import SparkSession

    with TemporaryDirectory() as folder:
        os.chdir(folder)  # Derby and the warehouse go here
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        (landing := Path(folder, "landing")).mkdir()
        (landing / ratings.name).symlink_to(ratings)
        builder = SparkSession.builder.config("spark.driver.memory", "4g").config("spark.ui.enabled", "false")
        with builder.enableHiveSupport().getOrCreate() as spark:
            for statement in (
                f"""CREATE EXTERNAL TABLE landing (user_id STRING, movie_id STRING, stars STRING, rated_at STRING)
                    ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde' LOCATION '{landing}'""",
                """CREATE TABLE ratings STORED AS ORC AS
                   SELECT CAST(user_id AS INT), CAST(movie_id AS INT), CAST(stars AS DOUBLE), CAST(rated_at AS BIGINT)
                   FROM landing WHERE user_id != 'userId'""",
                """CREATE TABLE breakdown STORED AS ORC AS
                   WITH numbered AS (
                       SELECT movie_id, stars,
                              row_number() OVER (PARTITION BY user_id, movie_id ORDER BY rated_at DESC) AS recency
                       FROM ratings
                   )
                   SELECT movie_id, stars, count(*) AS votes FROM numbered WHERE recency = 1 GROUP BY ALL""",
            ):
                spark.sql(statement)
            click.echo(spark.table("breakdown").groupBy().sum("votes").first()[0])


@baselines.command("duckdb")
@_RATINGS
def duck(ratings: Path) -> None:
    """The same counts in one query on one machine. Prints the votes."""
    import duckdb

    votes = duckdb.read_csv(ratings).aggregate("movieId, max_by(rating, timestamp) AS stars", "userId, movieId")
    click.echo(sum(count for *_, count in votes.aggregate("movieId, stars, count(*)").fetchall()))


@baselines.command()
def start() -> None:
    """Starts Spark as a batch does, and runs the least query."""
    from reelrank.app import load_settings, open_runtime

    with open_runtime(load_settings()) as runtime, runtime.spark("batch") as spark:
        spark.sql("SELECT 1").collect()


if __name__ == "__main__":
    baselines()
