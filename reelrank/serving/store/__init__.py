"""What a serving store promises, and the two that keep it: SQLite and HBase."""
