"""What an operator, a retention policy or another program can do to a log."""

import shutil
import sqlite3
from contextlib import closing

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from reelrank.app import open_runtime
from tests.support.waiting import wait_until


def kafka_options(settings):
    return open_runtime(settings).log.options


def kafka_admin(settings):
    return closing(KafkaAdminClient(**kafka_options(settings).for_python()))


def other_producer(settings, **options):
    return closing(KafkaProducer(**kafka_options(settings).for_python(), **options))


def trim_log(settings, offsets):
    if settings.log == "embedded":
        with closing(sqlite3.connect(settings.home / "log" / "events.sqlite")) as connection, connection:
            connection.execute("DELETE FROM records WHERE id <= ?", (offsets[0],))
        return
    topic = kafka_options(settings).topic
    with kafka_admin(settings) as admin:
        admin.delete_records({TopicPartition(topic, partition): offset for partition, offset in offsets.items()})


def delete_log(settings):
    if settings.log == "embedded":
        shutil.rmtree((settings.home / "log").rename(settings.home / "deleted log"))  # a running job makes it again
        return
    topic = kafka_options(settings).topic
    with kafka_admin(settings) as admin:
        [before] = admin.describe_topics([topic])
        admin.delete_topics([topic])
        wait_until(lambda: admin.describe_topics([topic])[0]["topic_id"] != before["topic_id"], "the topic to go")


def deny(settings, operation):
    """Take one right on the topic away from every client."""
    topic = ResourcePattern(ResourceType.TOPIC, kafka_options(settings).topic)
    rules = {ACLPermissionType.ALLOW: ACLOperation.ALL, ACLPermissionType.DENY: ACLOperation[operation]}
    with kafka_admin(settings) as admin:
        assert not admin.create_acls([ACL("User:*", "*", what, verdict, topic) for verdict, what in rules.items()])[
            "failed"
        ]

        def rights():
            return admin.describe_topics([topic.resource_name])[0]["authorized_operations"]

        wait_until(lambda: operation not in rights(), "the broker to apply the rule")
