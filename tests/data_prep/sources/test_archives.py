import gzip
import io
import tarfile
import tempfile
import zipfile

import pytest

from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.sources import archives
from reelrank.domain.errors import ReelrankError
from tests.data_prep.support import HEADER, SAMPLES, read, write

RATINGS = (HEADER + "1,1,4,1600000000\n").encode()


def tarred(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize("name", ["set.tar", "set.tar.gz", "SET.TGZ"])
def test_a_tar_is_read_like_a_folder_and_leaves_nothing_behind(master, tmp_path, monkeypatch, name):
    (scratch := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    members = {f"./set/{path.name}": path.read_bytes() for path in (SAMPLES / "netflix-per-movie").iterdir()}
    members["set/mv_0000009.txt.gz"] = gzip.compress(b"9:\n501,4,2004-01-31\n")
    members |= {"set/inner.tar": tarred({"ratings.csv": RATINGS}), "link.csv": str(write(tmp_path / "r.csv", RATINGS))}
    path = write(tmp_path / name, tarred(members) if name == "set.tar" else gzip.compress(tarred(members)))
    report = ingest(master, [path])
    assert (report.tallies["ratings"].accepted, report.skipped) == (4, [f"{path}/set/inner.tar"])
    assert list(scratch.iterdir()) == []


def test_a_gzipped_file_is_the_same_content_as_its_twin(master, tmp_path):
    ingest(master, [write(tmp_path / "ratings.csv", RATINGS)])
    assert ingest(master, [write(tmp_path / "ratings.csv.gz", gzip.compress(RATINGS))]).load is None
    assert ingest(master, [write(tmp_path / "unpacked by a browser.csv.gz", RATINGS)]).load is None


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("ratings.csv.gz", gzip.compress),
        ("set.tar.gz", lambda rows: gzip.compress(tarred({"ratings.csv": rows}))),
        ("set.zip", lambda rows: zipped({"ratings.csv.gz": gzip.compress(rows)})),
        ("set.tar.gz", lambda rows: gzip.compress(tarred({f"{n}.gz": gzip.compress(rows[:900_000]) for n in "abc"}))),
    ],
    ids=["gzip", "tar.gz", "gzip in a zip", "small gzips that add up"],
)
def test_a_bomb_is_refused(master, tmp_path, monkeypatch, name, pack):
    monkeypatch.setattr(archives, "SMALL_BYTES", 1_000_000)
    with pytest.raises(ReelrankError, match="zip bomb"):
        ingest(master, [write(tmp_path / name, pack(RATINGS + b"1,1,4,1600000000\n" * 120_000))])
    assert master.manifest().loads == []


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_ARCHIVE_FILES", 2)
    for name, pack in ("set.tar", tarred), ("set.zip", zipped):
        with pytest.raises(ReelrankError, match="holds over"):
            read(write(tmp_path / name, pack(dict.fromkeys("abc", RATINGS))))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.csv.gz", gzip.compress(RATINGS)[:-9], "Cannot unpack"),
        ("cut.tar", tarred({"ratings.csv": RATINGS * 99})[:2000], "Cannot unpack"),
        ("text.tar.gz", gzip.compress(RATINGS), "Cannot unpack"),
        ("Film club.xlsx", zipped({"xl/workbook.xml": "<workbook/>"}), "Save the sheet as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_opened_is_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(ReelrankError, match=cause):
        read(write(tmp_path / name, content))
