"""Kafka's own traps, beyond the contract."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from unittest.mock import MagicMock, Mock

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ConfigResource,
    ConfigResourceType,
    ResourcePattern,
    ResourceType,
)

from reelrank.app import open_runtime
from reelrank.batch.archive import archive_log
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Message, distance, end_of
from reelrank.eventlog.kafka import KafkaLog
from reelrank.eventlog.kafka_options import KafkaOptions
from reelrank.monitoring.runs import recent_runs, recorded_run
from reelrank.ops.tidy import tidy
from reelrank.system.network import free_port
from tests.support.films import MOVIES
from tests.support.log_admin import deny, kafka_admin, other_producer
from tests.support.site import Site, vote_event
from tests.support.waiting import wait_until


def records_of(log):
    return [record for chunk in log.read({}, log.extent().end) for record in chunk]


def test_the_first_append_makes_a_topic_of_several_partitions_that_never_expires(remote_site):
    started = now_ms()
    remote_site.log.send(vote_event(user, "1", 4.0, time_ms=5) for user in range(40))
    records = records_of(remote_site.log)
    assert {record.partition for record in records} == {0, 1, 2, 3}
    assert all(record.logged_ms >= started for record in records), "an old rating must not make an old record"
    topic = remote_site.log.options.topic
    with kafka_admin(remote_site.settings) as admin:
        config = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])["topic"][topic]
    assert config["retention.ms"]["value"] == "-1"


def create_topic(site, configs):
    with kafka_admin(site.settings) as admin:
        admin.create_topics({site.log.options.topic: {"configs": configs}}, wait_for_metadata=True)


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_a_compacted_topic_is_refused_for_reading_and_writing(remote_site, policy):
    create_topic(remote_site, {"cleanup.policy": policy})
    for use in remote_site.log.extent, lambda: remote_site.log.append([Message(b"k", b"v")]):
        with pytest.raises(ReelrankError, match=r"cleanup\.policy=delete"):
            use()


def test_a_topic_that_expires_by_the_brokers_default_gets_one_warning(remote_site, caplog):
    create_topic(remote_site, {})
    remote_site.log.extent()
    remote_site.log.extent()
    assert caplog.text.count("Set its retention.ms=-1.") == 1


def test_a_topic_whose_config_may_not_be_read_is_used(remote_site):
    create_topic(remote_site, {})
    deny(remote_site.settings, "DESCRIBE_CONFIGS")
    remote_site.log.append([Message(b"k", b"v")])
    assert len(records_of(remote_site.log)) == 1


def test_one_replica_gets_a_warning_only_where_more_are_possible(remote_site, monkeypatch, caplog):
    with remote_site.runtime.with_settings(kafka_replicas=2) as two, pytest.raises(Unavailable, match="factor of 2"):
        two.log.extent()
    remote_site.log.extent()
    assert "one replica" not in caplog.text
    three_brokers = Mock(**{"return_value.result.return_value.nodes": [1, 2, 3]})
    monkeypatch.setattr("confluent_kafka.admin.AdminClient.describe_cluster", three_brokers)
    with open_runtime(remote_site.settings) as runtime:
        runtime.log.extent()
    assert "one replica" in caplog.text


def test_a_message_that_the_broker_refuses_fails_the_append(remote_site):
    create_topic(remote_site, {"max.message.bytes": "500"})
    with open_runtime(remote_site.settings, patient=False) as runtime:
        log = runtime.log
        with pytest.raises(Unavailable, match="size too large"):
            log.append([Message(b"k", b"x" * 1000)])
        log.append([Message(b"k", b"small")])
        assert [record.payload for record in records_of(log)] == [b"small"]


def test_an_append_that_the_broker_refuses_does_not_fail_the_others_of_its_group(remote_site):
    with kafka_admin(remote_site.settings) as admin:
        layout = {"num_partitions": 4, "configs": {"max.message.bytes": "500"}}
        admin.create_topics({remote_site.log.options.topic: layout}, wait_for_metadata=True)
    refused, stored = remote_site.log._produce([[Message(b"a", b"x" * 1000)], [Message(b"c", b"small")]])
    assert "size too large" in str(refused)
    assert stored.offsets == end_of(records_of(remote_site.log)) != {}


def test_another_program_finds_the_same_partitions_and_the_id_that_is_stored(remote_site):
    log, keys = remote_site.log, [b"user %d" % number for number in range(12)]
    log_id = log.append([Message(key, b"ours") for key in keys]).log_id
    with other_producer(remote_site.settings) as producer, kafka_admin(remote_site.settings) as admin:
        theirs = {key: producer.send(log.options.topic, b"theirs", key).get(30).partition for key in keys}
        [topic] = admin.describe_topics([log.options.topic])
    assert {record.key: record.partition for record in records_of(log) if record.payload == b"ours"} == theirs
    assert log_id == f"kafka:{log.options.topic}:{topic['topic_id']}"


def test_over_tls_and_sasl_and_with_no_right_to_a_group_only_committed_records_are_read(settings, servers):
    secure = servers.site_settings(settings, **servers.secure_kafka)
    with open_runtime(secure) as runtime, other_producer(secure, transactional_id=secure.prefix) as producer:
        log, topic = runtime.log, runtime.log.options.topic
        with kafka_admin(secure) as admin:
            group = ResourcePattern(ResourceType.GROUP, "reelrank")
            admin.create_acls([ACL("User:*", "*", ACLOperation.ALL, ACLPermissionType.DENY, group)])
        log.append([Message(b"k", b"ours")])
        producer.init_transactions()
        for payload, finish in (b"committed", producer.commit_transaction), (b"aborted", producer.abort_transaction):
            producer.begin_transaction()
            producer.send(topic, payload, b"k").get(30)
            finish()
        wait_until(lambda: distance({}, log.extent().end) == 5, "the last transaction marker")
        assert [record.payload for record in records_of(log)] == [b"ours", b"committed"]


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
def test_another_programs_compressed_and_empty_records_are_read(remote_site, compression):
    remote_site.log.extent()
    payload = json.dumps({"padding": "x" * 500}).encode()
    with other_producer(remote_site.settings, compression_type=compression) as producer:
        for value in payload, None:
            producer.send(remote_site.log.options.topic, value, b"k").get(30)
    assert [record.payload for record in records_of(remote_site.log)] == [payload, b""]


def test_a_wrong_password_is_an_error_that_does_not_show_it(settings, servers):
    wrong = servers.site_settings(settings, **servers.secure_kafka | {"kafka_password": "hunter2"})
    with open_runtime(wrong) as runtime, pytest.raises(Unavailable, match="SASL settings") as raised:
        runtime.log.extent()
    assert "hunter2" not in str(raised.value)


def test_with_no_broker_the_log_is_unavailable(runtime, monkeypatch):
    monkeypatch.setattr("reelrank.eventlog.kafka.REQUEST_SECONDS", 1)
    nowhere = runtime.with_settings(log=f"kafka://127.0.0.1:{free_port()}")
    with nowhere, pytest.raises(Unavailable, match=r"Kafka at 127\.0\.0\.1") as raised:
        nowhere.log.append([Message(b"k", b"v")])
    assert raised.value.part == "log"


@pytest.mark.parametrize(("patient", "has_answered", "attempts"), [(True, True, 3), (True, False, 1), (False, True, 1)])
def test_only_a_job_waits_and_only_for_a_broker_that_has_answered(
    settings, monkeypatch, patient, has_answered, attempts
):
    log = KafkaLog(KafkaOptions(f"kafka://127.0.0.1:{free_port()}", "events", settings), patient=patient)
    log._patience.has_answered, log._extent = has_answered, Mock(side_effect=[OSError(), OSError(), "an extent"])
    monkeypatch.setattr("reelrank.system.network._until_restarted.sleep", lambda _: None)
    with pytest.raises(Unavailable) if attempts == 1 else nullcontext():
        log.extent()
    assert log._extent.call_count == attempts


@pytest.mark.parametrize("url", ["127.0.0.1:9092", "kafka://", "kafka://127.0.0.1:port", "hbase://127.0.0.1"])
def test_a_bad_address_shows_the_right_form(runtime, url):
    with pytest.raises(ReelrankError, match="kafka://HOST:9092"):
        runtime.with_settings(log=url).topic("events")


def test_many_threads_may_ask_a_new_client_at_once(remote_site):
    expected = remote_site.log.extent()
    for _ in range(5):
        with open_runtime(remote_site.settings, patient=False) as runtime, ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda shared: shared.extent(), [runtime.log] * 16)) == [expected] * 16


def test_without_the_right_to_trim_tidy_does_the_rest_and_then_names_the_right(settings, servers):
    with closing(Site(servers.site_settings(settings, store="embedded", keep_log_days=0, keep_runs_days=0))) as site:
        site.send(*((user, "1", 4.0) for user in "abcdefgh"))
        site.publish(MOVIES, offsets=archive_log(site.runtime.master, site.log).offsets)
        with recorded_run(site.runtime.database, "ingest"):
            deny(site.settings, "DELETE")
        with pytest.raises(ReelrankError, match="the right DELETE"):
            tidy(site.runtime)
        [run] = recent_runs(site.runtime.database)
    assert (run.status, run.details["removed"]["runs"]) == ("failed", 1)


def test_an_append_that_failed_is_not_delivered_later(remote_site):
    with closing(open_runtime(remote_site.settings, patient=False).log) as log:
        log.append([Message(b"k", b"accepted")])
        producer = log._producer
        # The record waits in the producer, as it does while the broker is away.
        log._producer = MagicMock(wraps=producer, flush=Mock(), **{"__len__.side_effect": producer.__len__})
        with pytest.raises(Unavailable, match="not confirmed"):
            log.append([Message(b"k", b"refused")])
        producer.flush(30)
        log.append([Message(b"k", b"later")])
    assert [record.payload for record in records_of(remote_site.log)] == [b"accepted", b"later"]
