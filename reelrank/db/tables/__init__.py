"""The tables of the SQL database, as the migrations leave them. `metadata` has them all."""

from reelrank.db.tables import detection, experiments, operations, recommendations, reviews
from reelrank.db.tables.base import metadata

__all__ = ["detection", "experiments", "metadata", "operations", "recommendations", "reviews"]
