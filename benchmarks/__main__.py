"""`make bench`: each job and route beside its baseline, in one run. See docs/reference/performance.md."""

from pathlib import Path
from typing import Any

import click

from benchmarks import drain, jobs, latency, other_systems, reads, recommendations, shards, soak, writes
from benchmarks.site import Options, Site, scratch_settings

# They run in this order: first those that need the site as it was built, then with its stream, then without.
PARTS = {
    "help": jobs.compare_help,
    "postgres": other_systems.compare_ingests,
    "recommendations": recommendations.compare_recommendations,
    "build": jobs.compare_builds,
    "audit": jobs.compare_audits,
    "rebuild": jobs.compare_rebuilds,
    "train": jobs.compare_training,
    "scan": shards.compare_scans,
    "shard": shards.compare_shard,
    "takeover": shards.time_takeover,
    "soak": soak.soak,
    "pages": reads.compare_pages,
    "histories": reads.compare_new_histories,
    "json": reads.compare_json,
    "votes": writes.compare_single_votes,
    "lists": writes.compare_lists,
    "latency": latency.compare_latency,
    "drain": drain.compare_drains,
    "follow": other_systems.compare_follows,
}
USUAL_PARTS = "help", "rebuild", "train", "pages", "histories", "json", "votes", "lists", "latency", "drain"

_COUNT = click.IntRange(1)


@click.command(context_settings={"show_default": True}, epilog=f"Without parts, it runs {', '.join(USUAL_PARTS)}.")
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--files", type=click.Path(exists=True, path_type=Path), help="A MovieLens folder.")
@click.option("--ratings", default=1_000_000, type=_COUNT, help="How many to generate, without --files.")
@click.option("--servers", is_flag=True, help="On Kafka and HBase, which it starts.")
@click.option("--runs", default=3, type=_COUNT, help="Of each comparison. The median counts.")
@click.option(
    "--seconds", default=3, type=_COUNT, help="Of a round of requests. One of latency is three times as long."
)
@click.option("--votes", default=40_000, type=click.IntRange(1000), help="In a round of lists.")
@click.option("--backlog", default=300_000, type=_COUNT, help="Events to drain.")
@click.option("--rows", default=5_000_000, type=_COUNT, help="To load from PostgreSQL.")
@click.option("--minutes", default=30, type=_COUNT, help="Of the soak.")
def main(parts: tuple[str, ...], **given: Any) -> None:
    """It needs wrk and PostgreSQL, Maven for --servers, and 10 GB in TMPDIR for 25 million ratings."""
    options = Options(**given)
    with scratch_settings(on_servers=options.servers) as settings, Site(settings, options) as site:
        for name, part in PARTS.items():
            if name in (parts or USUAL_PARTS):
                part(site)


if __name__ == "__main__":
    main()
