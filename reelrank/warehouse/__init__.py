"""Master data, its manifest, and the Spark session that reads it."""
