"""The versions that can serve: their records, their files, and outside recommenders."""
