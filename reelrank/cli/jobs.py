"""The core's commands that run Spark."""

import csv
import json
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterable

import click

from reelrank.batch import audit as auditing
from reelrank.batch.query import run_query
from reelrank.batch.rebuild import run_batch
from reelrank.console import current_runtime, job_runtime, json_option, print_result, take_over_option
from reelrank.domain.errors import ReelrankError
from reelrank.domain.wording import counted
from reelrank.ops.submit import submit_job
from reelrank.ops.worker import await_rebuild
from reelrank.speed.job import SpeedJob

logger = logging.getLogger(__name__)


@click.command()
@click.option("--accept-loss", is_flag=True, help="Go on although the log has lost events that were never archived.")
@take_over_option
@json_option
def batch(accept_loss: bool, take_over: bool, as_json: bool) -> None:
    """Rebuild every view and publish it as a new generation.

    The site and the stream keep running meanwhile. If the rebuild fails, the old generation stays live.
    """
    runtime = job_runtime(take_over=take_over, needs_store=True)
    for feature in runtime.features if accept_loss else ():
        feature.archive(runtime, accept_loss)
    generation = run_batch(runtime, accept_loss=accept_loss)
    print_result(as_json, {"generation": generation.id})


@click.command()
@click.option("--once", is_flag=True, help="Apply what the log holds now, then exit.")
@take_over_option
def stream(once: bool, take_over: bool) -> None:
    """Apply new ratings and withdrawals to the live generation.

    If another stream is at work, this one stands by, and takes over when that one ends or freezes.
    """
    runtime = job_runtime(take_over=take_over, needs_store=True)
    await_rebuild(runtime, keep_trying=not once)
    with runtime.database.lock("stream", shared=True), runtime.spark("stream") as spark:  # for `status` to see
        job = SpeedJob(spark, runtime)
        if once:
            job.drain()
            logger.info("The store has caught up with the log")
        else:
            _on_first_stop_signal(job.stop)
            job.run()


def _on_first_stop_signal(stop: Callable[[], None]) -> None:
    """An exception raised in the middle of a call to Spark would break its connection. A second signal ends us."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=stop).start()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, handle)


@click.command()
@json_option
def audit(as_json: bool) -> None:
    """Recompute everything and compare it with the store.

    Exits 1, with the differences, if the store disagrees with master data and the log. The stream may keep running.
    """
    runtime = job_runtime()
    with runtime.master.batch_lock(), runtime.spark("audit") as spark:
        report = auditing.audit(spark, runtime.master, runtime.writer, runtime.log)
    differences = counted(report.difference_count, "difference")
    lines = [f"{differences} in {report.rows_compared:,} rows of {report.generation}"]
    if report.events_not_applied:
        lines.append(f"Left out {counted(report.events_not_applied, 'event')} waiting for `reelrank stream`")
    print_result(as_json, report._asdict(), *report.differences, *lines)
    if report.difference_count:
        raise ReelrankError("The store disagrees with master data and the log. `reelrank batch` rebuilds it.")


@click.command()
@click.argument("query")
@json_option
def sql(query: str, as_json: bool) -> None:
    """Query the Hive tables, as the last batch left them.

    Prints tab-separated rows under a header. `SHOW TABLES` lists the tables.
    They are read-only, but you can make tables and views of your own.
    """
    with run_query(current_runtime(read_only=True), query) as (columns, rows):
        if as_json:
            _print_array(dict(zip(columns, row, strict=True)) for row in rows)
        else:
            table = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
            table.writerow(columns)
            table.writerows(rows)


def _print_array(values: Iterable[object]) -> None:
    """One value at a time, since a result can be larger than memory."""
    sys.stdout.write("[")
    for number, value in enumerate(values):
        sys.stdout.write((",\n" if number else "") + json.dumps(value, default=str))
    sys.stdout.write("]\n")


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("job", type=click.Choice(["batch", "stream", "audit"]))
@click.argument("job_options", nargs=-1, type=click.UNPROCESSED)
def submit(job: str, job_options: tuple[str, ...]) -> None:
    """Run a job through spark-submit.

    It goes to REELRANK_SPARK_MASTER with this package as --py-files: `reelrank submit stream --once`.
    """
    runtime = job_runtime(take_over="--take-over" in job_options)
    if job == "stream":  # here, since a driver under spark-submit cannot start another
        await_rebuild(runtime, keep_trying="--once" not in job_options)
    submit_job(runtime, job, job_options)
