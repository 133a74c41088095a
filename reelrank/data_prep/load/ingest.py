"""Files into master data, as one load."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.detect.data_files import DataFile, open_data_files
from reelrank.data_prep.formats.imdb_akas import ImdbAkas
from reelrank.data_prep.formats.imdb_basics import ImdbBasics
from reelrank.data_prep.load.loaded_before import CATALOGUE_SUBJECTS, digests_of, find_loaded, is_stored_alike
from reelrank.data_prep.load.preview import Preview, preview
from reelrank.data_prep.load.retitling import Retitling, find_retitling
from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.parse.rows import with_columns
from reelrank.data_prep.sources.paths import Source
from reelrank.data_prep.stored_catalogue import Stated, is_in_force, latest_movies, titled_movies
from reelrank.data_prep.validate.check_attributes import refuse_too_many_keys
from reelrank.data_prep.validate.matching import Matcher, stored_matcher
from reelrank.data_prep.validate.row_reader import FileReader, RowReader
from reelrank.domain.attributes import attribute_name
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.scale import Scale
from reelrank.domain.tally import Tally
from reelrank.domain.titles import normalise
from reelrank.eventlog.base import EventLog, Position
from reelrank.warehouse.master.loads import LoadWriter, open_load
from reelrank.warehouse.master.manifest import Load, Origin
from reelrank.warehouse.master.master_data import MasterData

logger = logging.getLogger(__name__)

SUBJECTS = ("ratings", "watches", "movies", "links", "tags", "lists", "users")
# A later load replaces the fields of a movie or a user. These rows it only adds to, by the subject of its format.
_ADDING_UP = {"ratings": ("ratings", "watches", "lists"), "tags": ("tags",)}
_REMEDY = "Say when its ratings were made with --as-of, such as --as-of 2019-12-31."


class IngestReport(NamedTuple):
    load: str | None  # None when nothing was stored
    tallies: dict[str, Tally]  # for each of SUBJECTS
    skipped: list[str]  # files
    skipped_lines: int = 0  # of request logs: well formed, but neither a rating nor a watch
    unmatched: Sequence[dict[str, Any]] = ()  # films of a person's export
    is_new: bool = False  # whether there is anything to store, which a dry run does not
    retitling: Retitling | None = None
    unused_columns: Mapping[str, list[str]] = {}  # by file
    previews: Sequence[Preview] = ()

    def summary(self) -> dict[str, object]:
        tallies = {subject: tally.summary() for subject, tally in self.tallies.items()}
        others = {"skipped": self.skipped, "skipped_lines": self.skipped_lines, "unmatched": list(self.unmatched)}
        retitled = self.retitling.movies if self.retitling else 0
        return {
            "load": self.load,
            **tallies,
            **others,
            "new": self.is_new,
            "retitled": retitled,
            "unused_columns": self.unused_columns,
            "files": [one._asdict() for one in self.previews],
        }


def ingest(
    master: MasterData,
    paths: Sequence[Path | Source],
    options: ReadOptions = DEFAULT_OPTIONS,
    origin: Origin = "files",
    *,
    logs: Sequence[EventLog] = (),
) -> IngestReport:
    """All or nothing: if one file is refused, none is stored. `logs` are asked for live votes."""
    with open_data_files(paths, options) as (files, skipped):
        if options.user and not any(file.format.is_personal for file in files):
            logger.warning("--user is not used: it is for one person's ratings, and no file here is such a table")
        if options.types and not any(isinstance(file.format, ImdbBasics) for file in files):
            raise ReelrankError("--types is for IMDb's title.basics.tsv. Any other catalogue is loaded whole.")
        # A person's export goes last, so that it finds the catalogue and the scale that the other files bring.
        files = sorted(files, key=lambda file: (file.format.is_personal, file.format.follows_catalogue))
        corrections = [_corrects_a_load(master, file, options, origin) for file in files]
        with open_ingestion(master, origin, options, logs) as ingestion:
            for file, is_correction in zip(files, corrections, strict=True):
                ingestion.add_file(file, is_news=is_correction)
            return ingestion.finish(skipped)


def _corrects_a_load(master: MasterData, file: DataFile, options: ReadOptions, origin: Origin) -> bool:
    """Whether it was loaded before, and now gives other rows. Raises if the old ones would stay beside them."""
    loads, subject = master.manifest().loads, file.format.subject
    if not (loaded := find_loaded(digests := digests_of(file, options.user, loads), loads)):
        return False
    source = loaded.load.sources[loaded.source]
    if source.digest == digests.as_read and not options.says_how_to_read:
        return False
    would_stay = source.rows.keys() & _ADDING_UP.get(subject, ())
    advice = f"To read it anew, first take that load back with `reelrank loads undo {loaded.load.id}`."
    with open_ingestion(master, origin, options) as trial:
        try:
            again = trial.read_again(file, loaded.load)
        except ReelrankError as error:
            if not would_stay or isinstance(error, Unavailable):
                raise
            raise ReelrankError(f"{error} {file.text.name} was loaded before. {advice}") from None
        if is_stored_alike(master.storage, trial.manifest, subject, loaded, again):
            return False
    if would_stay:
        raise ReelrankError(f"{file.text.name} was loaded before, and these options give other rows. {advice}")
    return True


class Ingestion:
    def __init__(self, master: MasterData, writer: LoadWriter, options: ReadOptions, logs: Sequence[EventLog]) -> None:
        self.manifest = writer.manifest
        self.started_ms = writer.started_ms
        self.scale: Scale | None = writer.manifest.scale or options.home_scale
        if options.home_scale not in (None, self.scale):
            raise ReelrankError(
                f"This home's scale is {self.scale} already. Leave out --home-scale, or use a new home."
            )
        self._master = master
        self._writer = writer
        self._options = options
        self._logs = logs
        self._may_be_undated = options.as_of_ms is not None
        self._digests = {source.digest for load in writer.manifest.loads for source in load.sources}
        self._repeats: list[str] = []
        self._unmatched: list[dict[str, Any]] = []
        self._unused_columns: dict[str, list[str]] = {}
        self._previews: list[Preview] = []
        self._catalogue: Matcher | None = None

    def add_file(self, file: DataFile, *, is_news: bool = False) -> None:
        """People's exports must come after every catalogue. One that `is_news` is read even if it was loaded before."""
        (content, digest), reader = digests_of(file, self._options.user, self._loads()), None
        if file.format.is_personal:
            self._catalogue = self._catalogue or stored_matcher(self._master, self._loads())
        catalogue = self._catalogue if file.format.is_personal else None
        if not is_news and digest in self._digests and self._is_in_force(file.format.subject, digest):
            logger.info("Already have %s", file.text.name)
            self._repeats.append(digest)
        else:
            reader = FileReader(self._with_rows_chosen(file), self._options, self.scale, self.started_ms, catalogue)
            known_imdb_ids = self._linked_elsewhere() if isinstance(file.format, ImdbBasics) else None
            self.add(reader, digest, content, known_imdb_ids)
            if unused := file.format.unused_columns(file.text):
                advice = _how_to_keep(unused[0]) if file.format.subject == "movies" else ""
                logger.info("Not used from %s: %s%s", file.text.name, ", ".join(map(repr, unused)), advice)
                self._unused_columns[file.text.name] = unused
        self._previews.append(preview(file, reader, catalogue))

    def read_again(self, file: DataFile, earlier: Load) -> Load:
        """As at the time of that load, which dated its undated rows. The result is not for committing."""
        self.started_ms = self._writer.started_ms = earlier.loaded_ms
        self._may_be_undated = True
        self.add_file(file, is_news=True)
        return self._writer.write(undated_ms=self._options.as_of_ms)

    def add(self, reader: RowReader, digest: str, content: str = "", known_imdb_ids: pa.Array | None = None) -> None:
        """A movie with one of the `known_imdb_ids` is in the catalogue under another id, and only gets details."""
        logger.info("Reading %s from %s", reader.subject, reader.name)
        self._digests.add(digest)
        self._writer.begin_source(reader.name, digest, content)
        for accepted, rejected, duplicates in reader.batches(held=self._held_attributes()):
            if reader.subject in ("tags", "users"):
                self._writer.add_users_rows(reader.subject, accepted, duplicates=duplicates)
            elif reader.subject != "ratings":
                rows = _as_details(accepted, known_imdb_ids) if known_imdb_ids else accepted
                self._writer.add_catalogue(reader.subject, rows.drop_columns("full_title"), duplicates=duplicates)
            else:
                if accepted["time_ms"].null_count and not self._may_be_undated:
                    refuse_if_any_are_live(reader.name, self._master, self._logs)
                    self._may_be_undated = True
                if accepted["steps"].null_count < len(accepted):
                    self.scale = reader.scale
                self._writer.add_events(accepted)
            self._writer.add_rejects(rejected)
        if reader.titles and (rows := reader.titles.catalogue_rows(titled_movies(self._master.storage, self._loads()))):
            # Like looked-up movies they make no catalogue, or every other rated movie would leave the site.
            self._writer.add_catalogue("movies", with_columns(rows.drop_columns("full_title"), looked_up=True))
        self._writer.count_skipped_lines(reader.skipped_lines)
        self._unmatched += reader.unmatched

    def finish(self, skipped: list[str], read_up_to: Position | None = None) -> IngestReport:
        load = self._writer.write(read_up_to, undated_ms=self._options.as_of_ms)
        refuse_too_many_keys(self._master.storage, self.manifest.loads, load)
        retitling = find_retitling(self._master, self.manifest.loads, load)
        is_new = bool(load.tallies or read_up_to)
        if is_stored := is_new and not self._options.dry_run:
            if retitling and retitling.is_suspect and not self._options.may_retitle:
                raise ReelrankError(f"{retitling.description} If it is the same catalogue, confirm with --yes.")
            self._writer.commit(load, self.scale, read_up_to)
        sources = {source.digest: source for one in (*self.manifest.loads, load) for source in one.sources}
        repeats = [sources[digest] for digest in self._repeats]
        repeated = sum((Counter(source.rows) for source in repeats), Counter[str]())
        tallies = {
            subject: load.tallies.get(subject, Tally()) + Tally(duplicates=repeated[subject]) for subject in SUBJECTS
        }
        skipped_lines = sum(source.skipped_lines for source in (*load.sources, *repeats))
        stored_as = load.id if is_stored else None
        notes = retitling, self._unused_columns, self._previews
        return IngestReport(stored_as, tallies, skipped, skipped_lines, self._unmatched, is_new, *notes)

    def _loads(self) -> list[Load]:
        return [*self.manifest.loads, self._writer.catalogue_so_far()]

    def _with_rows_chosen(self, file: DataFile) -> DataFile:
        """IMDb's files are about far more titles than any site wants."""
        if isinstance(file.format, ImdbBasics):
            return file._replace(format=ImdbBasics(self._options.types))
        if isinstance(file.format, ImdbAkas):
            movies = latest_movies(self._master.storage, self._loads(), []).values()
            if not (imdb_ids := {movie["imdb_id"] for movie in movies if "imdb_id" in movie}):
                logger.warning("No movie has an IMDb id, so %s gives nothing. Load a catalogue first.", file.text.name)
            return file._replace(format=ImdbAkas(imdb_ids))
        return file

    def _held_attributes(self) -> Iterator[Stated]:
        """Read only for a file that has attributes."""
        yield from latest_movies(self._master.storage, self._loads(), ["attributes"]).values()

    def _is_in_force(self, subject: str, digest: str) -> bool:
        """A file of movies or users that a later one has overridden is news again."""
        if subject == "users":
            latest = [load for load in self._loads() if "users" in load.tallies][-1:]
            return all(digest in {source.digest for source in load.sources} for load in latest)
        return subject not in CATALOGUE_SUBJECTS or is_in_force(self._master.storage, self._loads(), digest)

    def _linked_elsewhere(self) -> pa.Array:
        movies = latest_movies(self._master.storage, self._loads(), [])
        return pa.array({one["imdb_id"] for key, one in movies.items() if one.get("imdb_id", key) != key}, pa.string())


def _how_to_keep(header: str) -> str:
    name = attribute_name("_".join(normalise(header).split())) or "NAME"
    return (
        f". Keep one as an attribute with --column {f'attributes.{name}={header}'!r}, "
        "or as a translated title with --column titles.LANG=HEADER."
    )


def _as_details(movies: pa.Table, known_imdb_ids: pa.Array) -> pa.Table:
    is_known = pc.is_in(movies["imdb_id"], known_imdb_ids)
    names = "movie_id", "title", "other_titles", "year", "genres"
    return with_columns(movies, **{name: pc.if_else(is_known, None, movies[name]) for name in names})


@contextmanager
def open_ingestion(
    master: MasterData, origin: Origin, options: ReadOptions, logs: Sequence[EventLog] = ()
) -> Iterator[Ingestion]:
    with open_load(master, origin) as writer:
        if origin != "sample" and any(load.origin == "sample" for load in writer.manifest.loads):
            raise ReelrankError(
                f"{master.home.root} holds the demo's generated ratings, which must not mix with yours. "
                "Delete that folder, or name another with --home."
            )
        yield Ingestion(master, writer, options, logs)


def refuse_if_any_are_live(undated_file: str, master: MasterData, logs: Sequence[EventLog]) -> None:
    """Undated rows count as made now, so they must not be loaded over live votes."""
    try:
        is_archived = any(load.origin == "log" for load in master.manifest().loads)
        has_any = is_archived or any(any(log.extent().end.values()) for log in logs)
    except Unavailable as error:
        raise Unavailable(
            error.part,
            f"{undated_file} has no dates, and the log cannot be asked for live votes that it would override. "
            f"{error} Try again later. Or: {_REMEDY}",
        ) from error
    if has_any:
        raise ReelrankError(
            f"{undated_file} is refused: it has no timestamp or date column, so it would override this home's "
            f"live votes. {_REMEDY}"
        )
