"""A topic in memory, and records in the shapes that Debezium 3.7 was seen to write."""

import json
from base64 import b64encode

from reelrank.data_prep.options import ColumnChoices, ReadOptions
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog, EventsLost, Extent, Record, distance
from reelrank.features.follow.columns import DeletionRule, Recogniser
from reelrank.features.follow.relay import Relay
from reelrank.features.follow.translation import Translator

T0 = 1_700_000_000_000


class Topic(EventLog):
    def __init__(self, name="shop.public.ratings", partitions=1):
        self.name, self.log_id = name, name
        self.records = {number: [] for number in range(partitions)}
        self.start = dict.fromkeys(self.records, 0)

    def put(self, *values, key=None, partition=0):
        for value in values:
            payload = value if isinstance(value, bytes) else json.dumps(value).encode()
            own = self.records[partition]
            own.append(Record(partition, len(own), now_ms() - 1, payload, json.dumps(key).encode() if key else b""))

    def extent(self):
        return Extent(self.log_id, self.start, {number: len(own) for number, own in self.records.items()})

    def read(self, start, end):
        if lost := distance(start, self.start):
            raise EventsLost(lost)
        yield [record for number in end for record in self.records[number][start[number] : end[number]]]

    append = trim = close = None


def open_relay(site, topic, columns=(), delete_when=(), log=None, from_start=False, **options):
    runtime = site.runtime
    recogniser = Recogniser(topic.name, ColumnChoices.parse(columns), DeletionRule.parse(delete_when))
    translator = Translator(recogniser, ReadOptions(**options), runtime.master, runtime.store)
    url = f"kafka://127.0.0.1:9/{topic.name}"
    return Relay(url, topic, log or site.log, runtime.database, translator, from_start=from_start)


def follow(site, topic, *arguments, **options):
    relay = open_relay(site, topic, *arguments, **options)
    while relay.step():
        pass
    if site.generations.live():
        site.drain()
    return relay.progress


def change(op, time_ms, after=None, before=None, lsn=None):
    source = {"connector": "postgresql", "ts_ms": time_ms, "lsn": lsn or time_ms}
    return {"before": before, "after": after, "source": source, "transaction": None, "op": op, "ts_ms": time_ms + 400}


def with_schema(envelope, **columns):
    fields = [{"type": "int32", "optional": True, "field": name} | kind for name, kind in columns.items()]
    parts = [{"type": "struct", "fields": fields, "optional": True, "field": part} for part in ("before", "after")]
    return {"schema": {"type": "struct", "fields": parts, "optional": False, "version": 2}, "payload": envelope}


def numeric(digits):
    return b64encode(digits.to_bytes(digits.bit_length() // 8 + 1, signed=True)).decode()
