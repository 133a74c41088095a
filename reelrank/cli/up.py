import signal

import click

from reelrank.cli.serve import serve
from reelrank.console import current_settings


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

    from reelrank.ops.up import run_up  # `reelrank --help` need not wait for Flask and Spark
    from reelrank.warehouse.spark_conf import check_master

    settings = current_settings(host=host, port=port, workers=workers)
    check_master(settings, settings.spark_master)
    run_up(settings, now=now, announce=_announce, is_stopping=lambda: bool(received))


def _announce(address: str) -> None:
    click.echo(f"reelrank is running at {address}")
