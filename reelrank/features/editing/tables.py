"""The history of edits."""

from sqlalchemy import JSON, BigInteger, Column, Index, Integer, Table, Text

from reelrank.db.tables import metadata, required

edit_history = Table(
    "edit_history",
    metadata,
    Column("id", Integer, primary_key=True),
    *required(movie_id=Text, editor=Text, time_ms=BigInteger, fields=JSON, before=JSON),
    Index("edit_history_by_movie", "movie_id", "id"),
)
