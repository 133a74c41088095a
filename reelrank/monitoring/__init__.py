"""Runs and their statistics, data quality, and alerts."""
