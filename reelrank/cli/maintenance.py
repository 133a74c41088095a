"""`reelrank backup`, `restore`, `move` and `tidy`."""

import logging
from pathlib import Path

import click
from pydantic import SecretStr

from reelrank.console import current_runtime, describe_removed, json_option, print_result
from reelrank.domain.errors import ReelrankError
from reelrank.ops import tidy as retention
from reelrank.ops.backup import restore as restoring
from reelrank.ops.backup.back_up import back_up
from reelrank.ops.backup.move import move_home
from reelrank.settings import EMBEDDED
from reelrank.system.disk import describe_size, measure_disk
from reelrank.system.home import HOME_FILE

logger = logging.getLogger(__name__)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Copy the home into a tar file, while it runs.

    The copy holds every event that was acknowledged before it began. A name that ends in .gz is compressed.
    """
    label = back_up(current_runtime(read_only=True), file.resolve())
    size = file.stat().st_size
    result = {"file": file, "bytes": size, "time": label.time, "left_out": label.left_out}
    print_result(as_json, result, f"Wrote {file}: {size / 1e6:,.1f} MB, as of {label.time}.", *label.left_out)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--no-batch", is_flag=True, help="Leave the serving store to a later `reelrank batch`.")
@json_option
def restore(file: Path, no_batch: bool, as_json: bool) -> None:
    """Fill an empty home from a backup, and publish it."""
    label = restoring.restore(file, current_runtime(read_only=True).settings.home)
    runtime = current_runtime(read_only=True)  # now with the backup's own settings
    settings = runtime.settings
    logger.info("Restored %s as of %s", settings.home, label.time)
    # A server that its settings name may still belong to the home that was copied.
    names_servers = {settings.store, settings.log, settings.metastore} != {EMBEDDED} or bool(label.left_out)
    advice = "Check the servers that its settings name, then run `reelrank batch --take-over`."
    if is_published := not (no_batch or names_servers):
        runtime.run_command("batch")
    result = {"home": settings.home, "time": label.time, "published": is_published, "left_out": label.left_out}
    print_result(as_json, result, *label.left_out, "The home is ready." if is_published else advice)


@click.command()
@click.option("--no-batch", is_flag=True, help="Leave the serving store to a later `reelrank batch`.")
@json_option
def move(no_batch: bool, as_json: bool) -> None:
    """Copy this home's site to the cluster that the settings name, and publish it there.

    Ratings, models and all of the embedded database go to REELRANK_WAREHOUSE and REELRANK_DB. The home keeps its copy.
    """
    target = current_runtime(read_only=True)
    settings = target.settings
    if not (settings.home / HOME_FILE).exists():
        raise ReelrankError(f"{settings.home} is not a home, so there is nothing to move. Name one with --home.")
    if settings.db.get_secret_value() == EMBEDDED and not settings.warehouse:
        raise ReelrankError("There is nowhere to move to. Set REELRANK_DB, REELRANK_WAREHOUSE or both.")
    warehouse = None if any(target.home.master.glob("*/segment=*")) else settings.warehouse
    with target.with_settings(db=SecretStr(EMBEDDED), log=EMBEDDED, warehouse=warehouse) as source:
        is_new = move_home(source, target)
    if not no_batch:
        target.run_command("batch")
    done = "The site has moved." if is_new else "This home was moved before, and later changes to it were not copied."
    advice = "Publish it with `reelrank batch`." if no_batch else "Any host can now run it with these settings."
    print_result(as_json, {"moved": is_new, "published": not no_batch}, f"{done} {advice}")


@click.command()
@json_option
def tidy(as_json: bool) -> None:
    """Remove what the keep_* settings no longer keep. The schedule does this after each run.

    It works on a full disk too.
    """
    runtime = current_runtime(read_only=True)  # joining the site takes room, which `tidy` first has to make
    removed = retention.tidy(runtime)
    print_result(as_json, removed, describe_removed(removed, "Nothing is old enough to remove."))
    if (disk := measure_disk(runtime.home.root, runtime.settings.alert_free_mb)).state != "ok":
        advice = "Lower the keep_* settings and run this again, or free space in another way."
        logger.warning("Only %s of the disk is free. %s", describe_size(disk.free_bytes), advice)
