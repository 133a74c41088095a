"""`reelrank follow`."""

import logging
import time
from itertools import count

import click

from reelrank.console import current_runtime, json_option, print_result
from reelrank.data_prep.load.topic import parse_topic
from reelrank.data_prep.options import ColumnChoices, DateOrder, ReadOptions, date_order_option
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.scale import Scale
from reelrank.domain.wording import counted
from reelrank.eventlog.base import EventLog
from reelrank.features.follow.columns import DeletionRule, Recogniser
from reelrank.features.follow.progress import lock_name
from reelrank.features.follow.relay import Relay
from reelrank.features.follow.translation import Translator
from reelrank.system.processes import collect_garbage_rarely

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


@click.command()
@click.argument("url", metavar="kafka://HOST:PORT/TOPIC")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=PATH",
    help="Where a field is, as in rating=data.stars. ignore=PATH leaves one out. Repeatable.",
)
@click.option(
    "--delete-when",
    multiple=True,
    metavar="PATH=VALUE",
    help="Which of a site's own records are deletions, as in action=unrated. Repeatable.",
)
@click.option(
    "--scale", type=Scale.parse, metavar="MIN:MAX:STEP", help="The topic's rating scale.  [default: the home's]"
)
@click.option("--rescale", is_flag=True, help="Convert the ratings from the topic's scale to the home's.")
@date_order_option
@click.option("--from-start", is_flag=True, help="Read the whole topic again, as after mending a --column.")
@click.option("--once", is_flag=True, help="Stop on reaching the topic's end.")
@json_option
def follow(
    url: str,
    columns: tuple[str, ...],
    delete_when: tuple[str, ...],
    scale: Scale | None,
    rescale: bool,
    date_order: DateOrder | None,
    from_start: bool,
    once: bool,
    as_json: bool,
) -> None:
    """Relay a topic of a site's own JSON, or of Debezium's, into the event log.

    The topic may be about ratings, movies or users. It goes on from where it stopped, and loses nothing if it is
    killed. What it cannot read is quarantined.
    """
    topic = parse_topic(url)
    url = f"{topic.servers}/{topic.name}"
    recogniser = Recogniser(topic.name, ColumnChoices.parse(columns), DeletionRule.parse(delete_when))
    runtime = current_runtime()
    options = ReadOptions(scale=scale, rescale=rescale, date_order=date_order, kinds=runtime.settings.kinds)
    translator = Translator(recogniser, options, runtime.master, runtime.store)
    collect_garbage_rarely()
    source = runtime.foreign_topic(*topic)
    with runtime.database.lock(lock_name(url), waiting=f"Waiting for another process that follows {url} to end"):
        relay = Relay(url, source, runtime.log, runtime.database, translator, from_start=from_start)
        if not once:
            _wait_until_it_exists(source)
        logger.info("Following %s", url)
        while (had_records := relay.step()) or not once:
            time.sleep(0 if had_records and relay.progress.lag else _POLL_SECONDS)
    counts = {"relayed": relay.progress.relayed, "quarantined": relay.progress.quarantined}
    print_result(
        as_json,
        counts,
        f"So far, {counted(counts['relayed'], 'event')} relayed and {counts['quarantined']:,} quarantined.",
    )


def _wait_until_it_exists(topic: EventLog) -> None:
    """Debezium makes a table's topic at its first change."""
    for attempt in count():
        try:
            topic.extent()
            return
        except Unavailable:
            raise
        except ReelrankError as error:
            if not attempt:
                logger.warning("%s Waiting for it to be made.", error)
        time.sleep(1)
