"""What an operator, a retention policy or another program can do to a log. They use another Kafka client than ours."""

import shutil
import sqlite3
from contextlib import closing

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from reelrank.app import open_runtime
from tests.support.waiting import wait_until


def kafka_options(settings):
    return open_runtime(settings).log.options


def _connection(settings):
    return {
        "bootstrap_servers": kafka_options(settings).servers,
        "security_protocol": settings.kafka_security_protocol,
        "ssl_cafile": settings.kafka_ca_file,
        "ssl_certfile": settings.kafka_cert_file,
        "ssl_keyfile": settings.kafka_key_file,
        "sasl_mechanism": settings.kafka_sasl_mechanism,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password and settings.kafka_password.get_secret_value(),
    }


def kafka_admin(settings):
    return closing(KafkaAdminClient(**_connection(settings)))


def other_producer(settings, **options):
    return closing(KafkaProducer(**_connection(settings), **options))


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
