"""When a review was edited, whether it came back after being hidden, and votes that a page is sending itself."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Text

revision = "15"
down_revision = "14"

_KEY = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("reviews", Column("edited_ms", BigInteger))
    op.add_column("reviews", Column("is_resubmitted", Boolean))
    op.add_column("review_outbox", Column("held_until_ms", BigInteger))
    op.create_table(
        "review_holds", Column("user_id", _KEY, primary_key=True), Column("product_id", _KEY, primary_key=True)
    )
