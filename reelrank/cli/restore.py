import logging
from pathlib import Path

import click

from reelrank.console import current_settings, json_option, print_json
from reelrank.domain.settings import EMBEDDED
from reelrank.ops import restore as restoring
from reelrank.system.supervisor import Supervisor

logger = logging.getLogger(__name__)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--no-batch", is_flag=True, help="Leave the serving store to a later `reelrank batch`.")
@json_option
def restore(file: Path, no_batch: bool, as_json: bool) -> None:
    """Fill an empty home from a backup, and publish it."""
    label = restoring.restore(file, current_settings(read_only=True).home)
    settings = current_settings(read_only=True)  # now with the backup's own
    logger.info("Restored %s as of %s", settings.home, label.time)
    # A server that its settings name may still belong to the home that was copied.
    names_servers = {settings.store, settings.log, settings.metastore} != {EMBEDDED} or bool(label.left_out)
    if is_published := not (no_batch or names_servers):
        with Supervisor(settings) as children:
            children.run("batch")
    if as_json:
        print_json({"home": settings.home, "time": label.time, "published": is_published, "left_out": label.left_out})
    elif is_published:
        click.echo("The home is ready.")
    else:
        click.echo(
            "\n".join(
                [*label.left_out, "Check the servers that its settings name, then run `reelrank batch --take-over`."]
            )
        )
