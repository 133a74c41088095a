"""A Kafka topic of request lines into master data: what is new since the last time, as one load."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.request_log import RequestLog, parse_requests
from reelrank.data_prep.load.ingest import IngestReport, open_ingestion
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.parse.rows import with_columns
from reelrank.data_prep.validate.row_reader import RowReader
from reelrank.domain.errors import ReelrankError
from reelrank.domain.wording import counted
from reelrank.eventlog.base import EventLog, EventsLost, Position
from reelrank.warehouse.master.master_data import MasterData

logger = logging.getLogger(__name__)

TOPIC_SCHEME = "kafka://"

_SERVER = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?"
_TOPIC_URL = re.compile(rf"(?P<servers>kafka://{_SERVER}(?:,{_SERVER})*)/(?P<name>[A-Za-z0-9._-]{{1,249}})/?")


class Topic(NamedTuple):
    servers: str
    name: str


class _PartitionReader(RowReader):
    refuses_mostly_bad = False  # nobody can correct a topic, and a refusal would hold up every later line


def parse_topic(url: str) -> Topic:
    if not (match := _TOPIC_URL.fullmatch(url)) or any(int(port) > 65535 for port in re.findall(r":(\d+)[,/]", url)):
        raise ReelrankError("Write a topic as kafka://HOST:9092/TOPIC. A login belongs in the SASL settings.")
    return Topic(match["servers"], match["name"])


def ingest_topic(
    master: MasterData, topic: Topic, open_topic: Callable[[], EventLog], options: ReadOptions
) -> IngestReport:
    """The offsets are committed with the load, so each record is read once."""
    if options.format not in (None, RequestLog.name):
        raise ReelrankError(f"A topic is read as {RequestLog.name}. Leave out --format.")
    log = open_topic()
    with open_ingestion(master, "topic", options) as ingestion:
        extent = log.extent()
        earlier = ingestion.manifest.archived.get(extent.log_id, {})
        has_news = False
        for partition, end in extent.end.items():
            name = f"{topic.servers}/{topic.name} partition {partition}"
            start = _first_unread(name, earlier.get(partition), extent.start[partition], end)
            if start < end:
                has_news = True
                read = partial(_requests, log, partition, start, end, options.encoding or RequestLog.encoding)
                reader = _PartitionReader(name, RequestLog(), read, options, ingestion.scale, ingestion.started_ms)
                ingestion.add(reader, hashlib.sha256(repr([extent.log_id, partition, start, end]).encode()).hexdigest())
        return ingestion.finish([], Position(extent.log_id, extent.end) if has_news else None)


def _first_unread(name: str, read_up_to: int | None, start: int, end: int) -> int:
    if read_up_to is None:
        return start
    if read_up_to < start:
        logger.warning("%s dropped up to %s unread", name, counted(start - read_up_to, "record"))
    elif read_up_to > end:
        logger.warning("%s is shorter than it was, so it is read from its start", name)
    else:
        return read_up_to
    return start


def _requests(log: EventLog, partition: int, start: int, end: int, encoding: str) -> Iterator[pa.Table]:
    """A row's position is its record's offset."""
    try:
        for records in log.read({partition: start}, {partition: end}):
            texts = pa.array([record.payload.decode(encoding, "replace") for record in records], pa.string())
            lines = pc.split_pattern(texts, "\n")
            offsets = pa.array([record.offset for record in records]).take(pc.list_parent_indices(lines))
            rows = parse_requests(pa.table({"position": offsets, "raw": pc.ascii_rtrim(lines.values, "\r")}))
            is_garbled = pc.and_not(pc.match_substring(rows["raw"], "\ufffd"), rows["is_skipped"])
            fault = pc.if_else(is_garbled, f"the line is not {encoding} text: see --encoding", rows["fault"])
            yield with_columns(rows, fault=fault)
    except EventsLost:
        raise ReelrankError("The topic dropped its oldest records while they were being read. Try again.") from None
