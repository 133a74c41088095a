"""The commands that run the site."""

import logging
import signal
from pathlib import Path

import click

from reelrank.app import create_app
from reelrank.console import current_runtime
from reelrank.domain.errors import Unavailable
from reelrank.identity import OtherSite
from reelrank.ops.worker import run_worker, supervised_worker
from reelrank.system.logs import as_line

logger = logging.getLogger(__name__)


@click.command()
@click.option("--host", help="Address to listen on. Any but loopback needs REELRANK_API_KEY.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), help="Port to listen on; 0 picks a free one.  [default: 8000]")
@click.option("--workers", type=click.IntRange(min=1), help="Number of worker processes.  [default: 2]")
def serve(host: str | None, port: int | None, workers: int | None) -> None:
    """Serve the pages and the JSON API, with a worker beside them."""
    from reelrank.webapp.server import has_named_keys, run_server  # `worker` need not wait for Flask

    runtime = current_runtime(read_only=True, patient=False, host=host, port=port, workers=workers)
    with runtime:  # no connection is left for the workers to inherit
        try:
            runtime.join_site(with_warehouse=False)
        except (OtherSite, Unavailable) as error:
            # A host that has served before, or was given the secret in order to, goes on doing so.
            if not runtime.home.cookie_secret.exists():
                raise
            logger.warning("Serving all the same. %s", error)
        has_keys = has_named_keys(runtime)
    with supervised_worker(runtime):
        run_server(create_app, runtime.settings, has_keys=has_keys)


@click.command()
def worker() -> None:
    """Do erasures, merges, requested batches and the other work that requests leave.

    `serve` starts one, so this is needed only to give Spark's jobs a host that serves no pages.
    """
    run_worker(current_runtime(read_only=True, patient=False))


@click.command(params=list(serve.params))
@click.option("--now", is_flag=True, help="Start a run at once, besides those of the schedule.")
def up(host: str | None, port: int | None, workers: int | None, now: bool) -> None:
    """Run web, stream and the schedule, supervised.

    Each run ingests the drop folder, enriches, rebuilds and exports. The `schedule` setting says when: by default at
    22:00 daily, in this machine's local time.
    """
    received: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup keeps its meaning
            signal.signal(number, lambda number, _: received.append(number))

    from reelrank.ops.up import run_up

    runtime = current_runtime(read_only=True, patient=False, host=host, port=port, workers=workers)
    runtime.spark_setup.check_master(runtime.settings.spark_master)
    try:
        runtime.join_site()
    except Unavailable as error:  # each child checks for itself
        logger.warning("Starting all the same. %s", error)
    run_up(runtime, now=now, announce=_announce, is_stopping=lambda: bool(received))


def _announce(address: str) -> None:
    click.echo(as_line(f"reelrank is running at {address}"))


@click.command()
@click.option("--data", type=click.Path(path_type=Path), help="Your own files, folder or zip, instead of a download.")
@click.option("--port", type=click.IntRange(0, 65535), help="Port of the site.  [default: 8000, or a free one]")
@click.option("--visitors", is_flag=True, help="Add simulated visitors, so that every panel of /dashboard is alive.")
@click.option("--keep-times", is_flag=True, help="Replay the ratings with their own times, and not as made now.")
def demo(data: Path | None, port: int | None, visitors: bool, keep_times: bool) -> None:
    """Get data, then run batch, stream, replay and web, and train a model.

    Downloads MovieLens's ml-latest-small. Without a network it uses a built-in sample with generated ratings
    and profiles.
    """
    from reelrank.ops.demo import run_demo

    try:
        runtime = current_runtime(patient=False, port=port)
        run_demo(runtime, data and data.expanduser(), _announce_demo, visitors=visitors, keep_times=keep_times)
    except KeyboardInterrupt:
        click.echo("\nThe demo has stopped.", err=True)


def _announce_demo(address: str) -> None:
    click.echo(f"\nreelrank is running at {address} (Ctrl-C stops it)\n")
