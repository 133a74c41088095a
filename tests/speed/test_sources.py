from contextlib import closing

import pytest

from reelrank.eventlog.base import Message
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.speed import sources


@pytest.mark.parametrize(("payload_bytes", "sizes"), [(10, [25, 25, 10, 0]), (600, [20, 20, 20, 0])])
def test_a_micro_batch_ends_at_its_limit_of_records_or_of_bytes(tmp_path, monkeypatch, payload_bytes, sizes):
    monkeypatch.setattr("reelrank.eventlog.embedded._CHUNK_RECORDS", 10)
    monkeypatch.setattr(sources, "ENOUGH_BYTES", 10_000)
    with closing(EmbeddedLog(tmp_path / "log.sqlite")) as log:
        log.append([Message(b"k", b"x" * payload_bytes)] * 60)
    source = sources.EmbeddedLogSource({"path": str(log.path), "start": "0", "limit": "25"})
    reader = source.simpleStreamReader(source.schema())

    position, taken = reader.initialOffset(), []
    for _ in sizes:
        batches, position = reader.read(position)
        taken.append([offset for batch in batches for offset in batch["offset"].to_pylist()])

    assert [len(offsets) for offsets in taken] == sizes
    assert [offset for offsets in taken for offset in offsets] == list(range(60))
