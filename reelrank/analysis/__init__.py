"""The Hive tables for analysts in Python: what `reelrank.open()` gives."""
