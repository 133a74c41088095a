"""Parquet and JSON, as tables that any format with a header can read."""
