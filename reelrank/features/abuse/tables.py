"""What the detectors have found."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from reelrank.db.tables import metadata

# Where each detector's alert lies, so that a second occurrence finds it. Its evidence is in `alerts`.
anomalies = Table(
    "findings",
    metadata,
    Column("alert_key", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),  # a movie id; empty if it is about the whole site
    Column("start_ms", BigInteger, nullable=False),
    Column("end_ms", BigInteger, nullable=False),
    Index("findings_by_subject", "subject", "kind"),
)
