"""Checks an editor's change against the catalogue, and sends it to the log."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, insert, select

from reelrank.db.database import Database
from reelrank.db.job_kinds import BATCH
from reelrank.db.job_queue import JobQueue
from reelrank.db.server import hold_lock
from reelrank.domain.errors import Conflict, InvalidValue, Unknown, at_index
from reelrank.domain.events import MAX_EDIT_BYTES, Edit, encode_event
from reelrank.domain.ids import MAX_ID_LENGTH, clean_movie_id
from reelrank.domain.movies import KEYED_FIELDS, MovieState, by_field, by_path, checked_fields, imdb_id_in, tidied
from reelrank.domain.times import now_ms
from reelrank.domain.titles import split_year
from reelrank.eventlog.base import EventLog
from reelrank.features.editing.limits import KeyLimits
from reelrank.features.editing.past_edits import why_not_undone
from reelrank.features.editing.tables import edit_history
from reelrank.features.editing.typed import from_texts
from reelrank.serving.queries import LiveView
from reelrank.serving.schema.movie_rows import movies_with_imdb_id, read_states


class Change(NamedTuple):
    """Its fields may include `merged_into`. Without a time it is made now."""

    movie_id: str
    fields: Mapping[str, Any]
    time_ms: int | None = None


class _Entry(NamedTuple):
    edit: Edit
    history_row: dict[str, Any]


class Editor:
    def __init__(self, name: str, database: Database, log: EventLog, view: LiveView) -> None:
        self._name = tidied(name)[:MAX_ID_LENGTH]
        self._database, self._log, self._view = database, log, view
        self._limits = KeyLimits(database, view)

    def find(self, movie_id: str) -> MovieState:
        """It has no title if it is unknown."""
        with self._database.reading() as connection:
            return self._find(connection, movie_id)

    def known(self, movie_id: str) -> MovieState:
        return _known(self.find(movie_id))

    def add(self, movie_id: str, given: Mapping[str, Any]) -> None:
        """Its editor may repeat it, as a double click does, and nothing more happens."""
        with self._turn() as connection:
            movie = self._find(connection, movie_id)
            fields = self._completed(MovieState(movie.movie_id), {"title": ""} | dict(given))
            if not movie.title:
                self._send(connection, movie, fields)
            elif [(row.editor, row.fields) for row in _history(connection, movie.movie_id)] != [(self._name, fields)]:
                raise Conflict(f"The id {movie.movie_id} is that of {movie.title}. Choose another, or edit that movie.")

    def change(self, movie_id: str, given: Mapping[str, Any]) -> None:
        """With a title, it adds a movie that is unknown."""
        with self._turn() as connection:
            movie = self._find(connection, movie_id)
            self._send(connection, movie, self._completed(movie, given))

    def undo(self, edit_id: int) -> str:
        """Puts back what that edit replaced, except where a later change has replaced it. Returns the movie's id."""
        with self._turn() as connection:
            if not (row := connection.execute(select(edit_history).where(edit_history.c.id == edit_id)).first()):
                raise Unknown(f"No edit has the number {edit_id}.")
            if obstacle := why_not_undone(row.fields, row.before):
                raise Conflict(obstacle)
            movie, before = self._find(connection, row.movie_id), by_path(row.before)
            standing = {path: before[path] for path in before if movie.changed.get(path) == 2 * row.time_ms + 1}
            if not standing:
                raise Conflict("That edit was undone already, or later changes have replaced all of it.")
            self._send(connection, movie, checked_fields(by_field(standing)))
            return movie.movie_id

    def typed(self, texts: Mapping[str, str]) -> dict[str, Any]:
        """The fields that those texts stand for."""
        has_attributes = any(path.startswith("attributes.") for path in texts)
        return from_texts(texts, self._view.fields().columns if has_attributes else {})

    def merge(self, movie_id: str, into: str | None) -> None:
        """None undoes the movie's merge."""
        into = None if into is None else clean_movie_id(into)
        with self._turn() as connection:
            movie = self._find(connection, movie_id)
            _check_merge(partial(self._find, connection), movie, into)
            if into != movie.merged_into:
                self._send(connection, movie, {"merged_into": into})
            elif into == self._view.tables.aliases.get(movie.movie_id):
                return
        reason = f"a merge of the movie {movie.movie_id} was {'made' if into else 'undone'}"
        JobQueue(self._database).ask_instead(BATCH, reason)

    def check_all(self, changes: Mapping[int, Change]) -> None:
        """Each is checked as if those before it were made. A fault names its index."""
        with self._database.reading() as connection:
            self._entries(connection, changes)

    @contextmanager
    def making_all(self, changes: Mapping[int, Change]) -> Iterator[list[Edit]]:
        """The caller logs the edits within the block. If it fails, none is in the history."""
        with self._turn() as connection:
            entries = self._entries(connection, changes)
            connection.execute(insert(edit_history), [entry.history_row for entry in entries])
            yield [entry.edit for entry in entries]
        targets = {edit.movie_id: edit.fields["merged_into"] for edit, _ in entries if "merged_into" in edit.fields}
        if any(into != self._view.tables.aliases.get(movie_id) for movie_id, into in targets.items()):
            JobQueue(self._database).ask_instead(BATCH, "merges of movies were made or undone")

    def caveats(self, movie_id: str, given: Mapping[str, Any]) -> list[str]:
        """What an editor may not expect of setting those fields. Each sentence holds both before and afterwards."""
        movie, caveats = self.find(movie_id), []
        if given.get("merged_into") and (kept := self._end_of_merges(self.known(given["merged_into"]))).hidden:
            caveats.append(f"{kept.title} is hidden, so a movie that is merged into it is off the site too.")
        if "merged_into" in given and not given["merged_into"] and movie.hidden:
            caveats.append("This movie is hidden, so it stays off the site.")
        if "hidden" in given and movie.merged_into:
            kept = self._end_of_merges(movie)
            caveats.append(
                f"This movie is merged into {kept.title}, which is {'hidden' if kept.hidden else 'on the site'}. "
                "Hiding or showing this one takes effect only once the merge is undone."
            )
        if imdb_id := imdb_id_in(given.get("imdb_id") or ""):
            caveats += [
                f"{other.title} (id {other.movie_id}) has the same IMDb id. If they are one movie, merge them."
                for other in self._with_imdb_id(imdb_id)
                if self._end_of_merges(other).movie_id != self._end_of_merges(movie).movie_id
            ]
        return caveats

    def _end_of_merges(self, movie: MovieState) -> MovieState:
        passed = set()
        while movie.merged_into and movie.movie_id not in passed:
            passed.add(movie.movie_id)
            movie = self.find(movie.merged_into)
        return movie

    def _with_imdb_id(self, imdb_id: str) -> list[MovieState]:
        edited = select(edit_history.c.movie_id).where(edit_history.c.fields["imdb_id"].as_string() == imdb_id)
        ids = {*movies_with_imdb_id(self._view.tables, imdb_id), *(key for (key,) in self._database.query(edited))}
        return [movie for movie in map(self.find, sorted(ids)) if movie.title and movie.imdb_id == imdb_id]

    @contextmanager
    def _turn(self) -> Iterator[Connection]:
        """One edit at a time, on all hosts, so that what it has checked still holds when it is sent."""
        with self._database.transaction() as connection:
            hold_lock(connection, "edits")
            yield connection

    def _find(self, connection: Connection, movie_id: str) -> MovieState:
        [movie] = self._find_all(connection, [clean_movie_id(movie_id)]).values()
        return movie

    def _find_all(self, connection: Connection, movie_ids: Collection[str]) -> dict[str, MovieState]:
        """With the edits that the stream has yet to apply."""
        movies = {movie_id: MovieState(movie_id) for movie_id in movie_ids} | read_states(self._view.tables, movie_ids)
        for row in _history(connection, *movie_ids):
            movies[row.movie_id] = movies[row.movie_id].edited(row.fields, row.time_ms)
        return movies

    def _entries(self, connection: Connection, changes: Mapping[int, Change]) -> list[_Entry]:
        movies, entries = self._find_all(connection, {change.movie_id for change in changes.values()}), []

        def find(movie_id: str) -> MovieState:
            return movies.get(movie_id) or movies.setdefault(movie_id, self._find(connection, movie_id))

        for index, (movie_id, given, time_ms) in changes.items():
            with at_index(index):
                movie, others = movies[movie_id], {name: given[name] for name in given if name != "merged_into"}
                fields = self._completed(movie, others) if others or not given else {}
                if "merged_into" in given:
                    fields |= checked_fields({"merged_into": given["merged_into"]})
                    _check_merge(find, movie, fields["merged_into"])
                entries.append(entry := self._entry(movie, fields, time_ms))
                movies[movie_id] = movie.edited(fields, entry.edit.time_ms)
        return entries

    def _completed(self, movie: MovieState, given: Mapping[str, Any]) -> dict[str, Any]:
        if "merged_into" in given:
            raise InvalidValue("merged_into", "is changed by a merge")
        cleared = {name: dict.fromkeys(getattr(movie, name)) for name in KEYED_FIELDS if given.get(name, {}) is None}
        fields = checked_fields({**given, **cleared})
        if not (movie.title or "title" in fields):
            raise Unknown(f"No movie has the id {movie.movie_id}. Give it a title to add it.")
        if "title" in fields:
            fields["title"], year = split_year(fields["title"])
            fields |= {"year": year} if year and not fields.get("year") else {}
        if fields.get("release_date") and not fields.get("year", movie.year):
            fields["year"] = int(fields["release_date"][:4])
        if "genres" in fields:
            fields["genres"] = [self._view.fields().find_genre(genre) or genre for genre in fields["genres"]]
        return checked_fields(fields)

    def _send(self, connection: Connection, movie: MovieState, fields: dict[str, Any]) -> None:
        edit, history_row = self._entry(movie, fields)
        connection.execute(insert(edit_history), history_row)
        self._log.send([edit])

    def _entry(self, movie: MovieState, fields: dict[str, Any], time_ms: int | None = None) -> _Entry:
        """Without a time it is dated after all that it replaces, whatever the hosts' clocks say."""
        if time_ms is None:
            time_ms = max(now_ms(), *(movie.changed.get(name, 0) // 2 + 1 for name in by_path(fields)))
        self._limits.check(movie, movie.edited(fields, time_ms))
        edit = Edit(movie.movie_id, fields, time_ms, self._name)
        if len(encode_event(edit)) > MAX_EDIT_BYTES:
            raise InvalidValue("fields", f"are over {MAX_EDIT_BYTES:,} bytes together. Send them in several changes")
        before = by_field({path: movie.value(path) for path in by_path(fields)})
        row = {"movie_id": edit.movie_id, "editor": self._name, "time_ms": time_ms, "fields": fields, "before": before}
        return _Entry(edit, row)


def _check_merge(find: Callable[[str], MovieState], movie: MovieState, into: str | None) -> None:
    passed = {_known(movie).movie_id}
    if into:
        target = _known(find(into))
        while target.movie_id not in passed and target.merged_into:
            passed.add(target.movie_id)
            target = find(target.merged_into)
        if target.movie_id in passed:
            raise Conflict("A movie cannot be merged into itself, nor into one that was merged into it.")


def _history(connection: Connection, *movie_ids: str) -> Sequence[Any]:
    return connection.execute(select(edit_history).where(edit_history.c.movie_id.in_(movie_ids))).all()


def _known(movie: MovieState) -> MovieState:
    if not movie.title:
        raise Unknown(f"No movie has the id {movie.movie_id}.")
    return movie
