"""Feature tables, and catalogue and usage files for an outside recommender."""
