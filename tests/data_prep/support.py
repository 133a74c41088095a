import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from reelrank.cli.main import cli
from reelrank.data_prep.detect.data_files import open_data_files
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.validate.row_reader import FileReader
from reelrank.domain.times import now_ms

SAMPLES = Path(__file__).parent / "samples"
MOVIELENS = SAMPLES / "movielens-csv"
REAL_DATA = Path(__file__).parents[3] / "shared" / "data"
HEADER = "userId,movieId,rating,timestamp\n"

needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the public data sets are not in ../shared/data")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, **options):
    """A file's accepted and rejected rows, with no home involved."""
    options = ReadOptions(**options)
    with open_data_files([path], options) as ([file], _):
        batches = list(FileReader(file, options, None, now_ms()).batches())
    return tuple([row for batch in batches for row in batch[side].to_pylist()] for side in (0, 1))


def run(master, *arguments):
    return CliRunner().invoke(cli, ["--home", str(master.home.root), "ingest", *map(str, arguments)])


def counts(report, subject="ratings"):
    return tuple(report.tallies[subject].summary().values())


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def stored(master, table):
    return [
        row
        for load in master.manifest().loads
        for name in load.files.get(table, [])
        for row in master.storage.read(table, load.segment, name).to_pylist()
    ]


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def votes(rows):
    return columns(rows, "user_id", "movie_id", "steps", "time_ms")


def segments(master):
    return {folder.name.removeprefix("segment=") for folder in master.home.master.glob("*/segment=*")}
