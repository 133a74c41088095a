"""The log on Kafka: one topic, keyed by user."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import KafkaError, KafkaTimeoutError, OffsetOutOfRangeError, TopicAlreadyExistsError, for_code
from kafka.errors import UnknownTopicOrPartitionError as UnknownTopic
from kafka.protocol.consumer import IsolationLevel

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.eventlog.base import EventLog, EventsLost, Extent, Message, Offsets, Position, Record, distance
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


class KafkaLog(EventLog):
    """Its clients are made on first use, so each forked worker gets its own, and again after any failure."""

    def __init__(self, options: KafkaOptions, *, patient: bool = True) -> None:
        self.options = options
        self._patience = Patience(patient=patient)
        self._seconds = self._patience.seconds
        self._lock = threading.RLock()
        self._admin_lock = threading.Lock()
        self._clients: dict[type, Any] = {}
        self._log_id = ""  # as of the last look at the topic

    def append(self, messages: Sequence[Message]) -> Position:
        return self._call(self._produce, messages)

    def extent(self) -> Extent:
        return self._call(self._extent)

    def read(self, start: Offsets, end: Offsets) -> Iterator[list[Record]]:
        if not distance(start, end):
            return
        with self._failures_as_outage(), closing(self._consumer()) as consumer:
            try:
                yield from self._consume(consumer, start, end)
            except OffsetOutOfRangeError:
                if lost := distance(start, self.extent().start):
                    raise EventsLost(lost) from None
                raise

    def trim(self, before: Offsets, older_than_ms: int) -> int:
        return self._call(self._trim, before, older_than_ms)

    def close(self) -> None:
        with self._lock:
            clients, self._clients = self._clients, {}
        for client in clients.values():
            with suppress(KafkaError):
                _abandon(client) if isinstance(client, KafkaProducer) else client.close()

    def _call(self, action: Callable[..., T], *arguments: object) -> T:
        """An append that is tried again may write some events twice, which changes no result."""
        return self._patience.call(partial(self._failures_as_outage()(action), *arguments))

    @contextmanager
    def _holding(self, lock: "threading.Lock | threading.RLock", if_late: str) -> Iterator[None]:
        if not lock.acquire(timeout=self._seconds):
            raise KafkaTimeoutError(if_late)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _admin(self) -> Iterator[KafkaAdminClient]:
        """Threads that use a new admin client at once make it fail, though the broker is up."""
        with self._holding(self._admin_lock, "an earlier request is still waiting"):
            yield self._client(KafkaAdminClient)

    @contextmanager
    def _failures_as_outage(self) -> Iterator[None]:
        try:
            yield
        except (KafkaError, OSError) as error:
            self.close()
            message = f"Kafka at {','.join(self.options.servers)} is not answering: {error}."
            if not self._patience.has_answered:  # the client reports a refused login or certificate as a timeout too
                address = "REELRANK_LOG" if self.options.is_own_topic else "the address"
                message += f" Check {address}, and the TLS and SASL settings."
            raise Unavailable("log", message) from error

    def _produce(self, messages: Sequence[Message]) -> Position:
        if KafkaProducer not in self._clients:
            with self._admin() as admin:
                self._describe_topic(admin)
        producer = self._client(
            KafkaProducer,
            acks="all",
            enable_idempotence=True,
            allow_auto_create_topics=False,  # the broker's defaults would expire records after a week
            max_block_ms=REQUEST_SECONDS * 1000,
            batch_size=256 << 10,
            metrics_enabled=False,
        )
        deliveries = [producer.send(self.options.topic, message.payload, message.key) for message in messages]
        deadline = time.monotonic() + self._seconds
        end = Offsets()
        for delivery in deliveries:  # `flush` would only log a failure
            stored = delivery.get(timeout=max(0.001, deadline - time.monotonic()))
            end[stored.partition] = stored.offset + 1
        return Position(self._log_id, end)

    def _extent(self) -> Extent:
        with self._admin() as admin:
            topic = self._describe_topic(admin)
            partitions = sorted(TopicPartition(topic["name"], one["partition_index"]) for one in topic["partitions"])

            def offsets(which: OffsetSpec) -> Offsets:
                wanted = dict.fromkeys(partitions, which)
                found = admin.list_partition_offsets(wanted, IsolationLevel.READ_COMMITTED, REQUEST_SECONDS * 1000)
                return {partition.partition: found[partition].offset for partition in partitions}

            return Extent(self._log_id, offsets(OffsetSpec.EARLIEST), offsets(OffsetSpec.LATEST))

    def _trim(self, before: Offsets, older_than_ms: int) -> int:
        start = self._extent().start
        ends = {TopicPartition(self.options.topic, number): before[number] for number in start if number in before}
        with self._admin() as admin:
            recent = admin.list_partition_offsets(dict.fromkeys(ends, max(0, older_than_ms))) if ends else {}
            ends |= {partition: min(ends[partition], at.offset) for partition, at in recent.items() if at.offset >= 0}
            if cuts := {partition: end for partition, end in ends.items() if end > start[partition.partition]}:
                try:
                    admin.delete_records(cuts)
                except KafkaError as error:
                    if "TopicAuthorizationFailed" not in str(error):  # for several partitions, only the text tells
                        raise
                    raise ReelrankError(
                        f"To trim the topic {self.options.topic}, grant the right DELETE on it."
                    ) from None
        return sum(cut - start[partition.partition] for partition, cut in cuts.items())

    def _describe_topic(self, admin: KafkaAdminClient) -> dict[str, Any]:
        name = self.options.topic
        [topic] = admin.describe_topics([name])
        if topic["error_code"] == UnknownTopic.errno:
            if not self.options.is_own_topic:
                raise ReelrankError(f"Kafka at {','.join(self.options.servers)} has no topic {name}. Check its name.")
            with suppress(TopicAlreadyExistsError):
                admin.create_topics({name: {**self.options.layout, "configs": _TOPIC_CONFIG}})
            admin.wait_for_topics([name], timeout_ms=self._seconds * 1000)
            [topic] = admin.describe_topics([name])
        if topic["error_code"]:
            raise for_code(topic["error_code"])(name)
        if self.options.is_own_topic and not self._patience.has_answered:
            _check_topic(admin, name, replicas=min(len(one["replica_nodes"]) for one in topic["partitions"]))
        self._patience.has_answered = True
        self._log_id = f"kafka:{name}:{topic['topic_id']}"
        return dict(topic)

    def _consume(self, consumer: KafkaConsumer, start: Offsets, end: Offsets) -> Iterator[list[Record]]:
        unread = {TopicPartition(self.options.topic, number) for number in end if end[number] > start.get(number, 0)}
        consumer.assign(list(unread))
        for partition in unread:
            consumer.seek(partition, start.get(partition.partition, 0))
        chunk: list[Record] = []
        size = 0
        deadline = time.monotonic() + self._seconds
        while unread:
            fetched = consumer.poll(timeout_ms=200)
            for record in (record for records in fetched.values() for record in records):
                if record.offset < end[record.partition]:
                    place = record.partition, record.offset
                    chunk.append(Record(*place, record.timestamp, record.value or b"", record.key or b""))
                    size += len(chunk[-1].payload)
            # By position, not by the last record: transaction markers take offsets too.
            finished = {partition for partition in unread if consumer.position(partition) >= end[partition.partition]}
            consumer.pause(*finished)
            unread -= finished
            if chunk and (not unread or len(chunk) >= _CHUNK_RECORDS or size >= _CHUNK_BYTES):
                yield chunk
                chunk, size = [], 0
            if fetched:
                deadline = time.monotonic() + self._seconds
            elif unread and time.monotonic() > deadline:
                raise KafkaTimeoutError(f"no records came for {self._seconds} s")

    def _consumer(self) -> KafkaConsumer:
        return KafkaConsumer(
            **self._common_options(),
            auto_offset_reset="none",
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
            max_poll_records=5000,
        )

    def _client(self, kind: type[T], **options: Any) -> T:
        with self._holding(self._lock, "another thread is still connecting"):
            if kind not in self._clients:
                self._clients[kind] = kind(**self._common_options(), **options)
            client: T = self._clients[kind]
            return client

    def _common_options(self) -> dict[str, Any]:
        return self.options.for_python() | {
            "bootstrap_timeout_ms": REQUEST_SECONDS * 1000,
            "request_timeout_ms": min(self._seconds, 15) * 1000,
            "reconnect_backoff_max_ms": 1000,
        }


def _abandon(producer: KafkaProducer) -> None:
    """What it still holds was refused to its senders, and must not arrive later.

    Its own `close` first waits for those records, and if they are late it raises and leaves them to be sent.
    """
    producer._sender.force_close()  # noqa: SLF001
    producer.close(timeout=1)


def _check_topic(admin: KafkaAdminClient, name: str, replicas: int) -> None:
    """An operator may have created it. Without the right to read its config, it is taken on trust."""
    found = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name)], config_filter="all")
    config = {key: entry["value"] for key, entry in found["topic"][name].items()}
    if "compact" in config.get("cleanup.policy", ""):
        raise Unavailable("log", f"The topic {name} would keep one event for each user. Set its cleanup.policy=delete.")
    if limits := [f"{key}=-1" for key in ("retention.ms", "retention.bytes") if config.get(key, "-1") != "-1"]:
        logger.warning("The topic %s can drop events before they are archived. Set its %s.", name, " and ".join(limits))
    if replicas == 1 and len(admin.describe_cluster()["brokers"]) > 1:
        logger.warning("The topic %s has one replica, so losing a broker loses events. Give it more.", name)
