"""Spark jobs over master data."""
