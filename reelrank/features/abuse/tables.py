"""What the detectors have found."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from reelrank.db.tables import metadata, required

# Where each detector's alert lies, so that a second occurrence finds it. Its evidence is in `alerts`.
anomalies = Table(
    "findings",
    metadata,
    Column("alert_key", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),  # a movie id; empty if it is about the whole site
    *required(start_ms=BigInteger, end_ms=BigInteger),
    Index("findings_by_subject", "subject", "kind"),
)
