"""Measurements of speed. Each runs its baseline in the same run, since machines differ."""
