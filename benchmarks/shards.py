"""What one shard costs, what its delete markers cost readers, and how soon a standby takes over."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count, product

import click
import psutil
from msgspec.structs import replace

from benchmarks.measuring import report
from benchmarks.site import Site
from benchmarks.traffic import Traffic
from reelrank.app import open_runtime
from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.events import encode_event
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Record, distance
from reelrank.runtime import Runtime
from reelrank.serving.catalogue.follower import Follower
from reelrank.serving.catalogue.memory_ranking import RankingQuery
from reelrank.serving.rankings import scan_leaders
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.schema.movie_rows import RANKING_TABLES
from reelrank.serving.write.shard import Shard
from tests.support.processes import frozen, running
from tests.support.site import vote_event
from tests.support.waiting import wait_until

_STEP_SIZES = 1, 100, 5000, 50_000
_ROUNDS = 3
_STREAMED_VOTES, _VOTES_A_STEP = 500_000, 500
_SCANS = 200


def compare_scans(site: Site) -> None:
    """The first page of each plain ranking, in turn in the fresh generation and in a copy that has taken the votes."""
    settings, traffic = site.settings, site.traffic
    with open_runtime(settings) as runtime:
        shard, records = Shard(_copy_of_live(runtime), 0), _record_maker(traffic)
        for _ in range(_STREAMED_VOTES // _VOTES_A_STEP):
            shard.take(records(_VOTES_A_STEP), {}, ErasedUsers())
        both = [
            (tables, Follower(tables).table(tables.heads())) for tables in (shard.tables, runtime.queries.live().tables)
        ]
        for order, by in product(["best", "worst"], RANKING_TABLES):
            query = RankingQuery(order=order, by=by)
            rounds = [
                [1000 * _seconds(scan_leaders, tables, table, query, 20)[0] for tables, table in both]
                for _ in range(_SCANS)
            ]
            streamed, fresh = map(statistics.median, zip(*rounds, strict=True))
            work = f"scanning the {order} 20 by {by} after {_STREAMED_VOTES:,} votes"
            report(work, f"{streamed:.2f} ms", f"{fresh:.2f} ms", streamed / fresh)
        Generations(runtime.store).abandon_staging()


def compare_shard(site: Site) -> None:
    settings, traffic = site.settings, site.traffic
    with open_runtime(settings) as runtime:
        shard, records = Shard(_copy_of_live(runtime), 0), _record_maker(traffic)
        for size in _STEP_SIZES:
            rounds = []
            for _ in range(_ROUNDS):
                step = records(size)
                plain = {b"baseline %d" % record.offset: record.payload for record in step}
                baseline, _ = _seconds(shard.tables[TableName.QUARANTINE].put, plain)
                rounds.append((*_seconds(shard.take, step, {}, ErasedUsers()), baseline))
            seconds, cpu, baseline = sorted(rounds)[_ROUNDS // 2]
            shown = f"{seconds:.3f} s, of which {cpu:.3f} s of the task's CPU"
            report(f"a step of {size:,}", shown, f"{baseline:.3f} s to put as many rows", seconds / baseline)
        step = records(_STEP_SIZES[-1])
        tracemalloc.start()
        shard.take(step, {}, ErasedUsers())
        click.echo(f"the largest step holds {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()
        Generations(runtime.store).abandon_staging()


def time_takeover(site: Site) -> None:
    """From the moment when the working stream stops until a vote that is sent then is served."""
    settings, traffic = site.settings, site.traffic
    with open_runtime(settings) as runtime, ExitStack() as stack:

        def start(until: str) -> psutil.Process:
            stream = stack.enter_context(running(settings, "stream"))
            stream.wait_for_output(until)
            return psutil.Process(stream.process.pid)

        def until_served() -> None:
            runtime.log.send([vote_event(*traffic.ratings(1)[0], scale=traffic.generation.scale)])
            end = runtime.log.extent().end
            wait_until(lambda: not distance(runtime.queries.live().tables.progress().offsets, end), "the vote", 120)

        first = start("Following the log")
        until_served()
        second = start("Standing by")
        with frozen(first):
            click.echo(f"takeover from a frozen stream: {_seconds(until_served)[0]:.1f} s")
            start("Standing by")
            for process in *second.children(recursive=True), second:
                process.kill()
            click.echo(f"takeover from a killed stream: {_seconds(until_served)[0]:.1f} s")


def _record_maker(traffic: Traffic) -> Callable[[int], list[Record]]:
    offsets = count(max(traffic.generation.archived.offsets.values(), default=0))

    def records(size: int) -> list[Record]:
        events = (vote_event(*vote, scale=traffic.generation.scale) for vote in traffic.ratings(size))
        return [Record(0, next(offsets), now_ms(), encode_event(event)) for event in events]

    return records


def _copy_of_live(runtime: Runtime) -> Tables:
    """It has one shard, and is never served."""
    generations = Generations(runtime.store)
    live = Tables(runtime.store, generations.live())
    copy = Tables(runtime.store, replace(live.generation, id=generations.create_generation(), shards=1))
    for name in set(TableName) - {TableName.STATE}:
        copy[name].put(dict(live[name].scan()))
    return copy


def _seconds(work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """By the clock, and of this process's CPU."""
    started, used = time.monotonic(), time.process_time()
    work(*arguments)
    return time.monotonic() - started, time.process_time() - used
