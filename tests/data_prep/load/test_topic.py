import json

import pytest
from click.testing import CliRunner

from reelrank.cli.main import cli
from reelrank.data_prep.load.recorded_ingest import recorded_topic_ingest
from reelrank.domain.errors import ReelrankError
from tests.data_prep.support import SAMPLES, columns, counts, run, stored
from tests.support.log_admin import kafka_admin, other_producer


@pytest.mark.parametrize(
    "paths", [["kafka://127.0.0.1:1"], ["kafka://me:secret@127.0.0.1:1/a"], ["kafka://127.0.0.1:1/a", SAMPLES]]
)
def test_a_topic_is_named_in_full_and_alone(master, paths):
    result = run(master, *paths)
    assert (result.exit_code, "topic" in result.stderr, "secret" in result.stderr) == (1, True, False)


def test_each_record_of_a_topic_is_loaded_once(settings, runtime, master, servers):
    remote = servers.site_settings(settings)
    topic = f"{remote.prefix}.requests"
    url = f"{remote.log}/{topic}"
    with pytest.raises(ReelrankError, match="has no topic"):
        recorded_topic_ingest(runtime, url)
    with kafka_admin(remote) as admin:
        assert topic not in admin.list_topics()
        admin.create_topics({topic: {"num_partitions": 2}})
        admin.wait_for_topics([topic])

    def send(lines):
        with other_producer(remote) as producer:
            for number, line in enumerate(lines):
                producer.send(topic, line, partition=number % 2).get(30)

    send((SAMPLES / "request-log" / "requests.log").read_bytes().splitlines(keepends=True))
    printed = json.loads(CliRunner().invoke(cli, ["--home", str(settings.home), "ingest", url, "--json"]).stdout)
    assert printed["ratings"] == {"read": 8, "accepted": 5, "duplicates": 1, "rejected": 2}
    assert (printed["watches"]["accepted"], printed["skipped_lines"]) == (1, 1)
    assert recorded_topic_ingest(runtime, url).load is None

    send([b"2024-03-01T20:03,11,GET /data/m/the+third+man+1949/3.mpg", b"2024-03-03T09:00,17,GET /rate/caf\xe9=4"])
    report = recorded_topic_ingest(runtime, url)
    assert (counts(report), counts(report, "watches")) == ((1, 0, 0, 1), (1, 0, 1, 0))
    assert columns(stored(master, "quarantine"), "source", "position")[-1] == (1, 6)
    assert master.manifest().loads[-1].sources[1].name == f"{url} partition 1"
    assert list(master.manifest().archived.values()) == [{0: 7, 1: 7}]
