"""`reelrank loads`."""

import click

from reelrank.console import confirm, current_runtime, json_option, one_line, print_result, yes_option
from reelrank.domain.times import describe_moment, format_timestamp
from reelrank.warehouse.master.manifest import Load

_NAMED_FILES = 5


@click.group()
def loads() -> None:
    """List the ingests so far, or take one back."""


@loads.command("list")
@click.option("--all", "with_log", is_flag=True, help="Also the loads that archived live events.")
@json_option
def list_loads(with_log: bool, as_json: bool) -> None:
    """Show each load, oldest first."""
    manifest = current_runtime(read_only=True).master.manifest()
    listed = [load for load in manifest.loads if with_log or load.origin != "log"]
    text = "\n".join(map(_described, listed)) or "Nothing has been ingested."
    print_result(as_json, {"loads": list(map(_as_json, listed))}, text)


@loads.command()
@click.argument("load_id", metavar="ID")
@yes_option
@json_option
def undo(load_id: str, yes: bool, as_json: bool) -> None:
    """Take a load back. What it superseded returns at the next batch, and its files can be ingested again."""
    from reelrank.ops.undo import find_load, take_back  # `list` need not wait for Arrow

    runtime = current_runtime()
    master = runtime.master
    confirm(f"{_described(find_load(master.manifest(), load_id))}\nUndo this load?", yes)
    load = take_back(master, runtime.database, runtime.log, load_id)
    is_scale_free = master.manifest().scale is None
    scale = " The home has no ratings, so the next ones set its scale." if is_scale_free else ""
    text = f"Undid load {load.id}.{scale} Publish the result with `reelrank batch`."
    print_result(as_json, {"undone": _as_json(load), "scale_is_free": is_scale_free}, text)


def _as_json(load: Load) -> dict[str, object]:
    files = [source.name for source in load.sources]
    rows = {subject: tally.summary() for subject, tally in load.tallies.items()}
    return {"id": load.id, "time": format_timestamp(load.loaded_ms), "origin": load.origin, "files": files, **rows}


def _described(load: Load) -> str:
    names = [one_line(source.name) for source in load.sources] or ["the event log"]
    more = f" and {len(names) - _NAMED_FILES:,} more" if len(names) > _NAMED_FILES else ""
    heading = f"{load.id}  {describe_moment(load.loaded_ms)}  {', '.join(names[:_NAMED_FILES])}{more}"
    return "\n".join([heading, *(f"    {subject}: {tally}" for subject, tally in load.tallies.items())])
