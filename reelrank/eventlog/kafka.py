"""The log on Kafka: one topic, keyed by user."""

import logging
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

import tenacity
from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec, ResourceType

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.eventlog.base import EventLog, EventsLost, Extent, Message, Offsets, Position, Record, distance
from reelrank.eventlog.group_commit import GroupCommit
from reelrank.eventlog.kafka_options import KafkaOptions
from reelrank.system.network import REQUEST_SECONDS, Patience

logger = logging.getLogger(__name__)

T = TypeVar("T")

_CHUNK_RECORDS = 50_000
_CHUNK_BYTES = 32 << 20

# Records never expire, and carry the broker's time: a rating from 1996 is not an old record.
_TOPIC_CONFIG = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "message.timestamp.type": "LogAppendTime",
}
_PRODUCER_CONFIG = {
    "enable.idempotence": True,  # and so acks=all
    "partitioner": "murmur2_random",  # as Java's, so that a user has one partition whoever writes
    "batch.size": 256 << 10,
    "linger.ms": 100,  # `flush` ends it
    "queue.buffering.max.messages": 0,
    "enable.sparse.connections": False,
}
_CONSUMER_CONFIG = {
    "group.id": "reelrank",  # the client insists on one, though it joins no group
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
    "check.crcs": True,
    "fetch.queue.backoff.ms": 10,
}


class KafkaLog(EventLog):
    """Its clients are made on first use, so each forked worker gets its own, and again after any failure."""

    def __init__(self, options: KafkaOptions, *, patient: bool = True) -> None:
        self.options = options
        self._patience = Patience(patient=patient)
        self._seconds = self._patience.seconds
        self._commits = GroupCommit(self._produce, self._seconds)
        self._admin_client: AdminClient | None = None
        self._producer: Producer | None = None
        self._log_id = ""  # as of the last look at the topic

    def append(self, messages: Sequence[Message]) -> Position:
        return self._call(self._commits.submit, messages)

    def extent(self) -> Extent:
        return self._call(self._extent)

    def read(self, start: Offsets, end: Offsets) -> Iterator[list[Record]]:
        if not distance(start, end):
            return
        with self._failures_as_outage(), closing(Consumer(self.options.for_python() | _CONSUMER_CONFIG)) as consumer:
            try:
                yield from self._consume(consumer, start, end)
            except KafkaException:
                if lost := distance(start, self._extent().start):
                    raise EventsLost(lost) from None
                raise

    def trim(self, before: Offsets, older_than_ms: int) -> int:
        return self._call(self._trim, before, older_than_ms)

    def close(self) -> None:
        """A client ends when the last thread lets go of it."""
        self._admin_client = self._producer = None

    def _call(self, action: Callable[..., T], *arguments: object) -> T:
        """An append that is tried again may write some events twice, which changes no result."""
        return self._patience.call(partial(self._failures_as_outage()(action), *arguments))

    def _admin(self) -> AdminClient:
        if (admin := self._admin_client) is None:
            config = self.options.for_python() | {"socket.timeout.ms": REQUEST_SECONDS * 1000}  # that of each request
            self._admin_client = admin = AdminClient(config)
        return admin

    @contextmanager
    def _failures_as_outage(self) -> Iterator[None]:
        try:
            yield
        except (KafkaException, OSError) as error:
            self.close()
            reason = error.args[0].str().rstrip(".") if isinstance(error, KafkaException) else error
            message = f"Kafka at {','.join(self.options.servers)} is not answering: {reason}."
            if not self._patience.has_answered:  # the client reports a refused login or certificate as a timeout too
                address = "REELRANK_LOG" if self.options.is_own_topic else "the address"
                message += f" Check {address}, and the TLS and SASL settings."
            raise Unavailable("log", message) from error

    def _produce(self, group: list[Sequence[Message]]) -> list[Position | Exception]:
        if (producer := self._producer) is None:
            self._extent()  # makes the topic, or checks it
            self._producer = producer = Producer(self.options.for_python() | _PRODUCER_CONFIG)
            producer.list_topics(self.options.topic, REQUEST_SECONDS)  # or a first write takes half a second
        reports: list[list[Any]] = [[] for _ in group]
        try:
            for messages, own in zip(group, reports, strict=True):
                keep = partial(_keep_report, own)
                for key, payload in messages:
                    producer.produce(self.options.topic, payload, key, on_delivery=keep)
            producer.flush(self._seconds)
        finally:
            if len(producer):
                producer.purge()  # they are refused to their senders, and must not arrive later
        return list(map(self._outcome, group, reports))

    def _outcome(self, messages: Sequence[Message], reports: Sequence[Any]) -> Position | Exception:
        if len(reports) < len(messages):
            return TimeoutError(f"a write was not confirmed within {self._seconds} s")
        refusals: list[Exception] = [KafkaException(report.error()) for report in reports if report.error()]
        if refusals:
            return refusals[0]
        return Position(self._log_id, {report.partition(): report.offset() + 1 for report in reports})

    # A broker refuses for a moment after a partition is made or changes its leader, and the client does not ask again.
    @tenacity.retry(
        retry=tenacity.retry_if_exception(lambda error: _code(error) > 0),
        stop=tenacity.stop_after_attempt(9),
        wait=tenacity.wait_exponential(0.02, max=1),
        reraise=True,
    )
    def _extent(self) -> Extent:
        admin = self._admin()
        numbers = sorted(partition.id for partition in self._describe_topic(admin).partitions)
        start, end = (self._offsets(admin, numbers, which) for which in (OffsetSpec.earliest(), OffsetSpec.latest()))
        return Extent(self._log_id, start, end)

    def _offsets(self, admin: AdminClient, numbers: Sequence[int], which: OffsetSpec) -> Offsets:
        asked = {TopicPartition(self.options.topic, number): which for number in numbers}
        found = admin.list_offsets(asked, isolation_level=IsolationLevel.READ_COMMITTED)
        return {partition.partition: found[partition].result().offset for partition in asked}

    def _trim(self, before: Offsets, older_than_ms: int) -> int:
        start, admin = self._extent().start, self._admin()
        recent = self._offsets(admin, list(start), OffsetSpec.for_timestamp(max(0, older_than_ms)))
        ends = {number: before.get(number, 0) for number in start}
        ends |= {number: min(ends[number], offset) for number, offset in recent.items() if offset >= 0}
        cuts = [TopicPartition(self.options.topic, number, end) for number, end in ends.items() if end > start[number]]
        for deletion in admin.delete_records(cuts).values() if cuts else ():
            if _code(deletion.exception()) == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise ReelrankError(f"To trim the topic {self.options.topic}, grant the right DELETE on it.")
            deletion.result()
        return distance(start, ends)

    def _describe_topic(self, admin: AdminClient) -> Any:
        name = self.options.topic
        description = admin.describe_topics(TopicCollection([name]))[name]
        if _code(description.exception()) == KafkaError.UNKNOWN_TOPIC_OR_PART:
            if not self.options.is_own_topic:
                raise ReelrankError(f"Kafka at {','.join(self.options.servers)} has no topic {name}. Check its name.")
            new = NewTopic(name, **self.options.layout, config=_TOPIC_CONFIG)
            admin.create_topics([new], request_timeout=self._seconds)[name].result()
        topic = description.result()  # if it was unknown, or another made it first, `_extent` asks again
        if self.options.is_own_topic and not self._patience.has_answered:
            _check_topic(admin, name, replicas=min(len(partition.replicas) for partition in topic.partitions))
        self._patience.has_answered = True
        halves = topic.topic_id.get_most_significant_bits(), topic.topic_id.get_least_significant_bits()
        self._log_id = f"kafka:{name}:{UUID(bytes=struct.pack('>qq', *halves)) if any(halves) else None}"
        return topic

    def _consume(self, consumer: Consumer, start: Offsets, end: Offsets) -> Iterator[list[Record]]:
        unread = {number for number in end if end[number] > start.get(number, 0)}
        consumer.assign([TopicPartition(self.options.topic, number, start.get(number, 0)) for number in unread])
        chunk: list[Record] = []
        size = 0
        deadline = time.monotonic() + self._seconds
        while unread:
            fetched = consumer.consume(5000, 0) or consumer.consume(1, 0.2)
            for message in fetched:
                number, offset, error = message.partition(), message.offset(), message.error()
                if error and error.code() not in (KafkaError._PARTITION_EOF, KafkaError.GROUP_AUTHORIZATION_FAILED):  # noqa: SLF001
                    raise KafkaException(error)
                if not error and offset < end[number]:
                    _, logged_ms = message.timestamp()
                    chunk.append(Record(number, offset, logged_ms, message.value() or b"", message.key() or b""))
                    size += len(chunk[-1].payload)
                    offset += 1
                # Transaction markers take offsets too, so it may be a later record or the partition's end that tells.
                if number in unread and (offset or 0) >= end[number]:
                    unread.remove(number)
                    consumer.pause([TopicPartition(self.options.topic, number)])
            if chunk and (not unread or len(chunk) >= _CHUNK_RECORDS or size >= _CHUNK_BYTES):
                yield chunk
                chunk, size = [], 0
            if fetched:
                deadline = time.monotonic() + self._seconds
            elif time.monotonic() > deadline:
                raise TimeoutError(f"no records came for {self._seconds} s")


def _keep_report(reports: list[Any], _: KafkaError | None, report: Any) -> None:
    reports.append(report)


def _code(error: BaseException | None) -> int:
    """Above 0 it is a broker's, and below 0 the client's own."""
    return int(error.args[0].code()) if isinstance(error, KafkaException) else 0


def _check_topic(admin: AdminClient, name: str, replicas: int) -> None:
    """An operator may have created it. Without the right to read its config, it is taken on trust."""
    [found] = admin.describe_configs([ConfigResource(ResourceType.TOPIC, name)]).values()
    is_hidden = _code(found.exception()) == KafkaError.TOPIC_AUTHORIZATION_FAILED
    config = {} if is_hidden else {key: entry.value for key, entry in found.result().items()}
    if "compact" in config.get("cleanup.policy", ""):
        raise Unavailable("log", f"The topic {name} would keep one event for each user. Set its cleanup.policy=delete.")
    if limits := [f"{key}=-1" for key in ("retention.ms", "retention.bytes") if config.get(key, "-1") != "-1"]:
        logger.warning("The topic %s can drop events before they are archived. Set its %s.", name, " and ".join(limits))
    if replicas == 1 and len(admin.describe_cluster().result().nodes) > 1:
        logger.warning("The topic %s has one replica, so losing a broker loses events. Give it more.", name)
